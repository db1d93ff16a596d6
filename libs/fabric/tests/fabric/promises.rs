use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use futures::stream::{Stream, StreamExt};
use planaria_fabric::{Append, Commit, Error, Fabric, Lease, Letter, MAX_SHARED_BYTES, Position};
use tokio::time::timeout;

/// Longer than either backend waits before it delivers a letter again.
const REDELIVERY: Duration = Duration::from_secs(4);
const MOMENT: Duration = Duration::from_millis(300);

type Shared = Arc<dyn Fabric>;

pub async fn append(fabric: &dyn Fabric, log: &str, after: Position, text: &str) -> Result<Position, Error> {
    let append = Append { log: log.into(), after, record: text.to_owned().into() };
    fabric.commit(Commit { append: Some(append), ..Commit::default() }).await
}

pub async fn texts(fabric: &dyn Fabric, log: &str, after: Position) -> Vec<String> {
    let records = fabric.read(log, after).await.unwrap();
    records.iter().map(|record| String::from_utf8(record.bytes.to_vec()).unwrap()).collect()
}

pub async fn send(fabric: &dyn Fabric, queue: &str, run: &str, text: &str) {
    let letter = Letter { queue: queue.into(), run: run.into(), body: text.to_owned().into() };
    fabric.commit(Commit { send: vec![letter], ..Commit::default() }).await.unwrap();
}

async fn settle(fabric: &dyn Fabric, lease: &Lease) {
    fabric.commit(Commit { settle: Some(lease), ..Commit::default() }).await.unwrap();
}

pub async fn next<T>(items: &mut (impl Stream<Item = T> + Unpin)) -> T {
    timeout(Duration::from_secs(20), items.next()).await.expect("nothing came").unwrap()
}

pub async fn stays_quiet<T>(items: &mut (impl Stream<Item = T> + Unpin), time: Duration) -> bool {
    timeout(time, items.next()).await.is_err()
}

pub async fn a_log_reads_back_in_order_from_any_position(fabric: Shared) {
    assert!(texts(&*fabric, "a", Position::START).await.is_empty());
    let first = append(&*fabric, "a", Position::START, "one").await.unwrap();
    append(&*fabric, "b", Position::START, "other").await.unwrap();
    let second = append(&*fabric, "a", first, "two").await.unwrap();

    assert_eq!(texts(&*fabric, "a", Position::START).await, ["one", "two"]);
    assert_eq!(texts(&*fabric, "a", first).await, ["two"]);
    assert!(texts(&*fabric, "a", second).await.is_empty());
    assert_eq!(fabric.read("a", first).await.unwrap()[0].position, second);
}

pub async fn of_many_rivals_exactly_one_appends(fabric: Shared) {
    let base = append(&*fabric, "log", Position::START, "base").await.unwrap();
    let outcomes = join_all((0..20).map(|_| append(&*fabric, "log", base, "the same bytes"))).await;

    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1);
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(Error::Conflict)).count(), 19);
    assert_eq!(texts(&*fabric, "log", base).await.len(), 1);
}

pub async fn a_lost_race_sends_and_settles_nothing(fabric: Shared) {
    append(&*fabric, "log", Position::START, "winner").await.unwrap();
    send(&*fabric, "in", "run", "cause").await;
    let (mut inbox, mut outbox) = (fabric.consume("in", 1), fabric.consume("out", 1));
    let lease = next(&mut inbox).await.lease;

    let loser = Commit {
        append: Some(Append { log: "log".into(), after: Position::START, record: "loser".into() }),
        send: vec![Letter { queue: "out".into(), run: "run".into(), body: "effect".into() }],
        settle: Some(&lease),
    };
    assert_eq!(fabric.commit(loser).await, Err(Error::Conflict));
    assert!(stays_quiet(&mut outbox, MOMENT).await);
    drop(lease);
    assert_eq!(next(&mut inbox).await.body, "cause");
}

pub async fn awkward_names_stay_apart(fabric: Shared) {
    let names = ["a.b", "a", "a.*", "*", ">", "a b", "a=2Eb", "a%2Eb", "A.B", "é/ü\r\n", "'; --"];
    for name in names {
        append(&*fabric, name, Position::START, name).await.unwrap();
        send(&*fabric, name, "run", name).await;
    }
    for name in names {
        assert_eq!(texts(&*fabric, name, Position::START).await, [name]);
        assert_eq!(next(&mut fabric.consume(name, 1)).await.body, name);
    }
}

pub async fn a_settled_letter_never_comes_again_and_a_dropped_one_does(fabric: Shared) {
    send(&*fabric, "queue", "run", "settled").await;
    send(&*fabric, "queue", "run", "dropped").await;
    let mut letters = fabric.consume("queue", 8);
    settle(&*fabric, &next(&mut letters).await.lease).await;
    drop(next(&mut letters).await);

    let again = next(&mut letters).await;
    assert_eq!(again.body, "dropped");
    assert!(stays_quiet(&mut letters, Duration::from_secs(1)).await);
}

pub async fn a_held_lease_outlasts_its_wait(fabric: Shared) {
    send(&*fabric, "queue", "run", "slow work").await;
    let mut letters = fabric.consume("queue", 8);
    let _held = next(&mut letters).await;
    assert!(stays_quiet(&mut letters, REDELIVERY).await);
}

pub async fn a_released_letter_goes_to_another_consumer(fabric: Shared) {
    send(&*fabric, "queue", "run", "handed on").await;
    let held = next(&mut fabric.consume("queue", 1)).await;
    held.lease.release();
    assert_eq!(next(&mut fabric.consume("queue", 1)).await.body, "handed on");
}

pub async fn no_more_letters_come_than_there_are_slots(fabric: Shared) {
    for text in ["1", "2", "3"] {
        send(&*fabric, "queue", "run", text).await;
    }
    let mut letters = fabric.consume("queue", 2);
    let (first, _second) = (next(&mut letters).await, next(&mut letters).await);
    assert!(stays_quiet(&mut letters, MOMENT).await);

    settle(&*fabric, &first.lease).await;
    drop(first);
    assert_eq!(next(&mut letters).await.body, "3");
}

pub async fn large_records_letters_and_blobs_arrive_whole(fabric: Shared) {
    let large: String = (0..500_000).map(|n| format!("{n},")).collect();
    append(&*fabric, "log", Position::START, &large).await.unwrap();
    send(&*fabric, "queue", "run", &large).await;
    for _ in 0..2 {
        fabric.put_blob("name", large.clone().into()).await.unwrap();
    }

    assert!(texts(&*fabric, "log", Position::START).await == [large.clone()]);
    assert!(next(&mut fabric.consume("queue", 1)).await.body == large);
    assert!(fabric.blob("name").await.unwrap().unwrap() == large);
    assert_eq!(fabric.blob("other").await, Ok(None));
}

pub async fn a_signal_reaches_all_and_a_question_reaches_one(fabric: Shared) {
    let (mut one, mut two) = (fabric.listen("topic").await.unwrap(), fabric.listen("topic").await.unwrap());
    fabric.signal("elsewhere", "no".into()).await;
    fabric.signal("topic", "yes".into()).await;
    assert_eq!([next(&mut one).await, next(&mut two).await], ["yes", "yes"]);

    let patience = Duration::from_secs(10);
    assert_eq!(fabric.ask("topic", "anyone?".into(), patience).await, None);
    let (one, two) = (fabric.answer("topic").await.unwrap(), fabric.answer("topic").await.unwrap());
    let mut questions = futures::stream::select(one, two);
    let answer = async {
        let question = next(&mut questions).await;
        assert_eq!(question.body, "ping");
        question.reply("pong".into());
    };
    let (reply, ()) = tokio::join!(fabric.ask("topic", "ping".into(), patience), answer);
    assert_eq!(reply, Some(Bytes::from("pong")));
    assert!(stays_quiet(&mut questions, MOMENT).await);
}

/// Shared keys do not wait for a server that is still starting, but logs do.
async fn await_store(fabric: &Shared) {
    fabric.read("any", Position::START).await.unwrap();
}

pub async fn a_shared_key_changes_only_from_the_expected_position(fabric: Shared) {
    await_store(&fabric).await;
    assert_eq!(fabric.shared("key").await, Ok(None));
    let first = fabric.swap("key", Some(Position::START), "one".into()).await.unwrap();
    assert_eq!(fabric.swap("key", Some(Position::START), "late".into()).await, Err(Error::Conflict));
    assert_eq!(fabric.swap("absent", Some(first), "wrong".into()).await, Err(Error::Conflict));
    fabric.swap("other", None, "apart".into()).await.unwrap();

    let second = fabric.swap("key", Some(first), "two".into()).await.unwrap();
    assert_eq!(fabric.swap("key", Some(first), "late".into()).await, Err(Error::Conflict));
    assert_eq!(fabric.shared("key").await, Ok(Some((second, "two".into()))));

    let third = fabric.swap("key", None, Bytes::new()).await.unwrap();
    assert!(first < second && second < third);
    assert_eq!(fabric.shared("key").await, Ok(Some((third, Bytes::new()))));
}

pub async fn of_many_rivals_exactly_one_swaps(fabric: Shared) {
    await_store(&fabric).await;
    let base = fabric.swap("key", None, "base".into()).await.unwrap();
    let outcomes = join_all((0..20).map(|_| fabric.swap("key", Some(base), "the same bytes".into()))).await;

    assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1);
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == Err(Error::Conflict)).count(), 19);
}

pub async fn any_text_is_a_key_and_values_have_a_limit(fabric: Shared) {
    await_store(&fabric).await;
    let (long, longer) = ("é".repeat(5000), "é".repeat(5001));
    let keys = ["", "a.b", "a", "a.*", "*", ">", "a b", "a=2Eb", "é/ü\r\n", "a\0b", "'; --", &long, &longer];
    for key in keys {
        fabric.swap(key, Some(Position::START), key.to_owned().into()).await.unwrap();
    }
    for key in keys {
        assert_eq!(fabric.shared(key).await.unwrap().unwrap().1, key);
    }

    fabric.swap("large", None, vec![7; MAX_SHARED_BYTES].into()).await.unwrap();
    assert!(fabric.swap("large", None, vec![8; MAX_SHARED_BYTES + 1].into()).await.is_err());
    assert!(fabric.shared("large").await.unwrap().unwrap().1 == vec![7; MAX_SHARED_BYTES]);
}

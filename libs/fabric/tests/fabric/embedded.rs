//! What only the embedded store does.

use std::time::Duration;

use planaria_fabric::{Embedded, Fabric, Position};

use crate::promises::{append, next, send, stays_quiet, texts};

#[tokio::test]
async fn letters_are_adopted_only_from_the_dead_and_only_for_wanted_runs() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (Embedded::open(folder.path()).unwrap(), Embedded::open(folder.path()).unwrap());
    send(&first, "queue", "unwanted", "stays").await;
    send(&first, "queue", "wanted", "moves").await;
    let mut letters = second.consume("queue", 8);

    second.adopt(["wanted".into()].into()).await.unwrap();
    assert!(second.orphans().await.unwrap().is_empty());
    assert!(stays_quiet(&mut letters, Duration::from_millis(100)).await);

    drop(first);
    assert_eq!(second.orphans().await.unwrap(), ["unwanted", "wanted"]);
    second.adopt(["wanted".into()].into()).await.unwrap();
    assert_eq!(next(&mut letters).await.body, "moves");
    assert_eq!(second.orphans().await.unwrap(), ["unwanted"]);
}

#[tokio::test]
async fn logs_outlive_their_process_and_are_listed_oldest_first() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open(folder.path()).unwrap();
    for log in ["run:z", "job:z", "run:a"] {
        let first = append(&store, log, Position::START, "one").await.unwrap();
        append(&store, log, first, "two").await.unwrap();
    }
    drop(store);

    let store = Embedded::open(folder.path()).unwrap();
    assert_eq!(store.logs("run:").await.unwrap(), ["run:z", "run:a"]);
    assert_eq!(texts(&store, "run:a", Position::START).await, ["one", "two"]);
}

#[test]
fn a_store_of_a_newer_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let db = rusqlite::Connection::open(folder.path().join("planaria.db")).unwrap();
    db.execute_batch("PRAGMA user_version = 99").unwrap();

    let error = Embedded::open(folder.path()).err().unwrap().to_string();
    assert!(error.contains("format 99") && error.contains("Upgrade"), "{error}");
}

#[tokio::test]
async fn an_expired_key_is_absent_and_its_position_never_comes_back() {
    let folder = tempfile::tempdir().unwrap();
    let store = Embedded::open(folder.path()).unwrap();
    let old = store.swap("key", None, "old".into()).await.unwrap();
    let db = rusqlite::Connection::open(folder.path().join("planaria.db")).unwrap();
    db.execute_batch("UPDATE shared SET expires = expires - 30 * 24 * 60 * 60").unwrap();

    assert_eq!(store.shared("key").await, Ok(None));
    assert!(store.swap("key", Some(Position::START), "new".into()).await.unwrap() > old);
}

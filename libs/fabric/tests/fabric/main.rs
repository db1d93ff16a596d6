//! One conformance suite, run on both backends.

mod embedded;
mod promises;

use std::sync::Arc;

use planaria_fabric::{Embedded, Nats};
use planaria_testkit::RealServer;

macro_rules! on_both_backends {
    ($($promise:ident),* $(,)?) => {
        mod on_embedded {
            use super::*;
            $(#[tokio::test]
            async fn $promise() {
                let folder = tempfile::tempdir().unwrap();
                promises::$promise(Arc::new(Embedded::open(folder.path()).unwrap())).await;
            })*
        }

        mod on_nats {
            use super::*;
            $(#[tokio::test]
            #[ignore = "needs nats-server"]
            async fn $promise() {
                let server = RealServer::nats().started();
                promises::$promise(Arc::new(Nats::connect(&server.address()).await.unwrap())).await;
            })*
        }
    };
}

on_both_backends!(
    a_log_reads_back_in_order_from_any_position,
    of_many_rivals_exactly_one_appends,
    a_lost_race_sends_and_settles_nothing,
    awkward_names_stay_apart,
    a_settled_letter_never_comes_again_and_a_dropped_one_does,
    a_held_lease_outlasts_its_wait,
    a_released_letter_goes_to_another_consumer,
    no_more_letters_come_than_there_are_slots,
    large_records_letters_and_blobs_arrive_whole,
    a_signal_reaches_all_and_a_question_reaches_one,
    a_shared_key_changes_only_from_the_expected_position,
    of_many_rivals_exactly_one_swaps,
    any_text_is_a_key_and_values_have_a_limit,
);

#[tokio::test]
#[ignore = "needs nats-server"]
async fn on_nats_work_goes_on_across_a_killed_server() {
    use futures::StreamExt;
    use planaria_fabric::{Fabric, Position};

    let mut server = RealServer::nats().started();
    let fabric = Nats::connect(&server.address()).await.unwrap();
    let first = promises::append(&fabric, "log", Position::START, "before").await.unwrap();
    promises::send(&fabric, "queue", "run", "letter").await;
    server.kill();

    let restart = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        assert!(!fabric.is_ready());
        let shared = async { (fabric.shared("key").await, fabric.swap("key", None, "value".into()).await) };
        let outcomes = tokio::time::timeout(std::time::Duration::from_secs(10), shared).await;
        assert!(matches!(outcomes, Ok((Err(_), Err(_)))), "shared keys do not wait for the server");
        server.restart();
    };
    let (second, ()) = tokio::join!(promises::append(&fabric, "log", first, "after"), restart);
    second.unwrap();
    assert_eq!(promises::texts(&fabric, "log", Position::START).await, ["before", "after"]);
    assert_eq!(fabric.consume("queue", 1).next().await.unwrap().body, "letter");
}

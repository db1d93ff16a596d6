//! The rules on a made-up clock, then pairs of `Gates` on both real stores.

mod breaker;
mod load;
mod sharing;
mod simulation;

use std::sync::Arc;
use std::time::Duration;

use planaria_fabric::{Embedded, Fabric, Nats, Position};
use planaria_gates::{Gates, Patience};
use planaria_proto::{Fault, FaultClass};
use planaria_team::{Limits, Rate};
use planaria_testkit::RealServer;

const WAIT: Patience = Patience { can_skip: false, deadline_ms: u64::MAX };
const SKIP: Patience = Patience { can_skip: true, deadline_ms: u64::MAX };

fn fault(class: FaultClass) -> Fault {
    Fault::new(class, "from a test")
}

fn retry_after(class: FaultClass, wait_ms: u64) -> Fault {
    Fault { retry_after_ms: Some(wait_ms), ..fault(class) }
}

fn at_a_time(calls: u32) -> Limits {
    Limits { concurrency: Some(calls), ..Limits::default() }
}

fn at_a_rate(calls: u32, per: Duration) -> Limits {
    Limits { rate: Some(Rate { calls, per }), ..Limits::default() }
}

async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it never ended")
}

async fn connect(server: &RealServer) -> Arc<dyn Fabric> {
    let fabric = Nats::connect(&server.address()).await.unwrap();
    fabric.read("waits until the server is up", Position::START).await.unwrap();
    Arc::new(fabric)
}

macro_rules! on_both_backends {
    ($($promise:ident),* $(,)?) => {
        mod on_embedded {
            use super::*;
            $(#[tokio::test]
            async fn $promise() {
                let folder = tempfile::tempdir().unwrap();
                let open = || -> Arc<dyn Fabric> { Arc::new(Embedded::open(folder.path()).unwrap()) };
                soon(sharing::$promise(open(), open())).await;
            })*
        }

        mod on_nats {
            use super::*;
            $(#[tokio::test]
            #[ignore = "needs nats-server"]
            async fn $promise() {
                let server = RealServer::nats().started();
                soon(sharing::$promise(connect(&server).await, connect(&server).await)).await;
            })*
        }
    };
}

on_both_backends!(
    a_breaker_opens_for_all_and_one_probe_closes_it,
    retry_after_holds_everyone_back,
    concurrency_holds_across_processes,
    a_rate_holds_across_processes,
    waiters_go_in_order_and_cancelled_ones_take_nothing,
    the_slots_of_a_frozen_process_come_back,
    an_unreadable_board_is_written_over,
);

#[tokio::test]
#[ignore = "needs nats-server"]
async fn on_nats_limits_are_local_in_an_outage_and_shared_again_after_it() {
    let mut server = RealServer::nats().started();
    let (one, two) = (Gates::new(connect(&server).await), Gates::new(connect(&server).await));
    let (one, two) = (one.gate("tool", at_a_time(1)), two.gate("tool", at_a_time(1)));
    server.kill();

    let _held = soon(one.enter(WAIT)).await.unwrap();
    assert!(soon(one.try_enter()).await.is_none());
    drop(soon(two.enter(WAIT)).await.unwrap());

    server.restart();
    soon(sharing::until_shut(&two)).await;
}

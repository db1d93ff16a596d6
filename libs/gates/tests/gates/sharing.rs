//! Two processes on one store.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use planaria_fabric::Fabric;
use planaria_gates::{Gate, Gates, Patience};
use planaria_proto::FaultClass;
use planaria_team::{Breaker, Limits};
use tokio::time::{sleep, timeout};

use crate::{SKIP, WAIT, at_a_rate, at_a_time, fault, retry_after};

const MOMENT: Duration = Duration::from_millis(20);

type Store = Arc<dyn Fabric>;

fn gate(store: Store, limits: Limits) -> Arc<Gate> {
    Gates::new(store).gate("team/tool/lookup", limits)
}

pub async fn until_shut(gate: &Arc<Gate>) {
    while gate.try_enter().await.is_some() {
        sleep(MOMENT).await;
    }
}

pub async fn a_breaker_opens_for_all_and_one_probe_closes_it(one: Store, two: Store) {
    let breaker = Breaker { failures: 2, pause: Duration::from_millis(300), ..Breaker::default() };
    let gates = [one, two].map(|store| gate(store, Limits { breaker, ..Limits::default() }));
    for gate in &gates {
        gate.enter(WAIT).await.unwrap().finish(Some(&fault(FaultClass::Unavailable)));
    }
    until_shut(&gates[0]).await;
    until_shut(&gates[1]).await;

    let probe = gates[0].enter(WAIT).await.unwrap();
    let skipped = gates[1].enter(SKIP).await.err().unwrap();
    assert!(skipped.is_down && skipped.not_done && !skipped.is_lasting);
    assert!(timeout(breaker.pause * 3, gates[1].enter(WAIT)).await.is_err(), "a second probe");
    drop(probe);

    assert!(gates[1].enter(WAIT).await.unwrap().finish(Some(&fault(FaultClass::Timeout))));
    assert!(!gates[1].enter(WAIT).await.unwrap().finish(None));
    let passes = join_all(gates.iter().cycle().take(20).map(|gate| gate.enter(WAIT))).await;
    assert!(passes.iter().all(Result::is_ok));
}

pub async fn retry_after_holds_everyone_back(one: Store, two: Store) {
    let [one, two] = [one, two].map(|store| gate(store, Limits::default()));
    assert!(!one.enter(WAIT).await.unwrap().finish(Some(&retry_after(FaultClass::RateLimit, 200_000))));
    until_shut(&two).await;

    let skipped = two.enter(SKIP).await.err().unwrap();
    assert!(skipped.class() == FaultClass::RateLimit && skipped.is_down && !skipped.is_lasting);
    assert!(two.enter(Patience { deadline_ms: 0, ..WAIT }).await.err().unwrap().is_lasting);
    assert!(timeout(MOMENT * 10, two.enter(WAIT)).await.is_err());
}

pub async fn concurrency_holds_across_processes(one: Store, two: Store) {
    let gates = [one, two].map(|store| gate(store, at_a_time(3)));
    let (running, most) = (Cell::new(0), Cell::new(0));
    let calls = gates.iter().cycle().take(60).map(|gate| async {
        let pass = gate.enter(SKIP).await.unwrap();
        running.set(running.get() + 1);
        most.set(most.get().max(running.get()));
        sleep(MOMENT).await;
        running.set(running.get() - 1);
        pass.finish(None);
    });
    join_all(calls).await;
    assert_eq!(most.get(), 3);
}

pub async fn a_rate_holds_across_processes(one: Store, two: Store) {
    let per = Duration::from_millis(300);
    let gates = [one, two].map(|store| gate(store, at_a_rate(5, per)));
    let began = Instant::now();
    let calls = gates.iter().cycle().take(20).map(|gate| async {
        gate.enter(WAIT).await.unwrap().finish(None);
        began.elapsed()
    });
    let mut starts = join_all(calls).await;
    starts.sort();
    assert!(starts.iter().zip(0..).all(|(start, earlier)| *start >= per * (earlier / 5)), "{starts:?}");
}

pub async fn waiters_go_in_order_and_cancelled_ones_take_nothing(one: Store, two: Store) {
    let [one, two] = [one, two].map(|store| gate(store, at_a_time(1)));
    let held = one.enter(WAIT).await.unwrap();
    assert!(two.try_enter().await.is_none());
    assert!(timeout(MOMENT, two.enter(WAIT)).await.is_err());

    let (order, two) = (&RefCell::new(Vec::new()), &two);
    let calls = join_all((0..10).map(|n| async move {
        let _pass = two.enter(WAIT).await.unwrap();
        order.borrow_mut().push(n);
    }));
    tokio::join!(calls, async { drop(held) });
    assert!(order.borrow().is_sorted());
}

pub async fn the_slots_of_a_frozen_process_come_back(one: Store, two: Store) {
    // Nothing drives this runtime once the slot is taken.
    let freeze = move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let pass = runtime.block_on(async { gate(one, at_a_time(1)).enter(WAIT).await.unwrap() });
        (runtime, pass)
    };
    let began = Instant::now();
    let (runtime, _held) = tokio::task::spawn_blocking(freeze).await.unwrap();

    gate(two, at_a_time(1)).enter(WAIT).await.unwrap();
    runtime.shutdown_background();
    assert!(began.elapsed() > Duration::from_secs(1), "the slot was never held");
}

pub async fn an_unreadable_board_is_written_over(one: Store, two: Store) {
    one.swap("gate:team/tool/lookup", None, "not a board".into()).await.unwrap();
    let [one, two] = [one, two].map(|store| gate(store, at_a_time(1)));
    let _held = one.enter(WAIT).await.unwrap();
    assert!(two.try_enter().await.is_none());
}

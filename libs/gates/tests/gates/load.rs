//! What gates cost the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::join_all;
use futures::stream::BoxStream;
use planaria_fabric::{Commit, Delivery, Error, Fabric, Position, Question, Record};
use planaria_gates::Gates;
use planaria_proto::FaultClass;
use planaria_team::Limits;
use tokio::time::{sleep, timeout};

use crate::{WAIT, at_a_time, retry_after, soon};

/// Counts round trips, and keeps nothing.
#[derive(Default)]
struct Counter {
    trips: AtomicU64,
    is_down: bool,
}

impl Counter {
    fn trip<T: Default>(&self) -> Result<T, Error> {
        self.trips.fetch_add(1, Relaxed);
        if self.is_down { Err(Error::Unavailable("it is down".into())) } else { Ok(T::default()) }
    }
}

#[async_trait]
impl Fabric for Counter {
    fn process_id(&self) -> &str {
        "only"
    }
    fn is_ready(&self) -> bool {
        !self.is_down
    }
    async fn commit(&self, _: Commit<'_>) -> Result<Position, Error> {
        self.trip()
    }
    async fn read(&self, _: &str, _: Position) -> Result<Vec<Record>, Error> {
        self.trip()
    }
    fn consume(&self, _: &str, _: usize) -> BoxStream<'static, Delivery> {
        Box::pin(futures::stream::empty())
    }
    async fn signal(&self, _: &str, _: Bytes) {}
    async fn listen(&self, _: &str) -> Result<BoxStream<'static, Bytes>, Error> {
        Ok(Box::pin(futures::stream::empty()))
    }
    async fn ask(&self, _: &str, _: Bytes, _: Duration) -> Option<Bytes> {
        None
    }
    async fn answer(&self, _: &str) -> Result<BoxStream<'static, Question>, Error> {
        Ok(Box::pin(futures::stream::empty()))
    }
    async fn shared(&self, _: &str) -> Result<Option<(Position, Bytes)>, Error> {
        self.trip()
    }
    async fn swap(&self, _: &str, _: Option<Position>, _: Bytes) -> Result<Position, Error> {
        self.trip()
    }
    async fn put_blob(&self, _: &str, _: Bytes) -> Result<(), Error> {
        self.trip()
    }
    async fn blob(&self, _: &str) -> Result<Option<Bytes>, Error> {
        self.trip()
    }
}

fn assert_trips_grew_only_with_time(store: &Counter, began: Instant) {
    let trips = store.trips.load(Relaxed);
    assert!(trips <= 20 + 10 * began.elapsed().as_secs(), "{trips} round trips");
}

#[tokio::test]
async fn healthy_calls_make_no_round_trip_and_an_idle_gate_runs_nothing() {
    let (store, began) = (Arc::new(Counter::default()), Instant::now());
    let gates = Gates::new(store.clone());
    for _ in 0..10_000 {
        gates.gate("tool", Limits::default()).enter(WAIT).await.unwrap().finish(None);
        tokio::task::yield_now().await;
    }
    assert_trips_grew_only_with_time(&store, began);

    while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 {
        assert!(began.elapsed() < Duration::from_secs(60));
        sleep(Duration::from_millis(100)).await;
    }
    assert!(gates.gate("tool", Limits::default()).try_enter().await.is_some());
}

#[tokio::test]
async fn thousands_of_waiters_share_each_round_trip() {
    let (store, began) = (Arc::new(Counter::default()), Instant::now());
    let gates = Gates::new(store.clone());
    let (held, full) = (gates.gate("held", Limits::default()), gates.gate("full", at_a_time(1)));
    held.enter(WAIT).await.unwrap().finish(Some(&retry_after(FaultClass::RateLimit, 200_000)));
    let _only = full.enter(WAIT).await.unwrap();

    let waiters = join_all([&held, &full].into_iter().cycle().take(2000).map(|gate| gate.enter(WAIT)));
    assert!(timeout(Duration::from_millis(300), waiters).await.is_err());
    assert_trips_grew_only_with_time(&store, began);
}

#[tokio::test]
async fn without_a_store_calls_go_on_within_local_limits() {
    let (store, began) = (Arc::new(Counter { is_down: true, ..Counter::default() }), Instant::now());
    let gate = Gates::new(store.clone()).gate("tool", at_a_time(1));
    for _ in 0..100 {
        let _only = soon(gate.enter(WAIT)).await.unwrap();
        assert!(gate.try_enter().await.is_none());
    }
    assert_trips_grew_only_with_time(&store, began);
}

#[tokio::test]
async fn the_cache_forgets_only_idle_gates() {
    let gates = Gates::new(Arc::new(Counter::default()));
    let busy = gates.gate("busy", Limits::default());
    let old_name = Arc::downgrade(&gates.gate("idle", Limits::default()));
    let old_version = Arc::downgrade(&gates.gate("busy", at_a_time(1)));
    for n in 2..5000 {
        gates.gate(&n.to_string(), Limits::default());
        gates.gate("busy", at_a_time(n));
    }
    assert!(old_name.upgrade().is_none() && old_version.upgrade().is_none());
    assert!(Arc::ptr_eq(&busy, &gates.gate("busy", Limits::default())));
}

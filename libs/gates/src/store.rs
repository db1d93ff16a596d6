//! Boards in the fabric's shared keys, and doing without them in an outage.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use planaria_fabric::{Error, Fabric, Position};
use tokio::runtime::Handle;

use crate::rules::Board;

const RECHECK_PAUSE: Duration = Duration::from_secs(1);
const RECHECK_KEY: &str = "gates";

pub struct Store {
    pub runtime: Handle,
    fabric: Arc<dyn Fabric>,
    reach: Mutex<Reach>,
    seats: AtomicU64,
}

#[derive(Clone, Copy)]
enum Reach {
    Up,
    DownSince(Instant),
    Rechecking,
}

impl Store {
    pub fn new(fabric: Arc<dyn Fabric>) -> Self {
        Self { runtime: Handle::current(), fabric, reach: Mutex::new(Reach::Up), seats: AtomicU64::new(0) }
    }

    pub fn new_seat_name(&self) -> String {
        format!("{}-{}", self.fabric.process_id(), self.seats.fetch_add(1, Ordering::Relaxed))
    }

    /// `None` in an outage. A board that cannot be decoded counts as empty, and is written over.
    pub async fn read(self: &Arc<Self>, name: &str) -> Option<(Position, Board)> {
        if !self.is_up() {
            return None;
        }
        let stored = self.fabric.shared(&key(name)).await.inspect_err(|error| self.note(error)).ok()?;
        let (position, bytes) = stored.unwrap_or_default();
        Some((position, serde_json::from_slice(&bytes).unwrap_or_default()))
    }

    pub async fn write(&self, name: &str, expected: Position, board: &Board) -> bool {
        let bytes = serde_json::to_vec(board).expect("a board is plain data");
        self.fabric.swap(&key(name), Some(expected), bytes.into()).await.inspect_err(|error| self.note(error)).is_ok()
    }

    fn note(&self, error: &Error) {
        let mut reach = self.reach.lock();
        if let (Error::Unavailable(cause), Reach::Up) = (error, *reach) {
            tracing::warn!("breakers and limits are not shared until the store is back: {cause}");
            *reach = Reach::DownSince(Instant::now());
        }
    }

    /// A store that is down is tried on the side, so that no call waits for it twice.
    fn is_up(self: &Arc<Self>) -> bool {
        let mut reach = self.reach.lock();
        if matches!(*reach, Reach::DownSince(since) if since.elapsed() >= RECHECK_PAUSE) {
            *reach = Reach::Rechecking;
            self.runtime.spawn(self.clone().recheck());
        }
        matches!(*reach, Reach::Up)
    }

    async fn recheck(self: Arc<Self>) {
        let written = self.fabric.swap(RECHECK_KEY, None, Default::default()).await;
        *self.reach.lock() = if written.is_ok() { Reach::Up } else { Reach::DownSince(Instant::now()) };
    }
}

fn key(name: &str) -> String {
    format!("gate:{name}")
}

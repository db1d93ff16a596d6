//! Logs, queues, signals, shared keys and blobs behind one trait, on SQLite or on NATS.
//! Roles cannot tell which they are on.

mod embedded;
mod lease;
mod nats;

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

pub use embedded::Embedded;
pub use lease::Lease;
pub use nats::Nats;

pub const MAX_SHARED_BYTES: usize = 256 * 1024;
const SHARED_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Callers can do without a shared key, so they are not kept waiting through an outage.
const SHARED_TIMEOUT: Duration = Duration::from_secs(2);

#[async_trait]
pub trait Fabric: Send + Sync + 'static {
    /// Names this process among all that share the store.
    fn process_id(&self) -> &str;

    fn is_ready(&self) -> bool;

    /// Appends, sends and settles, in that order, and returns once the append and the letters are on disk.
    /// After a crash part-way the lease is still open, so its message comes again.
    /// Returns the appended record's position, or `Position::START` if there is none.
    async fn commit(&self, commit: Commit<'_>) -> Result<Position, Error>;

    /// Every record past `after`, never from a replica that may lag.
    async fn read(&self, log: &str, after: Position) -> Result<Vec<Record>, Error>;

    /// Delivers each letter at least once, with at most `slots` leases open at a time.
    fn consume(&self, queue: &str, slots: usize) -> BoxStream<'static, Delivery>;

    /// Reaches whoever listens now. It may be lost, and a large body may arrive empty.
    async fn signal(&self, topic: &str, body: Bytes);

    async fn listen(&self, topic: &str) -> Result<BoxStream<'static, Bytes>, Error>;

    /// Asks one of those who answer this topic. `None` means that nobody did in time.
    async fn ask(&self, topic: &str, body: Bytes, timeout: Duration) -> Option<Bytes>;

    async fn answer(&self, topic: &str) -> Result<BoxStream<'static, Question>, Error>;

    /// State that may be thrown away: a key that is not written for 30 days goes. Fails quickly in an outage.
    async fn shared(&self, key: &str) -> Result<Option<(Position, Bytes)>, Error>;

    /// Sets a shared key, or fails with `Error::Conflict` unless it is at `expected`.
    /// `Some(Position::START)` expects it to be absent, and `None` takes whatever is there.
    async fn swap(&self, key: &str, expected: Option<Position>, value: Bytes) -> Result<Position, Error>;

    /// A name always stands for the same bytes.
    async fn put_blob(&self, name: &str, bytes: Bytes) -> Result<(), Error>;

    async fn blob(&self, name: &str) -> Result<Option<Bytes>, Error>;

    /// Sends what is buffered, before the process ends.
    async fn flush(&self) {}
}

fn check_shared_size(value: &[u8]) -> Result<(), Error> {
    match value.len() {
        ..=MAX_SHARED_BYTES => Ok(()),
        size => Err(Error::Unavailable(format!("a shared key holds up to {MAX_SHARED_BYTES} bytes, not {size}"))),
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("another process wrote to this log or key first")]
    Conflict,
    /// The operation may or may not have happened.
    #[error("{0}")]
    Unavailable(String),
}

/// A place in a log, or a version of a shared key. Only its order has a meaning.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct Position(u64);

impl Position {
    pub const START: Self = Self(0);
}

#[derive(Clone, Debug)]
pub struct Record {
    pub position: Position,
    pub bytes: Bytes,
}

#[derive(Default)]
pub struct Commit<'a> {
    pub append: Option<Append>,
    pub send: Vec<Letter>,
    pub settle: Option<&'a Lease>,
}

/// Fails with `Error::Conflict`, and the commit with it, unless `after` is the log's last position.
#[derive(Clone, Debug)]
pub struct Append {
    pub log: String,
    pub after: Position,
    pub record: Bytes,
}

#[derive(Clone, Debug)]
pub struct Letter {
    pub queue: String,
    /// The run that the letter belongs to, so that one run of a dead command can be taken over.
    pub run: String,
    pub body: Bytes,
}

pub struct Delivery {
    pub body: Bytes,
    pub lease: Lease,
}

pub struct Question {
    pub body: Bytes,
    reply: Box<dyn FnOnce(Bytes) + Send>,
}

impl Question {
    pub fn reply(self, body: Bytes) {
        (self.reply)(body);
    }
}

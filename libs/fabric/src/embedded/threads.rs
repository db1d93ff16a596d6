//! SQLite blocks, so one thread writes and another reads.

use std::io;
use std::sync::mpsc;
use std::thread;

use rusqlite::Connection;
use tokio::sync::oneshot;

/// Bounds one transaction, so that other commands get their turn.
const LARGEST_GROUP: usize = 1024;
const STOPPED: &str = "its thread has stopped";

/// Runs inside the group's transaction, and returns what to do once that has ended.
type Write = Box<dyn FnOnce(Result<&Connection, &str>) -> (Option<String>, Finish) + Send>;
type Finish = Box<dyn FnOnce(Option<&str>)>;
type Read = Box<dyn FnOnce(&Connection) + Send>;

/// Commits whatever is waiting in one transaction, with no timer: many writes share one fsync.
pub struct Writer(mpsc::Sender<Write>);

impl Writer {
    pub fn start(db: Connection) -> io::Result<Self> {
        let (writes, waiting) = mpsc::channel();
        thread::Builder::new().name("store-writer".into()).spawn(move || {
            while let Ok(first) = waiting.recv() {
                commit_group(&db, std::iter::once(first).chain(waiting.try_iter()).take(LARGEST_GROUP));
            }
        })?;
        Ok(Self(writes))
    }

    pub async fn run<T: 'static, U: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
        then: impl FnOnce(T) -> U + Send + 'static,
    ) -> Result<U, String> {
        let (reply, outcome) = oneshot::channel();
        let write: Write = Box::new(move |db| {
            let done = db.map_err(str::to_owned).and_then(|db| work(db).map_err(|error| error.to_string()));
            let failure = done.as_ref().err().cloned();
            let finish = move |failure: Option<&str>| {
                let _ = reply.send(failure.map_or(done, |failure| Err(failure.to_owned())).map(then));
            };
            (failure, Box::new(finish))
        });
        self.0.send(write).map_err(|_| STOPPED)?;
        outcome.await.map_err(|_| STOPPED)?
    }
}

/// One failure fails the whole group, since SQLite may have rolled it back already.
fn commit_group(db: &Connection, group: impl Iterator<Item = Write>) {
    let execute = |sql| db.prepare_cached(sql).and_then(|mut sql| sql.execute([])).err().map(|error| error.to_string());
    let mut failure = execute("BEGIN IMMEDIATE");
    let mut finishes = Vec::new();
    for write in group {
        let (failed, finish) = write(failure.as_deref().map_or(Ok(db), Err));
        failure = failed;
        finishes.push(finish);
    }
    let failure = failure.or_else(|| execute("COMMIT"));
    if !db.is_autocommit() {
        execute("ROLLBACK");
    }
    for finish in finishes {
        finish(failure.as_deref());
    }
}

pub struct Reader(mpsc::Sender<Read>);

impl Reader {
    pub fn start(db: Connection) -> io::Result<Self> {
        let (reads, waiting) = mpsc::channel::<Read>();
        thread::Builder::new().name("store-reader".into()).spawn(move || waiting.iter().for_each(|read| read(&db)))?;
        Ok(Self(reads))
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let (reply, outcome) = oneshot::channel();
        self.0.send(Box::new(move |db| drop(reply.send(work(db))))).map_err(|_| STOPPED)?;
        outcome.await.map_err(|_| STOPPED)?.map_err(|error| error.to_string())
    }
}

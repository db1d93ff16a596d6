//! The fabric in a folder: SQLite for what must last, memory for the rest.
//!
//! Commands may share a folder. Each delivers only the letters that it owns, and may adopt those of a dead one.

mod database;
mod owners;
mod queues;
mod threads;
mod topics;

use std::collections::HashSet;
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use tokio::sync::{oneshot, watch};

use crate::{Commit, Delivery, Error, Fabric, Position, Question, Record, SHARED_TIMEOUT, check_shared_size};
use owners::Owner;
use queues::Queues;
use threads::{Reader, Writer};
use topics::Topics;

pub struct Embedded {
    folder: PathBuf,
    writer: Writer,
    reader: Reader,
    queues: Arc<Queues>,
    signals: Topics<Bytes>,
    questions: Topics<Question>,
    write_failure: watch::Sender<Option<Error>>,
    // Last, so that the lock outlives the writer.
    owner: Arc<Owner>,
}

impl Embedded {
    pub fn exists(folder: &Path) -> bool {
        folder.join(database::FILE).exists()
    }

    pub fn open(folder: &Path) -> Result<Self, Error> {
        let open = || -> Result<Self, Box<dyn std::error::Error>> {
            // Goals and results are nobody else's to read.
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let _setup = owners::lock_for_setup(folder)?;
            Ok(Self {
                folder: folder.to_owned(),
                writer: Writer::start(database::open(folder)?)?,
                reader: Reader::start(database::connect(folder)?)?,
                queues: Arc::default(),
                signals: Topics::default(),
                questions: Topics::default(),
                write_failure: watch::Sender::new(None),
                owner: Arc::new(Owner::register(folder)?),
            })
        };
        open().map_err(|cause| Error::Unavailable(format!("cannot open the store in {}: {cause}", folder.display())))
    }

    /// The runs that have letters of a dead command, oldest first.
    pub async fn orphans(&self) -> Result<Vec<String>, Error> {
        let owner = self.owner.clone();
        let letters = self.query(move |db| database::orphans(db, &owner)).await?;
        let mut seen = HashSet::new();
        Ok(letters.into_iter().map(|(_, run)| run).filter(|run| seen.insert(run.clone())).collect())
    }

    /// Takes over the letters that dead commands left in these runs.
    pub async fn adopt(&self, runs: HashSet<String>) -> Result<(), Error> {
        let (owner, queues) = (self.owner.clone(), self.queues.clone());
        let work = move |db: &rusqlite::Connection| database::adopt(db, &owner, &runs);
        self.write(work, move |letters| queues.deliver(letters)).await
    }

    /// The logs whose names start so, oldest first.
    pub async fn logs(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let prefix = prefix.to_owned();
        self.query(move |db| database::logs(db, &prefix)).await
    }

    /// The name of each queue that is in use here, now or later.
    pub fn queue_names(&self) -> BoxStream<'static, String> {
        self.queues.names()
    }

    /// Waits until a write fails, as on a full disk.
    pub async fn broken(&self) -> Error {
        let mut failures = self.write_failure.subscribe();
        let failure = failures.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone());
        failure.expect("the sender lives as long as the store")
    }

    /// `then` runs once the work is on disk, even if the caller has gone.
    async fn write<T: Send + 'static, U: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
        then: impl FnOnce(T) -> U + Send + 'static,
    ) -> Result<U, Error> {
        let outcome = self.writer.run(work, then).await.map_err(|cause| self.failed("write to", &cause));
        self.write_failure.send_if_modified(|failure| {
            let changed = failure.is_some() != outcome.is_err();
            *failure = outcome.as_ref().err().cloned();
            changed
        });
        outcome
    }

    async fn query<T: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        self.reader.run(work).await.map_err(|cause| self.failed("read", &cause))
    }

    async fn quickly<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::time::timeout(SHARED_TIMEOUT, work).await.map_err(|_| self.failed("reach", "it is busy"))?
    }

    fn failed(&self, verb: &str, cause: &str) -> Error {
        Error::Unavailable(format!("cannot {verb} the store in {}: {cause}", self.folder.display()))
    }
}

#[async_trait]
impl Fabric for Embedded {
    fn process_id(&self) -> &str {
        self.owner.id()
    }

    fn is_ready(&self) -> bool {
        self.write_failure.borrow().is_none()
    }

    async fn commit(&self, commit: Commit<'_>) -> Result<Position, Error> {
        let Commit { append, send, settle } = commit;
        let position = append.as_ref().map_or(Position::START, |append| Position(append.after.0 + 1));
        let settled = settle.map(|lease| lease.id);
        let (owner, queues) = (self.owner.clone(), self.queues.clone());
        let work = move |db: &rusqlite::Connection| database::commit(db, owner.id(), append, send, settled);
        let then = move |letters: Option<_>| {
            let letters = letters.ok_or(Error::Conflict)?;
            if let Some(id) = settled {
                queues.settle(id);
            }
            queues.deliver(letters);
            Ok(position)
        };
        self.write(work, then).await?
    }

    async fn read(&self, log: &str, after: Position) -> Result<Vec<Record>, Error> {
        let log = log.to_owned();
        self.query(move |db| database::read(db, &log, after)).await
    }

    fn consume(&self, queue: &str, slots: usize) -> BoxStream<'static, Delivery> {
        self.queues.consume(queue, slots)
    }

    async fn signal(&self, topic: &str, body: Bytes) {
        self.signals.tell_all(topic, &body);
    }

    async fn listen(&self, topic: &str) -> Result<BoxStream<'static, Bytes>, Error> {
        Ok(self.signals.subscribe(topic))
    }

    async fn ask(&self, topic: &str, body: Bytes, timeout: Duration) -> Option<Bytes> {
        let (reply, replied) = oneshot::channel();
        self.questions.tell_one(topic, Question { body, reply: Box::new(|body| drop(reply.send(body))) });
        tokio::time::timeout(timeout, replied).await.ok()?.ok()
    }

    async fn answer(&self, topic: &str) -> Result<BoxStream<'static, Question>, Error> {
        Ok(self.questions.subscribe(topic))
    }

    async fn shared(&self, key: &str) -> Result<Option<(Position, Bytes)>, Error> {
        let key = key.to_owned();
        self.quickly(self.query(move |db| database::shared(db, &key))).await
    }

    async fn swap(&self, key: &str, expected: Option<Position>, value: Bytes) -> Result<Position, Error> {
        check_shared_size(&value)?;
        let key = key.to_owned();
        let work = move |db: &rusqlite::Connection| database::swap(db, &key, expected, &value);
        self.quickly(self.write(work, |position| position.ok_or(Error::Conflict))).await?
    }

    async fn put_blob(&self, name: &str, bytes: Bytes) -> Result<(), Error> {
        let name = name.to_owned();
        self.write(move |db| database::put_blob(db, &name, &bytes), drop).await
    }

    async fn blob(&self, name: &str) -> Result<Option<Bytes>, Error> {
        let name = name.to_owned();
        self.query(move |db| database::blob(db, &name)).await
    }
}

//! A queue is a pull consumer on a work-queue stream. A lease is a message that is not yet acknowledged.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_nats::jetstream::AckKind;
use async_nats::jetstream::consumer::PullConsumer;
use async_nats::jetstream::consumer::pull::{self, Batch};
use async_nats::{Client, Subject};
use futures::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use super::layout::{queue_subject, token};
use super::payloads::blob_name;
use super::{Connection, REQUEST_TIMEOUT, RETRY_PAUSE, patiently, unavailable};
use crate::lease::Lessor;
use crate::{Delivery, Error, Lease, Letter};

/// A dead holder's letter comes again this long after its last heartbeat.
const ACK_WAIT: Duration = Duration::from_secs(3);
const HEARTBEAT: Duration = Duration::from_secs(1);
const PULL_EXPIRY: Duration = Duration::from_secs(1);

pub struct Leases {
    client: Client,
    open: Mutex<HashMap<u64, Open>>,
    count: AtomicU64,
    releases: TaskTracker,
}

struct Open {
    inbox: Subject,
    blob: Option<String>,
}

impl Leases {
    pub fn start(client: Client) -> Arc<Self> {
        let leases = Self { client, open: Mutex::default(), count: AtomicU64::new(0), releases: TaskTracker::new() };
        let leases = Arc::new(leases);
        tokio::spawn(Self::beat(Arc::downgrade(&leases)));
        leases
    }

    async fn beat(leases: Weak<Self>) {
        while let Some(leases) = leases.upgrade() {
            let inboxes: Vec<Subject> = leases.open.lock().values().map(|open| open.inbox.clone()).collect();
            for inbox in inboxes {
                let _ = leases.client.publish(inbox, AckKind::Progress.into()).await;
            }
            tokio::time::sleep(HEARTBEAT).await;
        }
    }

    pub async fn flush(&self) {
        self.releases.close();
        self.releases.wait().await;
    }
}

impl Lessor for Leases {
    /// A lease that is only dropped sends nothing: the letter may be a rival's by now.
    fn give_back(&self, id: u64, at_once: bool) {
        if let Some(open) = self.open.lock().remove(&id).filter(|_| at_once) {
            let client = self.client.clone();
            self.releases.spawn(async move { client.publish(open.inbox, AckKind::Nak(None).into()).await });
        }
    }
}

impl Connection {
    pub(super) async fn send(&self, letter: Letter) -> Result<(), Error> {
        self.layout().await?;
        let (subject, message) = (queue_subject(&letter.queue), self.pack(letter.body).await?);
        patiently(|| async {
            let sent = self.jetstream.send_publish(subject.clone(), message.clone()).await.map_err(unavailable)?;
            sent.await.map(drop).map_err(unavailable)
        })
        .await
    }

    /// Does not wait for the server: a lost acknowledgement only brings a repeat, which receivers expect.
    pub(super) async fn settle(&self, lease: &Lease) {
        let Some(open) = self.leases.open.lock().remove(&lease.id) else { return };
        let _ = self.client.publish(open.inbox, AckKind::Ack.into()).await;
        if let (Some(blob), Some(layout)) = (open.blob, self.layout.get()) {
            let _ = layout.blobs.delete(blob).await;
        }
    }
}

pub fn consume(connection: Arc<Connection>, queue: &str, slots: usize) -> BoxStream<'static, Delivery> {
    let slots = Arc::new(Semaphore::new(slots));
    let puller = Puller { connection, queue: queue.to_owned(), slots, consumer: None, pull: None };
    stream::unfold(puller, |mut puller| async {
        loop {
            match puller.next().await {
                Ok(Some(delivery)) => return Some((delivery, puller)),
                Ok(None) => {}
                Err(error) => {
                    tracing::debug!("cannot pull from {}: {error}", puller.queue);
                    (puller.consumer, puller.pull) = (None, None);
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    })
    .boxed()
}

struct Puller {
    connection: Arc<Connection>,
    queue: String,
    slots: Arc<Semaphore>,
    consumer: Option<PullConsumer>,
    /// A request for letters, with a slot set aside for each.
    pull: Option<(Batch, OwnedSemaphorePermit)>,
}

impl Puller {
    async fn next(&mut self) -> Result<Option<Delivery>, Error> {
        let (mut batch, mut slots) = match self.pull.take() {
            Some(pull) => pull,
            None => self.request().await?,
        };
        // A pull that was open across a restart of the server never ends by itself.
        let message = tokio::select! {
            biased;
            message = batch.next() => message,
            () = self.connection.reconnected.notified() => None,
            () = tokio::time::sleep(PULL_EXPIRY + REQUEST_TIMEOUT) => return Err(unavailable("a pull timed out")),
        };
        let (Some(message), Some(slot)) = (message, slots.split(1)) else { return Ok(None) };
        self.pull = Some((batch, slots));

        let message = message.map_err(unavailable)?.message;
        let Some(inbox) = message.reply else { return Ok(None) };
        let leases = &self.connection.leases;
        let id = leases.count.fetch_add(1, Ordering::Relaxed);
        leases.open.lock().insert(id, Open { inbox, blob: blob_name(message.headers.as_ref()).map(str::to_owned) });
        let lease = Lease::new(id, leases.clone(), slot);
        match self.connection.unpack(message.headers.as_ref(), message.payload).await? {
            Some(body) => Ok(Some(Delivery { body, lease })),
            // Its blob went when an earlier delivery was settled.
            None => {
                self.connection.settle(&lease).await;
                Ok(None)
            }
        }
    }

    /// Asks only for as many letters as there are free slots.
    async fn request(&mut self) -> Result<(Batch, OwnedSemaphorePermit), Error> {
        let consumer = match self.consumer.take() {
            Some(consumer) => consumer,
            None => self.subscribe().await?,
        };
        let mut slots = self.slots.clone().acquire_owned().await.map_err(unavailable)?;
        if let Ok(rest) = self.slots.clone().try_acquire_many_owned(self.slots.available_permits() as u32) {
            slots.merge(rest);
        }
        let batch = consumer.batch().max_messages(slots.num_permits()).expires(PULL_EXPIRY).messages().await;
        self.consumer = Some(consumer);
        Ok((batch.map_err(unavailable)?, slots))
    }

    async fn subscribe(&self) -> Result<PullConsumer, Error> {
        let name = token(&self.queue);
        let config = pull::Config {
            durable_name: Some(name.clone()),
            filter_subject: queue_subject(&self.queue),
            ack_wait: ACK_WAIT,
            // The default would cap a whole pool at 1,000 leases.
            max_ack_pending: -1,
            ..Default::default()
        };
        self.connection.layout().await?.queues.get_or_create_consumer(&name, config).await.map_err(unavailable)
    }
}

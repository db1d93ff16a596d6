//! The fabric on NATS JetStream.

mod layout;
mod logs;
mod payloads;
mod queues;
mod shared;

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::{Client, ConnectOptions, Event, ServerAddr, jetstream};
use async_trait::async_trait;
use bytes::Bytes;
use futures::future::try_join_all;
use futures::stream::{BoxStream, StreamExt};
use tokio::sync::{Notify, OnceCell};

use crate::{Commit, Delivery, Error, Fabric, Position, Question, Record, check_shared_size};
use layout::{Layout, token};
use queues::Leases;

/// Long enough to ride out a restart or an election.
const PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Nats(Arc<Connection>);

struct Connection {
    id: String,
    client: Client,
    jetstream: jetstream::Context,
    layout: OnceCell<Layout>,
    leases: Arc<Leases>,
    reconnected: Arc<Notify>,
}

impl Nats {
    /// Returns at once, and connects whenever a server appears. `urls` are separated by commas.
    pub async fn connect(urls: &str) -> Result<Self, Error> {
        let servers = urls.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
        // The text is left out, as it may hold a password.
        let servers = servers.map_err(|_| Error::Unavailable("a NATS URL looks like nats://host:4222".into()))?;
        let reconnected = Arc::new(Notify::new());
        let client = options(&servers[0], reconnected.clone()).connect(servers).await.map_err(unavailable)?;
        let mut jetstream = jetstream::new(client.clone());
        jetstream.set_timeout(REQUEST_TIMEOUT);
        let connection = Arc::new(Connection {
            id: uuid::Uuid::now_v7().simple().to_string(),
            leases: Leases::start(client.clone()),
            client,
            jetstream,
            layout: OnceCell::new(),
            reconnected,
        });
        tokio::spawn(connection.clone().prepare());
        Ok(Self(connection))
    }
}

fn options(server: &ServerAddr, reconnected: Arc<Notify>) -> ConnectOptions {
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let options = match (server.username(), server.password()) {
        (Some(user), Some(password)) => ConnectOptions::with_user_and_password(decoded(user), decoded(password)),
        (Some(token), None) => ConnectOptions::with_token(decoded(token)),
        _ => ConnectOptions::new(),
    };
    options
        .name("planaria")
        .retry_on_initial_connect()
        // By default, a frozen server goes unnoticed for minutes.
        .ping_interval(Duration::from_secs(1))
        .reconnect_delay_callback(|attempts| RETRY_PAUSE * attempts.saturating_sub(1).min(3) as u32)
        .event_callback(move |event| {
            match event {
                Event::Connected => reconnected.notify_waiters(),
                Event::ClientError(_) => tracing::debug!("NATS: {event}"),
                _ => tracing::warn!("NATS: {event}"),
            }
            std::future::ready(())
        })
}

impl Connection {
    fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    async fn prepare(self: Arc<Self>) {
        while let Err(error) = self.layout().await {
            tracing::warn!("{error}");
        }
    }

    async fn layout(&self) -> Result<&Layout, Error> {
        let attempt = || async {
            match self.is_connected() {
                true => self.layout.get_or_try_init(|| Layout::open(&self.client, &self.jetstream)).await,
                false => Err(unavailable("no server can be reached")),
            }
        };
        match self.layout.get() {
            Some(layout) => Ok(layout),
            None => patiently(attempt).await,
        }
    }
}

/// Repeats an operation that is safe to repeat, for as long as an outage is likely to last.
async fn patiently<T, F: Future<Output = Result<T, Error>>>(mut attempt: impl FnMut() -> F) -> Result<T, Error> {
    let began = Instant::now();
    loop {
        match attempt().await {
            Err(Error::Unavailable(_)) if began.elapsed() < PATIENCE => tokio::time::sleep(RETRY_PAUSE).await,
            outcome => return outcome,
        }
    }
}

fn unavailable(cause: impl Display) -> Error {
    Error::Unavailable(format!("NATS is unavailable: {cause}"))
}

fn signal_subject(topic: &str) -> String {
    format!("planaria.signal.{}", token(topic))
}

fn question_subject(topic: &str) -> String {
    format!("planaria.ask.{}", token(topic))
}

#[async_trait]
impl Fabric for Nats {
    fn process_id(&self) -> &str {
        &self.0.id
    }

    fn is_ready(&self) -> bool {
        self.0.is_connected() && self.0.layout.initialized()
    }

    async fn commit(&self, commit: Commit<'_>) -> Result<Position, Error> {
        let position = match commit.append {
            Some(append) => self.0.append(append).await?,
            None => Position::START,
        };
        try_join_all(commit.send.into_iter().map(|letter| self.0.send(letter))).await?;
        if let Some(lease) = commit.settle {
            self.0.settle(lease).await;
        }
        Ok(position)
    }

    async fn read(&self, log: &str, after: Position) -> Result<Vec<Record>, Error> {
        self.0.read(log, after).await
    }

    fn consume(&self, queue: &str, slots: usize) -> BoxStream<'static, Delivery> {
        queues::consume(self.0.clone(), queue, slots)
    }

    async fn signal(&self, topic: &str, body: Bytes) {
        let body = if body.len() > self.0.largest_inline() { Bytes::new() } else { body };
        let _ = self.0.client.publish(signal_subject(topic), body).await;
    }

    async fn listen(&self, topic: &str) -> Result<BoxStream<'static, Bytes>, Error> {
        let signals = self.0.client.subscribe(signal_subject(topic)).await.map_err(unavailable)?;
        Ok(signals.map(|message| message.payload).boxed())
    }

    async fn ask(&self, topic: &str, body: Bytes, timeout: Duration) -> Option<Bytes> {
        let reply = tokio::time::timeout(timeout, self.0.client.request(question_subject(topic), body)).await;
        Some(reply.ok()?.ok()?.payload)
    }

    async fn answer(&self, topic: &str) -> Result<BoxStream<'static, Question>, Error> {
        let client = self.0.client.clone();
        let questions =
            client.queue_subscribe(question_subject(topic), "planaria".into()).await.map_err(unavailable)?;
        let questions = questions.filter_map(move |message| {
            let client = client.clone();
            std::future::ready(message.reply.map(|inbox| Question {
                body: message.payload,
                reply: Box::new(|body| drop(tokio::spawn(async move { client.publish(inbox, body).await }))),
            }))
        });
        Ok(questions.boxed())
    }

    async fn shared(&self, key: &str) -> Result<Option<(Position, Bytes)>, Error> {
        self.0.quickly(self.0.shared(key)).await
    }

    async fn swap(&self, key: &str, expected: Option<Position>, value: Bytes) -> Result<Position, Error> {
        check_shared_size(&value)?;
        self.0.quickly(self.0.swap(key, expected, value)).await
    }

    async fn put_blob(&self, name: &str, bytes: Bytes) -> Result<(), Error> {
        // A second put would replace the chunks under a reader's feet.
        match self.0.layout().await?.blobs.info(name).await {
            Ok(_) => Ok(()),
            Err(_) => self.0.put(name, &bytes).await,
        }
    }

    async fn blob(&self, name: &str) -> Result<Option<Bytes>, Error> {
        self.0.get(name).await
    }

    async fn flush(&self) {
        let flush = async {
            self.0.leases.flush().await;
            self.0.client.flush().await
        };
        let _ = tokio::time::timeout(REQUEST_TIMEOUT, flush).await;
    }
}

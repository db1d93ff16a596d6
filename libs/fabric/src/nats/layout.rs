//! The streams that Planaria keeps. Whichever process comes first makes them.

use std::collections::HashMap;

use async_nats::Client;
use async_nats::jetstream::Context;
use async_nats::jetstream::object_store::{self, ObjectStore};
use async_nats::jetstream::stream::{Config, RetentionPolicy, Stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::unavailable;
use crate::{Error, SHARED_LIFETIME};

const FORMAT: usize = 1;
const BLOBS: &str = "planaria";
/// With `sync_interval: always`, a lone server syncs each message, so streams work side by side to go faster.
/// A cluster groups its syncs, and does best with one stream.
const SHARDS_ON_ONE_SERVER: usize = 8;
const PLAIN: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

pub struct Layout {
    pub queues: Stream,
    pub shared: Stream,
    pub blobs: ObjectStore,
    logs: Vec<Stream>,
}

/// Any text as one token of a subject, or as a consumer's name.
pub fn token(name: &str) -> String {
    utf8_percent_encode(name, PLAIN).to_string().replace('%', "=")
}

pub fn queue_subject(queue: &str) -> String {
    format!("planaria.queue.{}", token(queue))
}

pub fn shared_subject(key: &str) -> String {
    match key.len() {
        1..=256 => format!("planaria.shared.{}", token(key)),
        // A subject can be neither empty nor long. No token starts with `==`.
        _ => format!("planaria.shared.=={:x}", xxhash_rust::xxh3::xxh3_128(key.as_bytes())),
    }
}

impl Layout {
    pub async fn open(client: &Client, jetstream: &Context) -> Result<Self, Error> {
        let clustered = client.server_info().cluster.is_some();
        let (num_replicas, shards) = if clustered { (3, 1) } else { (1, SHARDS_ON_ONE_SERVER) };
        let queues = Config {
            name: "PLANARIA_QUEUES".into(),
            subjects: vec!["planaria.queue.*".into()],
            retention: RetentionPolicy::WorkQueue,
            metadata: HashMap::from([("format".into(), FORMAT.to_string()), ("shards".into(), shards.to_string())]),
            num_replicas,
            ..Config::default()
        };
        let queues = jetstream.get_or_create_stream(queues).await.map_err(no_jetstream)?;
        let stored = |key| queues.cached_info().config.metadata.get(key)?.parse::<usize>().ok();
        let (Some(..=FORMAT), Some(shards @ 1..)) = (stored("format"), stored("shards")) else {
            return Err(unavailable("its streams are of a newer Planaria, or it is older than 2.10. Upgrade"));
        };

        let mut logs = Vec::new();
        for shard in 0..shards {
            // No limit of age or size: it would cut the start off a waiting run.
            let config = Config {
                name: format!("PLANARIA_LOGS_{shard}"),
                subjects: vec![format!("planaria.log.{shard}.*")],
                num_replicas,
                ..Config::default()
            };
            logs.push(jetstream.get_or_create_stream(config).await.map_err(no_jetstream)?);
        }
        let shared = Config {
            name: "PLANARIA_SHARED".into(),
            subjects: vec!["planaria.shared.*".into()],
            max_messages_per_subject: 1,
            max_age: SHARED_LIFETIME,
            num_replicas,
            ..Config::default()
        };
        let shared = jetstream.get_or_create_stream(shared).await.map_err(no_jetstream)?;
        let blobs = match jetstream.get_object_store(BLOBS).await {
            Ok(blobs) => blobs,
            Err(_) => {
                let config = object_store::Config { bucket: BLOBS.into(), num_replicas, ..Default::default() };
                jetstream.create_object_store(config).await.map_err(no_jetstream)?
            }
        };
        Ok(Self { queues, shared, blobs, logs })
    }

    /// A log's stream and subject.
    pub fn place_of(&self, log: &str) -> (&Stream, String) {
        let shard = (xxhash_rust::xxh3::xxh3_64(log.as_bytes()) % self.logs.len() as u64) as usize;
        (&self.logs[shard], format!("planaria.log.{shard}.{}", token(log)))
    }
}

fn no_jetstream(cause: impl std::fmt::Display) -> Error {
    unavailable(format!("{cause}. Is JetStream on (`nats-server -js`)?"))
}

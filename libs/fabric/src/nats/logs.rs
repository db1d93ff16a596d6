//! A log is a subject. The server's expected-last-sequence check is the fence.

use std::sync::atomic::{AtomicU64, Ordering};

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{LastRawMessageErrorKind, Stream};

use super::{Connection, patiently, unavailable};
use crate::{Append, Error, Position, Record};

/// Tells an append whose acknowledgement was lost from a rival's.
/// `Nats-Msg-Id` cannot: servers disagree on whether it or the fence is checked first.
const WRITER: &str = "Planaria-Writer";

static APPENDS: AtomicU64 = AtomicU64::new(0);

impl Connection {
    pub(super) async fn append(&self, Append { log, after, record }: Append) -> Result<Position, Error> {
        let (stream, subject) = self.layout().await?.place_of(&log);
        let writer = format!("{}-{}", self.id, APPENDS.fetch_add(1, Ordering::Relaxed));
        let message = self.pack(record).await?.header(WRITER, writer.as_str()).expected_last_subject_sequence(after.0);
        let is_ours = |next: &StreamMessage| next.headers.get(WRITER).is_some_and(|name| name.as_str() == writer);
        patiently(|| async {
            let stored = async { self.jetstream.send_publish(subject.clone(), message.clone()).await?.await };
            match stored.await {
                Ok(ack) => Ok(Position(ack.sequence)),
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => {
                    let next = next_after(stream, &subject, after).await?;
                    next.filter(is_ours).map(|ours| Position(ours.sequence)).ok_or(Error::Conflict)
                }
                Err(error) => Err(unavailable(error)),
            }
        })
        .await
    }

    pub(super) async fn read(&self, log: &str, mut after: Position) -> Result<Vec<Record>, Error> {
        let (stream, subject) = self.layout().await?.place_of(log);
        let mut records = Vec::new();
        while let Some(message) = patiently(|| next_after(stream, &subject, after)).await? {
            after = Position(message.sequence);
            let bytes = self.unpack(Some(&message.headers), message.payload).await?;
            let bytes = bytes.ok_or_else(|| unavailable(format!("the object store lacks a record of {log}")))?;
            records.push(Record { position: after, bytes });
        }
        Ok(records)
    }
}

/// Asks the leader: a direct get may miss a write that was just acknowledged.
async fn next_after(stream: &Stream, subject: &str, after: Position) -> Result<Option<StreamMessage>, Error> {
    match stream.get_first_raw_message_by_subject(subject, after.0 + 1).await {
        Ok(message) => Ok(Some(message)),
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
        Err(error) => Err(unavailable(error)),
    }
}

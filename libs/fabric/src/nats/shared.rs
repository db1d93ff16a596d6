//! A shared key is a subject that keeps only its last message.

use std::error::Error as _;

use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::LastRawMessageErrorKind;
use async_nats::jetstream::{self, ErrorCode};
use bytes::Bytes;

use super::layout::shared_subject;
use super::{Connection, unavailable};
use crate::{Error, Position, SHARED_TIMEOUT};

/// A cluster's answer while another write to the subject is under way.
const WRITE_IN_FLIGHT: ErrorCode = ErrorCode(10164);

impl Connection {
    pub(super) async fn quickly<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        if self.layout.initialized() && !self.is_connected() {
            return Err(unavailable("no server can be reached"));
        }
        tokio::time::timeout(SHARED_TIMEOUT, work).await.map_err(unavailable)?
    }

    /// Asks the leader: a direct get may miss a write that was just acknowledged.
    pub(super) async fn shared(&self, key: &str) -> Result<Option<(Position, Bytes)>, Error> {
        match self.layout().await?.shared.get_last_raw_message_by_subject(&shared_subject(key)).await {
            Ok(message) => Ok(Some((Position(message.sequence), message.payload))),
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => Ok(None),
            Err(error) => Err(unavailable(error)),
        }
    }

    pub(super) async fn swap(&self, key: &str, expected: Option<Position>, value: Bytes) -> Result<Position, Error> {
        self.layout().await?;
        let mut message = PublishMessage::build().payload(value);
        if let Some(expected) = expected {
            message = message.expected_last_subject_sequence(expected.0);
        }
        let stored = async { self.jetstream.send_publish(shared_subject(key), message).await?.await };
        match stored.await {
            Ok(ack) => Ok(Position(ack.sequence)),
            Err(error) if is_lost_race(&error) => Err(Error::Conflict),
            Err(error) => Err(unavailable(error)),
        }
    }
}

fn is_lost_race(error: &PublishError) -> bool {
    let answer = error.source().and_then(|source| source.downcast_ref::<jetstream::Error>());
    error.kind() == PublishErrorKind::WrongLastSequence
        || answer.is_some_and(|answer| answer.error_code() == WRITE_IN_FLIGHT)
}

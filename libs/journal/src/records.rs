//! Stored bytes in and out.

use std::time::{SystemTime, UNIX_EPOCH};

use planaria_fabric::Letter;
use planaria_proto::{FORMAT, Message, RunMessage, run_message};

use crate::names::ORCHESTRATOR_QUEUE;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unreadable {
    /// Left for a newer process, since decoding would drop what this one does not know.
    #[error("this was stored by a newer Planaria. Upgrade Planaria to go on with it")]
    TooNew,
    #[error("a stored record is damaged: {0}")]
    Damaged(String),
}

pub fn decode<T: Message + Default>(bytes: &[u8], min_reader: fn(&T) -> u32) -> Result<T, Unreadable> {
    let value = T::decode(bytes).map_err(|error| Unreadable::Damaged(error.to_string()))?;
    match min_reader(&value) {
        0 => Err(Unreadable::Damaged("it names no format".into())),
        1..=FORMAT => Ok(value),
        _ => Err(Unreadable::TooNew),
    }
}

/// Each letter has a new id. Were a repeated report to keep its id, it would bring repeated assignments, and so on.
pub fn letter_to_orchestrator(run: &str, kind: run_message::Kind) -> Letter {
    let id = uuid::Uuid::now_v7().simple().to_string();
    let message = RunMessage { min_reader: FORMAT, run: run.to_owned(), id, kind: Some(kind) };
    Letter { queue: ORCHESTRATOR_QUEUE.into(), body: message.encode_to_vec().into(), run: message.run }
}

pub fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

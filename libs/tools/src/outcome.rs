//! The replies and faults that all transports share.

use std::time::Duration;

use planaria_proto::{Fault, FaultClass};

/// The most bytes that a result may have, once decoded.
pub const RESULT_LIMIT: usize = 32 << 20;

/// What a tool said. The text is never empty, and holds no secret.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Done(String),
    /// An ordinary "no", which the model should read.
    Refused(String),
}

impl Reply {
    pub fn into_text(self) -> String {
        let (Self::Done(text) | Self::Refused(text)) = self;
        text
    }

    /// HTTP 409, which a server also sends while it is still working on a call with the same idempotency key.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Refused(text) if text.starts_with("HTTP 409 "))
    }
}

/// The fault of a call that cannot even be sent as it is set up.
pub(crate) fn bad_setup(reason: impl ToString) -> Fault {
    Fault::new(FaultClass::Setup, reason.to_string()).not_done()
}

pub(crate) fn timed_out(limit: Duration) -> Fault {
    Fault::new(FaultClass::Timeout, format!("no result within {limit:?}"))
}

pub(crate) fn too_large() -> Fault {
    Fault::new(FaultClass::TooLarge, format!("the result is over the limit of {} MB", RESULT_LIMIT >> 20))
}

/// Bytes as a model can read them: text with its flaws replaced, or a note in place of binary data.
pub(crate) fn readable(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| match error.as_bytes() {
        binary if binary.contains(&0) => format!("[binary data of {} bytes, not shown]", binary.len()),
        text => String::from_utf8_lossy(text).into_owned(),
    })
}

/// A status and, if there is one, what was said with it.
pub(crate) fn with_details(status: &str, details: &str) -> String {
    match details.trim() {
        "" => status.to_owned(),
        details => format!("{status}: {details}"),
    }
}

//! Planaria's stored events and the messages between its roles.

mod generated {
    #![allow(clippy::large_enum_variant)]
    include!(concat!(env!("OUT_DIR"), "/planaria.rs"));
}
mod values;

pub use generated::*;
pub use prost::{DecodeError, Message};
pub use values::nano_usd;

/// The format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

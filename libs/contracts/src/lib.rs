//! Decides whether a value is acceptable. Nothing here does I/O or reads a clock.

mod excerpt;
mod expression;
mod grounding;
mod numbers;
mod reply;
mod schema;
mod syntax;
mod tokens;

pub use excerpt::excerpt;
pub use expression::Expression;
pub use grounding::{Evidence, grounded};
pub use reply::parse_json_reply;
pub use schema::{Schema, SchemaFault};

//! Decides whether a value is acceptable. Nothing here does I/O or reads a clock.

mod agreement;
mod arguments;
mod conform;
mod excerpt;
mod expression;
mod fields;
mod freshness;
mod grounding;
mod numbers;
mod reply;
mod schema;
mod shapes;
mod syntax;
mod tokens;

pub use agreement::agree;
pub use arguments::repair_arguments;
pub use conform::{Conformed, Miss, MissKind};
pub use excerpt::excerpt;
pub use expression::Expression;
pub use freshness::fresh;
pub use grounding::{Evidence, grounded};
pub use reply::parse_json_reply;
pub use schema::{Schema, SchemaFault};

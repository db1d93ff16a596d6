//! The one loop that makes a call and heals it, for every role.
//!
//! A [`Machine`] decides, with no I/O and no clock. A [`Session`] turns its decisions into records and commands.
//! [`serve`] gives each job from a queue an actor, which stores the records before it carries out the commands.

mod actor;
mod consultation;
mod job;
mod machine;
mod runner;
mod session;

pub use consultation::{Consultant, Consultation, Question};
pub use job::{Healing, Job, Tries};
pub use machine::{Command, Event, Hands, Machine, Next, Reply, Role, ToolOutcome, agent_named};
pub use runner::serve;
pub use session::{Input, Session, Step, report_letter};

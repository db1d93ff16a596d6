//! The one loop that makes a call and heals it, for every role.
//!
//! A [`Machine`] decides, with no I/O and no clock. A [`Session`] turns its decisions into records and commands.
//! [`serve`] gives each job from a queue an actor, which stores the records before it carries out the commands.

mod actor;
mod casting;
mod consultation;
mod history;
mod hosting;
mod job;
mod machine;
mod runner;
mod session;
mod tries;

pub use casting::{agent_named, model_of};
pub use consultation::{Consultant, Consultation, Question};
pub use history::PAGING_TOOL;
pub use hosting::{Caller, Hosting};
pub use job::{Healing, Job};
pub use machine::{Command, Event, Hands, Machine, ModelCall, Next, Reply, Role, ToolOutcome, ToolReply, ToolTry};
pub use runner::serve;
pub use session::{Input, Session, Step};
pub use tries::{Callee, Tries};

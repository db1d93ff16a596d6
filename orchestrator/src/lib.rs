//! A run, from its goal to its end: admit, plan, schedule, replan, wait for people, finish.

mod actor;
mod assignment;
mod budget;
mod ending;
mod machine;
pub mod planner;
mod router;
mod tasks;

use planaria_calls::{Consultant, Hosting};
use planaria_journal::{Error, names};

pub use machine::{Step, decide};

/// Works until the process drains.
pub async fn serve(hosting: &Hosting) -> Result<(), Error> {
    let routing = router::serve(hosting.runs.clone(), hosting.slots, hosting.drain.clone());
    tokio::join!(routing, Consultant::serve(hosting, names::PLANNER_QUEUE, planner::QUESTION)).1
}

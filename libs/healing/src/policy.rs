//! The one table that picks a cure.

use planaria_proto::{Action, Effect, Fault, FaultClass};

/// What was being called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    Model,
    Tool(Effect),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cure {
    /// Spend one recovery on this.
    Act(Action),
    /// The call may have changed the world, so only a person can say what comes next.
    AskPerson,
    /// Nothing that the runtime can do would help.
    None,
}

pub fn cure(fault: &Fault, target: Target) -> Cure {
    use FaultClass::*;
    match (fault.class(), target) {
        (BadCall | BadPlan | BadReply, _) => Cure::Act(Action::Reprompt),
        (_, Target::Tool(effect)) if !effect.is_repeatable() && !fault.not_done => Cure::AskPerson,
        (Timeout | Unavailable | RateLimit | Malformed, _) => Cure::Act(Action::Retry),
        (FailedCheck, _) => Cure::Act(Action::Reflect),
        (Loop, _) => Cure::Act(Action::Nudge),
        (Auth | Quota | ContextOverflow | Refusal | Setup | Budget | TooLarge | Damaged | Unknown, _) => Cure::None,
    }
}

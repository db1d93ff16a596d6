//! The one table that picks a cure.

use planaria_proto::Action::{self, *};
use planaria_proto::FaultClass::{self, *};
use planaria_proto::{Effect, Fault};

/// For each class, the actions that can work, cheapest first. Free repairs come before all of them.
/// When none is left, the call, the task or the run degrades, escalates or fails.
pub const POLICY: &[(&[FaultClass], &[Action])] = &[
    (&[Timeout, Unavailable, RateLimit, Malformed], &[Retry, Fallback]),
    (&[SchemaDrift, Partial, Contradictory], &[Retry, Fallback]),
    (&[Stale], &[Refresh, Fallback]),
    (&[Auth, Quota, Setup, Refusal, TooLarge], &[Fallback]),
    (&[BadCall, BadPlan, BadReply], &[Reprompt, Fallback]),
    (&[ContextOverflow], &[Compact, Fallback, Replan]),
    (&[FailedCheck, Ungrounded, Premature, LowScore], &[Reflect, Upgrade, Replan]),
    (&[Loop], &[Nudge, Upgrade, Replan]),
    (&[Budget, Damaged], &[]),
];

/// How well an action suits the case in hand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fit {
    Good,
    /// It has had its chance, so it is taken only when nothing better is left.
    Poor,
    Impossible,
}

impl Fit {
    pub fn of(is_possible: bool, is_promising: bool) -> Self {
        match (is_possible, is_promising) {
            (false, _) => Self::Impossible,
            (true, true) => Self::Good,
            (true, false) => Self::Poor,
        }
    }
}

pub fn actions_for(class: FaultClass) -> &'static [Action] {
    POLICY.iter().find(|(classes, _)| classes.contains(&class)).map_or(&[], |(_, actions)| actions)
}

pub fn choose(class: FaultClass, fit: impl Fn(Action) -> Fit) -> Option<Action> {
    let first = |wanted| actions_for(class).iter().copied().find(|&action| fit(action) == wanted);
    first(Fit::Good).or_else(|| first(Fit::Poor))
}

/// Outranks the table: the call may have changed the world, so only a person can say what comes next.
pub fn needs_person(fault: &Fault, effect: Effect) -> bool {
    !effect.is_repeatable() && !fault.not_done
}

/// Whether later attempts should be spared the same call too.
pub fn is_dead_end(fault: &Fault) -> bool {
    matches!(fault.class(), Auth | Quota) && !fault.is_down
}

//! When a step earns a nudge, and when a halt.

use planaria_proto::{Advice, Fault, FaultClass, Step, advice};

/// This many rounds of the same calls and results are a loop.
const ROUNDS: usize = 3;
const LONGEST_CYCLE: usize = 8;
/// After a nudge, the rounds of a loop, or the turns past the step limit, that are let pass.
const GRACE: u32 = 2;

pub fn advise(step: &Step) -> Option<Advice> {
    let kind = match (cycle(&step.window), step.max_turns.filter(|&limit| step.turns >= limit)) {
        (Some(period), _) => on_loop(step, period as u32),
        (None, Some(limit)) => on_limit(step, limit),
        (None, None) => None,
    };
    kind.map(|kind| Advice { kind: Some(kind) })
}

/// The period of the cycle with which the window ends.
fn cycle(window: &[u64]) -> Option<usize> {
    (1..=LONGEST_CYCLE.min(window.len() / ROUNDS)).find(|&period| {
        let rounds = &window[window.len() - ROUNDS * period..];
        rounds[period..] == rounds[..rounds.len() - period]
    })
}

fn on_loop(step: &Step, period: u32) -> Option<advice::Kind> {
    match step.nudged_at {
        None => Some(advice::Kind::Nudge(looping(format!(
            "You have made the same calls {ROUNDS} times, with the same results. Do not make them again. \
             Try something else, or answer with what you have"
        )))),
        Some(nudged_at) => (step.turns.saturating_sub(nudged_at) >= GRACE * period).then(|| {
            advice::Kind::Halt(looping(
                "it kept making the same calls with the same results, even after a nudge. \
                 Give the agent clearer instructions, or a tool that moves it on",
            ))
        }),
    }
}

fn on_limit(step: &Step, limit: u32) -> Option<advice::Kind> {
    match step.nudged_at.filter(|&nudged_at| nudged_at >= limit) {
        None => Some(advice::Kind::Nudge(looping("You have used up your steps. Answer now, with what you have"))),
        Some(nudged_at) => (step.turns.saturating_sub(nudged_at) >= GRACE).then(|| {
            advice::Kind::Halt(looping(format!(
                "it went on past {limit} steps, even after a nudge. Split the task, or raise `supervisor.max_steps`"
            )))
        }),
    }
}

fn looping(message: impl Into<String>) -> Fault {
    Fault::new(FaultClass::Loop, message)
}

//! What the worker keeps for the supervisor, which keeps nothing.

use std::hash::{Hash, Hasher};

use planaria_calls::{Command, Event};
use planaria_models::Entry;
use planaria_proto::{Action, Step};
use planaria_team::Team;

const WINDOW: usize = 32;
/// Applies only where the team sets neither `supervisor.max_steps` nor `budget.steps`.
const DEFAULT_MAX_TURNS: u32 = 200;

pub struct Watch(Step);

impl Watch {
    pub fn new(team: &Team) -> Self {
        let max_turns = team.max_steps.or(team.budget.steps.is_none().then_some(DEFAULT_MAX_TURNS));
        Self(Step { max_turns, ..Step::default() })
    }

    pub fn apply(&mut self, event: &Event) {
        if let Event::Recovering(recovering) = event
            && recovering.recovery.is_some_and(|recovery| recovery.action() == Action::Nudge)
        {
            self.0.nudged_at = Some(self.0.turns);
        }
    }

    /// Whether the turn is worth waiting for the supervisor: it repeats a recent one, or meets the limit.
    pub fn observe(&mut self, entry: &Entry) -> bool {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        if let Entry::Turn { turn, results } = entry {
            turn.calls.iter().for_each(|call| (&call.alias, &call.arguments).hash(&mut hasher));
            results.hash(&mut hasher);
        }
        let Step { window, turns, max_turns, .. } = &mut self.0;
        let is_repeat = window.contains(&hasher.finish());
        if window.len() == WINDOW {
            window.remove(0);
        }
        window.push(hasher.finish());
        *turns += 1;
        is_repeat || max_turns.is_some_and(|limit| *turns >= limit)
    }

    pub fn command(&self) -> Command {
        Command::Supervise(self.0.clone())
    }
}

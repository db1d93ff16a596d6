//! How one call has fared so far, and so how well each action suits it.

use planaria_healing::{Fit, actions_for};
use planaria_proto::{Action, Fault, Recovering};
use planaria_team::Team;

/// A model is worth this many retries or re-prompts before its fallback, which may be weaker. A tool is worth none.
const MODEL_PATIENCE: u32 = 2;
/// A longer wait is worse than a fallback.
const LONG_WAIT_MS: u64 = 10_000;

/// What the job first asked for.
#[derive(Clone, Copy, Debug)]
pub enum Callee<'a> {
    Model(&'a str),
    Tool(&'a str),
    /// A call that may not move to another tool.
    Pinned,
}

impl<'a> Callee<'a> {
    /// Itself, and its fallbacks in order.
    fn chain(self, team: &'a Team) -> impl Iterator<Item = &'a str> + Clone {
        let first = match self {
            Self::Model(name) | Self::Tool(name) => Some(name),
            Self::Pinned => None,
        };
        std::iter::successors(first, move |&name| match self {
            Self::Model(_) => team.models.get(name)?.fallback.as_deref(),
            _ => team.tools.get(name)?.fallback.as_deref(),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Tries {
    /// The fault that has no cure yet.
    pub fault: Option<Fault>,
    pub not_before_ms: u64,
    /// The model or tool that has taken over.
    pub fallback: Option<String>,
    pub no_cache: bool,
    /// Since the last success or fallback.
    pub retries: u32,
    reprompts: u32,
    /// Those that were left for a fault that will not pass soon. `None` is the first of the chain.
    abandoned: Vec<Option<String>>,
}

/// What, besides the tries, decides how well an action fits.
pub struct Circumstances {
    pub wait_ms: u64,
    pub time_left_ms: u64,
    pub is_last_recovery: bool,
    pub can_compact: bool,
}

impl Tries {
    pub fn succeed(&mut self) {
        (self.fault, self.not_before_ms, self.retries) = (None, 0, 0);
    }

    pub fn recover(&mut self, recovering: &Recovering) {
        let fault = self.fault.take().unwrap_or_default();
        self.not_before_ms = recovering.not_before_ms;
        match recovering.recovery.unwrap_or_default().action() {
            Action::Fallback => {
                let left = self.fallback.replace(recovering.fallback.clone());
                let may_pass = matches!(actions_for(fault.class()), [Action::Retry | Action::Refresh, ..]);
                if !may_pass || fault.is_lasting || fault.retry_after_ms >= Some(LONG_WAIT_MS) {
                    self.abandoned.push(left);
                }
                (self.retries, self.reprompts) = (0, 0);
            }
            Action::Refresh => (self.retries, self.no_cache) = (self.retries + u32::from(self.no_cache), true),
            Action::Reprompt => self.reprompts += 1,
            Action::Retry if !recovering.is_free => self.retries += 1,
            _ => {}
        }
    }

    /// The next of the chain, and whether it is still untried. At the end, an earlier one may have come back.
    pub fn next_in_chain<'a>(&self, callee: Callee<'a>, team: &'a Team) -> Option<(&'a str, bool)> {
        let chain = callee.chain(team);
        let first = chain.clone().next()?;
        let current = self.fallback.as_deref().unwrap_or(first);
        let is_usable = |name: &&str| self.abandoned.iter().all(|left| left.as_deref().unwrap_or(first) != *name);
        let later = chain.clone().skip_while(|&name| name != current).skip(1).find(is_usable);
        later
            .map(|name| (name, true))
            .or_else(|| Some((chain.take_while(|&name| name != current).find(is_usable)?, false)))
    }

    pub fn fit(&self, action: Action, fault: &Fault, callee: Callee, team: &Team, now: &Circumstances) -> Fit {
        let can_wait = !fault.is_lasting && now.wait_ms < now.time_left_ms;
        let is_patient = |tries| matches!(callee, Callee::Model(_)) && tries < MODEL_PATIENCE && !now.is_last_recovery;
        match action {
            Action::Retry => {
                Fit::of(can_wait, is_patient(self.retries) && !fault.is_down && now.wait_ms < LONG_WAIT_MS)
            }
            Action::Refresh => Fit::of(can_wait, !self.no_cache),
            Action::Reprompt => Fit::of(true, is_patient(self.reprompts)),
            Action::Fallback => {
                self.next_in_chain(callee, team).map_or(Fit::Impossible, |(_, is_new)| Fit::of(true, is_new))
            }
            Action::Compact => Fit::of(now.can_compact, true),
            Action::Nudge => Fit::Good,
            // These are the orchestrator's.
            Action::Reflect | Action::Upgrade | Action::Replan | Action::Unknown => Fit::Impossible,
        }
    }
}

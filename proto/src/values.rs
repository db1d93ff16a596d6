//! Constructors, arithmetic and user-facing names for the generated types.

use std::ops::{Add, AddAssign, Sub};
use std::sync::LazyLock;

use crate::{
    Action, Allowance, Assignment, Brief, Choice, Effect, Fault, FaultClass, Recovery, RequestKind, RunStatus,
    RunSummary, Usage, job_event,
};

impl Fault {
    pub fn new(class: FaultClass, message: impl Into<String>) -> Self {
        Self { class: class.into(), message: message.into(), ..Self::default() }
    }

    /// Marks a call that certainly had no effect.
    pub fn not_done(self) -> Self {
        Self { not_done: true, ..self }
    }
}

impl Recovery {
    pub fn new(class: FaultClass, action: Action) -> Self {
        Self { class: class.into(), action: action.into() }
    }
}

impl Effect {
    /// Whether a call may be made again when nobody knows if it happened.
    pub fn is_repeatable(self) -> bool {
        matches!(self, Self::Read | Self::Local | Self::Idempotent)
    }

    /// Whether a finished call is remembered for later attempts.
    pub fn is_recorded(self) -> bool {
        !matches!(self, Self::Read | Self::Local)
    }
}

impl RunStatus {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Running | Self::Waiting)
    }
}

impl RequestKind {
    pub fn accepts(self, choice: Choice) -> bool {
        match self {
            Self::Approval | Self::Escalation => matches!(choice, Choice::Approve | Choice::Deny),
            Self::UnknownOutcome => matches!(choice, Choice::Done | Choice::NotDone),
        }
    }
}

impl Assignment {
    pub fn brief(&self) -> &Brief {
        static EMPTY: LazyLock<Brief> = LazyLock::new(Brief::default);
        self.brief.as_ref().unwrap_or(&EMPTY)
    }
}

impl RunSummary {
    pub fn goal(&self) -> &str {
        self.started.as_ref().map_or("", |started| &started.goal)
    }

    pub fn team_name(&self) -> &str {
        self.started.as_ref().map_or("", |started| &started.team_name)
    }
}

impl Allowance {
    /// What a job with this usage and this many recoveries has spent.
    pub fn spent(usage: Usage, recoveries: usize) -> Self {
        Self {
            steps: usage.model_calls,
            recoveries: recoveries as u64,
            tokens: usage.input_tokens.saturating_add(usage.output_tokens),
            nano_usd: nano_usd(usage.cost_usd),
        }
    }

    pub fn combine(self, other: Self, each: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            steps: each(self.steps, other.steps),
            recoveries: each(self.recoveries, other.recoveries),
            tokens: each(self.tokens, other.tokens),
            nano_usd: each(self.nano_usd, other.nano_usd),
        }
    }

    /// The budget's key for what a model call needs and this lacks.
    pub fn lack(self) -> Option<&'static str> {
        let parts = [("steps", self.steps), ("tokens", self.tokens), ("cost", self.nano_usd)];
        parts.into_iter().find(|(_, left)| *left == 0).map(|(key, _)| key)
    }
}

/// Whole units add up exactly, where dollars do not.
pub fn nano_usd(usd: f64) -> u64 {
    (usd * 1e9).round() as u64
}

impl Add for Allowance {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for Allowance {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }
}

impl Usage {
    /// Adds what one of a job's events spent.
    pub fn count(&mut self, event: &job_event::Kind) {
        use job_event::Kind::*;
        match event {
            ModelReplied(replied) => *self += replied.usage.unwrap_or_default(),
            Faulted(faulted) => *self += faulted.usage.unwrap_or_default(),
            CallStarted(_) => self.tool_calls += 1,
            // Its start was counted, but it never left.
            CallDeferred(_) => self.tool_calls = self.tool_calls.saturating_sub(1),
            CallFinished(finished) => self.tool_calls += u64::from(finished.side_calls),
            _ => {}
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.model_calls += other.model_calls;
        self.tool_calls += other.tool_calls;
        // Token counts come from outside.
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cost_usd += other.cost_usd;
    }
}

macro_rules! named_in_lower_case {
    ($($name:ident $prefix:literal),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.as_str_name().trim_start_matches($prefix).to_ascii_lowercase())
            }
        }
    )*};
}

named_in_lower_case!(
    Action "ACTION_", Choice "CHOICE_", Effect "EFFECT_", FaultClass "FAULT_CLASS_",
    RequestKind "REQUEST_KIND_", RunStatus "RUN_STATUS_"
);

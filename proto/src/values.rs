//! Constructors, arithmetic and user-facing names for the generated types.

use std::ops::AddAssign;

use crate::{Action, Choice, Effect, Fault, FaultClass, Recovery, RequestKind, RunStatus, Usage};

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
            Self::Approval => matches!(choice, Choice::Approve | Choice::Deny),
            Self::UnknownOutcome => matches!(choice, Choice::Done | Choice::NotDone),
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

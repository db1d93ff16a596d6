//! The finished calls of a task: this attempt's, and the writes of those before it.

use std::collections::HashSet;
use std::sync::Arc;

use planaria_contracts::excerpt;
use planaria_proto::{Assignment, CallFinished, CallStatus, Effect, ToolCall, Write};
use sha2::{Digest, Sha256};

const ACCOUNT_BYTES: usize = 32_000;
const ACCOUNT_BYTES_PER_CALL: usize = 4_000;

pub struct Ledger {
    assignment: Arc<Assignment>,
    calls: Vec<(CallStatus, Effect, Write)>,
}

fn is_same(write: &Write, call: &ToolCall) -> bool {
    write.tool == call.tool && write.arguments == call.arguments
}

impl Ledger {
    pub fn new(assignment: Arc<Assignment>) -> Self {
        Self { assignment, calls: Vec::new() }
    }

    pub fn add(&mut self, call: &ToolCall, finished: &CallFinished) {
        let key = if call.effect().is_recorded() { self.key(call) } else { String::new() };
        let entry =
            Write { key, tool: call.tool.clone(), arguments: call.arguments.clone(), result: finished.result.clone() };
        self.calls.push((finished.status(), call.effect(), entry));
    }

    fn like(&self, call: &ToolCall) -> impl Iterator<Item = CallStatus> {
        self.calls.iter().filter(|(.., earlier)| is_same(earlier, call)).map(|(status, ..)| *status)
    }

    fn with_status(&self, wanted: CallStatus) -> impl Iterator<Item = (Effect, &Write)> {
        self.calls.iter().filter(move |(status, ..)| *status == wanted).map(|(_, effect, call)| (*effect, call))
    }

    /// A call's identity is its task, tool and arguments, and how many like it came before. It is never its position.
    /// One that failed unhealed may still have taken effect, so the next like it has the same key.
    pub fn key(&self, call: &ToolCall) -> String {
        let Assignment { nonce, run, .. } = &*self.assignment;
        let occurrence = self.like(call).filter(|&status| status != CallStatus::Unhealed).count().to_string();
        let parts = [nonce, run, &self.assignment.brief().task, &call.tool, &call.arguments, &occurrence];
        hex::encode(&Sha256::digest(parts.map(String::as_str).join("\0"))[..16])
    }

    /// The result of the earlier attempt's write that this call repeats.
    pub fn recorded_result(&self, call: &ToolCall) -> Option<&str> {
        let mut earlier = self.assignment.brief().writes.iter().filter(|write| is_same(write, call)).peekable();
        earlier.peek()?;
        let repeated = self.like(call).filter(|&status| status == CallStatus::Recorded).count();
        earlier.nth(repeated).map(|write| write.result.as_str())
    }

    pub fn reason_to_ask(&self, call: &ToolCall) -> Option<&'static str> {
        if self.assignment.brief().writes.iter().any(|write| write.tool == call.tool) {
            Some("an earlier attempt at this task already made a write with this tool")
        } else {
            (call.effect() == Effect::Destructive).then_some("the tool is destructive")
        }
    }

    pub fn writes(&self) -> Vec<Write> {
        let writes = self.with_status(CallStatus::Done).filter(|(effect, _)| effect.is_recorded());
        writes.map(|(_, write)| write.clone()).collect()
    }

    /// What the checks may rely on.
    pub fn successes(&self) -> impl Iterator<Item = &Write> {
        self.assignment.brief().writes.iter().chain(self.with_status(CallStatus::Done).map(|(_, call)| call))
    }

    /// A later success of the same call heals a fault.
    pub fn has_unhealed_fault(&self) -> bool {
        let mut unhealed = HashSet::new();
        for (status, _, call) in &self.calls {
            match status {
                CallStatus::Unhealed => unhealed.insert((&call.tool, &call.arguments)),
                CallStatus::Done if !unhealed.is_empty() => unhealed.remove(&(&call.tool, &call.arguments)),
                _ => false,
            };
        }
        !unhealed.is_empty()
    }

    /// For the critic.
    pub fn account(&self) -> String {
        let earlier = self.assignment.brief().writes.iter().map(|write| ("done in an earlier attempt", write));
        let own = self.calls.iter().filter_map(|(status, _, call)| match status {
            CallStatus::Done => Some(("done", call)),
            CallStatus::Refused | CallStatus::Unhealed => Some(("not done", call)),
            CallStatus::Recorded => None,
        });
        let lines = earlier.chain(own).map(|(verdict, Write { tool, arguments, result, .. })| {
            let [arguments, result] = [arguments, result].map(|text| excerpt(text, ACCOUNT_BYTES_PER_CALL));
            format!("{tool}({arguments}) {verdict}: {result}\n")
        });
        excerpt(lines.collect::<String>().trim_end(), ACCOUNT_BYTES).into_owned()
    }
}

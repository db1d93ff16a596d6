//! The finished calls of a task: this attempt's, and the writes of those before it.

use std::collections::{BTreeSet, HashSet};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use planaria_contracts::excerpt;
use planaria_proto::{Assignment, CallStatus, Effect, ToolCall, Write};
use sha2::{Digest, Sha256};

const ACCOUNT_BYTES: usize = 32_000;
const ACCOUNT_BYTES_PER_CALL: usize = 4_000;

pub struct Ledger {
    assignment: Arc<Assignment>,
    calls: Vec<Finished>,
    pub doubts: Vec<Write>,
}

struct Finished {
    /// As the history numbers its results.
    number: usize,
    status: CallStatus,
    effect: Effect,
    call: Write,
}

fn is_same(write: &Write, call: &ToolCall) -> bool {
    write.tool == call.tool && write.arguments == call.arguments
}

impl Ledger {
    pub fn new(assignment: Arc<Assignment>) -> Self {
        Self { assignment, calls: Vec::new(), doubts: Vec::new() }
    }

    pub fn add(&mut self, number: usize, asked: &ToolCall, status: CallStatus, result: &str, doubt: Option<Write>) {
        if status == CallStatus::Done {
            self.doubts.retain(|doubt| !is_same(doubt, asked));
        }
        self.doubts.extend(doubt);
        let call = Write { tool: asked.tool.clone(), arguments: asked.arguments.clone(), result: result.into() };
        self.calls.push(Finished { number, status, effect: asked.effect(), call });
    }

    pub fn result(&self, number: usize) -> Option<&str> {
        self.calls.iter().find(|it| it.number == number).map(|it| it.call.result.as_str())
    }

    pub fn latest(&self) -> Option<(CallStatus, &str)> {
        self.calls.last().map(|it| (it.status, it.call.result.as_str()))
    }

    fn like(&self, call: &ToolCall) -> impl Iterator<Item = CallStatus> {
        self.calls.iter().filter(|earlier| is_same(&earlier.call, call)).map(|earlier| earlier.status)
    }

    /// A call's identity is its task, tool and arguments, and how many like it came before. It is never its position.
    /// One that failed unhealed may still have taken effect, so the next like it has the same key.
    pub fn key(&self, call: &ToolCall) -> String {
        let Assignment { nonce, run, .. } = &*self.assignment;
        let occurrence = self.like(call).filter(|&status| status != CallStatus::Unhealed).count().to_string();
        let parts = [nonce, run, &self.assignment.brief().origin, &call.tool, &call.arguments, &occurrence];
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
        let brief = self.assignment.brief();
        let is_risky =
            |doubt: &Write| doubt.tool == call.tool && !(call.effect().is_repeatable() && is_same(doubt, call));
        if brief.writes.iter().any(|write| write.tool == call.tool) {
            Some("an earlier attempt at this task already made a write with this tool")
        } else if brief.doubts.iter().any(is_risky) {
            Some("an earlier attempt called this tool, and nobody knows whether that took effect")
        } else {
            (call.effect() == Effect::Destructive).then_some("the tool is destructive")
        }
    }

    pub fn writes(&self) -> Vec<Write> {
        let writes = self.calls.iter().filter(|it| it.status == CallStatus::Done && it.effect.is_recorded());
        writes.map(|it| it.call.clone()).collect()
    }

    /// What the checks may rely on.
    pub fn successes(&self) -> impl Iterator<Item = &Write> {
        let own = self.calls.iter().filter(|it| matches!(it.status, CallStatus::Done | CallStatus::LastGood));
        self.assignment.brief().writes.iter().chain(own.map(|it| &it.call))
    }

    /// Of an answer and all that the checks would see with it. Never 0.
    pub fn fingerprint(&self, answer: &str) -> u64 {
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        let calls: BTreeSet<_> = self.successes().map(|it| (&it.tool, &it.arguments, &it.result)).collect();
        // Calls that change local files count in their order, and however they ended.
        let changes = self.calls.iter().filter(|it| it.effect == Effect::Local).map(|it| &it.call.arguments);
        (answer, calls, changes.collect::<Vec<_>>()).hash(&mut hasher);
        hasher.finish().max(1)
    }

    /// A later success of the same call heals a fault.
    pub fn has_unhealed_fault(&self) -> bool {
        let mut unhealed = HashSet::new();
        for Finished { status, call, .. } in &self.calls {
            match status {
                CallStatus::Unhealed | CallStatus::LastGood => unhealed.insert((&call.tool, &call.arguments)),
                CallStatus::Done if !unhealed.is_empty() => unhealed.remove(&(&call.tool, &call.arguments)),
                _ => false,
            };
        }
        !unhealed.is_empty()
    }

    /// For the critic.
    pub fn account(&self) -> String {
        let earlier = self.assignment.brief().writes.iter().map(|write| ("done in an earlier attempt", write));
        let own = self.calls.iter().filter_map(|Finished { status, call, .. }| match status {
            CallStatus::Done => Some(("done", call)),
            CallStatus::LastGood => Some(("failed, so an old result stood in", call)),
            CallStatus::Refused | CallStatus::Unhealed => Some(("not done", call)),
            CallStatus::Recorded | CallStatus::Paged => None,
        });
        let lines = earlier.chain(own).map(|(verdict, Write { tool, arguments, result, .. })| {
            let [arguments, result] = [arguments, result].map(|text| excerpt(text, ACCOUNT_BYTES_PER_CALL));
            format!("{tool}({arguments}) {verdict}: {result}\n")
        });
        excerpt(lines.collect::<String>().trim_end(), ACCOUNT_BYTES).into_owned()
    }
}

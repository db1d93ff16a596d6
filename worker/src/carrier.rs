//! One try of a tool call: through its gate, polled to its end, held to its contract, and masked.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::SystemTime;

use planaria_calls::{Caller, ToolOutcome, ToolReply, ToolTry};
use planaria_contracts::{Conformed, agree};
use planaria_fabric::MAX_SHARED_BYTES;
use planaria_gates::{Pass, Patience};
use planaria_journal::now_ms;
use planaria_proto::{Assignment, Fault, FaultClass};
use planaria_team::{Poll, ResultCheck, Tool};
use planaria_tools::{How, Reply};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use crate::contract::{self, has_contract, json_or_text};
use crate::hands::Worker;

/// The passes that calls have waited for, by their place in the turn.
pub type Passes = RefCell<HashMap<u32, Pass>>;

struct Carrier<'a> {
    worker: &'a Worker,
    call: &'a ToolTry,
    /// The tool that is really called.
    name: &'a str,
    arguments: Map<String, Value>,
    side_calls: Cell<u32>,
}

pub async fn call(worker: &Worker, job: &Assignment, passes: &Passes, call: &ToolTry) -> ToolReply {
    let name = call.fallback.as_ref().unwrap_or(&call.tool);
    let waited_for = passes.borrow_mut().remove(&call.call);
    let Some(pass) = (if waited_for.is_some() { waited_for } else { worker.caller.tool_gate(name).try_enter().await })
    else {
        return ToolReply::Deferred;
    };
    let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
    let carrier = Carrier { worker, call, name, arguments, side_calls: Cell::new(0) };
    let (personal, mut repairs) = (&worker.caller.team.personal, Vec::new());
    let outcome = match carrier.carry(pass, &mut repairs).await {
        Ok(reply) if reply.is_conflict() => ToolOutcome::Conflict(personal.mask(reply.into_text())),
        Ok(Reply::Refused(text)) => ToolOutcome::Refused(personal.mask(text)),
        Ok(Reply::Done(text)) => {
            let text = personal.mask(text);
            remember(worker, job, call, &text).await;
            ToolOutcome::Done(text)
        }
        Err(fault) => ToolOutcome::Faulted(named(name, Fault { message: personal.mask(fault.message), ..fault })),
    };
    ToolReply::Called { outcome, repairs, side_calls: carrier.side_calls.get() }
}

pub fn named(tool: &str, fault: Fault) -> Fault {
    Fault { message: format!("tool `{tool}`: {}", fault.message), ..fault }
}

impl Carrier<'_> {
    fn tool(&self, name: &str) -> Option<&Tool> {
        self.worker.caller.team.tools.get(name)
    }

    async fn send(&self, name: &str, pass: Pass, key: Option<&str>) -> Result<Reply, Fault> {
        let how = How { key, no_cache: self.call.no_cache };
        Caller::leave(pass, self.worker.toolbox.call(name, &self.arguments, how).await)
    }

    /// A read that the contract makes.
    async fn side_call(&self, name: &str) -> Result<Reply, Fault> {
        let pass =
            self.worker.caller.tool_gate(name).enter(Patience { can_skip: false, deadline_ms: u64::MAX }).await?;
        self.side_calls.set(self.side_calls.get() + 1);
        self.send(name, pass, None).await
    }

    async fn carry(&self, pass: Pass, repairs: &mut Vec<String>) -> Result<Reply, Fault> {
        let mut reply = self.send(self.name, pass, self.call.key.as_deref()).await?;
        // An MCP tool has no entry of its own. A fallback without terms of its own is held to the first tool's.
        let (Some(own), Some(first)) = (self.tool(self.name), self.tool(&self.call.tool)) else { return Ok(reply) };
        let terms = if has_contract(own) { own } else { first };
        if let Some(poll) = own.poll.as_ref().or(first.poll.as_ref()) {
            reply = Box::pin(self.poll(poll, terms, reply)).await?;
        }
        let text = match reply {
            Reply::Done(text) if has_contract(terms) => text,
            reply => return Ok(reply),
        };
        let held = Box::pin(self.hold(terms, &text)).await.map_err(|fault| self.masked(fault, &text))?;
        let personal = &self.worker.caller.team.personal;
        repairs.extend(held.repairs.into_iter().map(|repair| personal.mask_quotes(repair, &text)));
        Ok(Reply::Done(if repairs.is_empty() { text } else { held.value.to_string() }))
    }

    /// The call went out, whatever became of a second source's.
    fn masked(&self, fault: Fault, result: &str) -> Fault {
        let message = self.worker.caller.team.personal.mask_quotes(fault.message, result);
        Fault { message, not_done: false, ..fault }
    }

    async fn poll(&self, poll: &Poll, terms: &Tool, mut reply: Reply) -> Result<Reply, Fault> {
        let (end, arguments) = (Instant::now() + poll.limit, Value::Object(self.arguments.clone()));
        while let Reply::Done(text) = &reply {
            // Work that is under way need not fit `returns` yet.
            let result = contract::conform(terms, text).map_or_else(|_| json_or_text(text), |held| held.value);
            if poll.until.holds(&[("result", &result), ("args", &arguments)]) == Ok(true) {
                break;
            }
            if Instant::now() >= end {
                let message = format!("`{}` did not hold within {:?}", poll.until.source(), poll.limit);
                return Err(Fault { is_lasting: true, ..Fault::new(FaultClass::Timeout, message) });
            }
            tokio::time::sleep_until(end.min(Instant::now() + poll.every)).await;
            reply = self.side_call(self.name).await?;
        }
        Ok(reply)
    }

    async fn hold(&self, terms: &Tool, text: &str) -> Result<Conformed, Fault> {
        let held = contract::conform(terms, text)?;
        contract::check(terms, &held.value, &Value::Object(self.arguments.clone()), SystemTime::now())?;
        for check in &terms.checks {
            let ResultCheck::AgreesWith { tool, fields } = check else { continue };
            // Where the second source is also the fallback, it would only vouch for itself.
            if tool == self.name {
                let message = "it is also the second source, so nothing can confirm its result";
                return Err(Fault { is_lasting: true, ..Fault::new(FaultClass::Contradictory, message) });
            }
            self.compare(&held.value, tool, fields).await.map_err(|fault| named(tool, fault))?;
        }
        Ok(held)
    }

    async fn compare(&self, ours: &Value, name: &str, fields: &[String]) -> Result<(), Fault> {
        let disagreement = |reason: String| Fault::new(FaultClass::Contradictory, format!("it disagrees: {reason}"));
        let text = match self.side_call(name).await? {
            Reply::Done(text) => text,
            Reply::Refused(refusal) => return Err(disagreement(refusal)),
        };
        let source = &self.worker.caller.team.tools[name];
        let compared = contract::conform(source, &text).and_then(|theirs| {
            contract::check(source, &theirs.value, &Value::Object(self.arguments.clone()), SystemTime::now())?;
            fields.iter().try_for_each(|field| agree(ours, &theirs.value, field)).map_err(disagreement)
        });
        compared.map_err(|fault| self.masked(fault, &text))
    }
}

/// By the team file's hash, as another version may mean another source by the same name.
fn memory_key(job: &Assignment, tool: &str, arguments: &str) -> String {
    format!("last-good:{}", hex::encode(Sha256::digest([&job.team, tool, arguments].join("\0"))))
}

async fn remember(worker: &Worker, job: &Assignment, call: &ToolTry, result: &str) {
    if worker.caller.team.tools.get(&call.tool).is_some_and(|tool| tool.last_good.is_some()) {
        // A result that is too large still pushes the older one out.
        let value = Some(format!("{} {result}", now_ms())).filter(|value| value.len() <= MAX_SHARED_BYTES);
        let _ = worker
            .fabric
            .swap(&memory_key(job, &call.tool, &call.arguments), None, value.unwrap_or_default().into())
            .await;
    }
}

pub async fn recall(worker: &Worker, job: &Assignment, tool: &str, arguments: &str) -> Option<String> {
    let oldest = worker.caller.team.tools.get(tool)?.last_good?;
    let (_, value) = worker.fabric.shared(&memory_key(job, tool, arguments)).await.ok()??;
    let (at_ms, result) = str::from_utf8(&value).ok()?.split_once(' ')?;
    (u128::from(now_ms().saturating_sub(at_ms.parse().ok()?)) <= oldest.as_millis()).then(|| result.to_owned())
}

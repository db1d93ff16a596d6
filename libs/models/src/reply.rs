//! Reads a streamed reply, and makes a turn of it only if it ended normally.

use std::collections::BTreeMap;

use futures::StreamExt;
use planaria_proto::{Fault, FaultClass, ToolCall, Turn};
use rig_core::ProviderError;
use rig_core::completion::{CompletionResponse, FinishReason};
use rig_core::message::{AssistantContent, CallId};
use rig_core::streaming::{CompletionStream, Item, StreamEvent};

use crate::faults::Callee;
use crate::native;
use crate::tokens::Tokens;
use crate::transport::{Breakdown, REPLY_LIMIT};

pub struct Reply {
    response: CompletionResponse,
    /// Each call's arguments as the model wrote them. rig's parsed form rounds long numbers and closes cut-off JSON.
    arguments: BTreeMap<CallId, String>,
}

pub async fn receive(mut stream: CompletionStream) -> Result<Reply, ProviderError> {
    let (mut open, mut arguments) = (BTreeMap::<usize, String>::new(), BTreeMap::new());
    let mut size = 0;
    while let Some(item) = stream.next().await {
        match item? {
            Item::Event(StreamEvent::Text { text, .. } | StreamEvent::Reasoning { text, .. }) => size += text.len(),
            Item::Event(StreamEvent::Arguments { part, json }) => {
                size += json.len();
                open.entry(part.index()).or_default().push_str(&json);
            }
            Item::Event(StreamEvent::End { part, content: AssistantContent::ToolCall(call) }) => {
                let written = call.function.invalid_arguments.or(open.remove(&part.index()));
                arguments.insert(call.id, written.unwrap_or_default());
            }
            _ => {}
        }
        if size > REPLY_LIMIT {
            return Err(Breakdown::TooLarge.into());
        }
    }
    Ok(Reply { response: stream.finish().await?, arguments })
}

impl Reply {
    /// rig's counts already take in cached input and reasoning, for every provider.
    pub fn tokens(&self) -> Tokens {
        Tokens::from(&self.response.usage)
    }

    pub fn into_turn(mut self, refused: bool, callee: &Callee) -> Result<Turn, Fault> {
        self.check_ending(refused, callee)?;
        let calls = self.response.tool_calls().map(|call| ToolCall {
            id: call.id.to_string(),
            alias: call.function.name.to_string(),
            arguments: self.arguments.remove(&call.id).unwrap_or_default(),
            ..ToolCall::default()
        });
        let text = without_thinking(self.response.text());
        Ok(Turn { calls: calls.collect(), text, native: native::save(&self.response) })
    }

    fn check_ending(&self, refused: bool, callee: &Callee) -> Result<(), Fault> {
        use FaultClass::{BadCall, Malformed, Refusal};
        let response = &self.response;
        let fault = |class, what: &str, detail: &str| Err(callee.fault(class, what, detail));
        let error = response.error.as_deref();
        match response.finish_reason() {
            _ if refused => fault(Refusal, "it refused", &response.text()),
            Some(FinishReason::ContentFilter) => fault(Refusal, FILTERED, error.unwrap_or_default()),
            Some(FinishReason::Length) => Err(Fault::new(
                Malformed,
                "the reply was cut off at the token limit. Raise `max_tokens`, or ask for a shorter answer.",
            )),
            Some(FinishReason::Other(reason)) => match reason.as_str() {
                "RECITATION" | "refusal" | "sensitive" => fault(Refusal, FILTERED, &reason),
                "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => fault(BadCall, BROKEN_CALL, &reason),
                _ => fault(Malformed, ENDED_BADLY, &reason),
            },
            _ if error.is_some() => fault(Malformed, ENDED_BADLY, error.unwrap_or_default()),
            // rig drops a call without a name, and the text beside it must not pass for the answer.
            Some(FinishReason::ToolCalls) if response.tool_calls().next().is_none() => {
                fault(Malformed, "the reply announced a tool call but held none", "")
            }
            _ => Ok(()),
        }
    }
}

/// A server with no reasoning parser, such as vLLM by default, leaves the reasoning at the start of the text.
fn without_thinking(text: String) -> String {
    match text.trim_start().strip_prefix("<think>") {
        Some(rest) => rest.split_once("</think>").map_or("", |(_, answer)| answer.trim_start()).to_owned(),
        None => text,
    }
}

const FILTERED: &str = "the provider withheld the reply";
const BROKEN_CALL: &str = "the provider could not read the tool call";
const ENDED_BADLY: &str = "the reply did not end normally";

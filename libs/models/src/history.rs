//! Renders a prompt as messages that the strictest provider accepts.

use std::collections::HashSet;

use planaria_proto::Turn;
use rig_core::completion::ToolDefinition;
use rig_core::message::{
    AssistantContent, AssistantMessage, Message, ToolCall, ToolFunction, ToolName, ToolResultContent, UserContent,
};

use crate::native::{self, Author};
use crate::schema::ParameterRules;
use crate::{Entry, Prompt, ToolSpec};

/// OpenAI's limits, which are the tightest.
const LONGEST_ID: usize = 40;
const LONGEST_NAME: usize = 64;

pub fn tools(specs: &[ToolSpec], rules: ParameterRules) -> Vec<ToolDefinition> {
    let define =
        |tool: &ToolSpec| ToolDefinition::new(legal_name(&tool.name), &tool.description, rules.apply(&tool.parameters));
    specs.iter().map(define).collect()
}

pub fn messages(prompt: &Prompt, reader: &Author) -> Vec<Message> {
    let opening = &prompt.opening;
    let mut messages = Vec::with_capacity(2 + 2 * prompt.history.len());
    if !is_blank(&opening.system) {
        messages.push(Message::system(&opening.system));
    }
    messages.push(Message::user(if is_blank(&opening.user) { "Begin." } else { &opening.user }));
    let mut ids = CallIds::default();
    for entry in &prompt.history {
        match &**entry {
            Entry::Note(note) if is_blank(note) => {}
            Entry::Note(note) => add_note(&mut messages, note),
            Entry::Turn { turn, .. } if turn.calls.is_empty() && is_blank(&turn.text) => {}
            Entry::Turn { turn, results } => {
                let said = native::load(turn, reader).map_or_else(|| rebuilt(turn, &mut ids), with_legal_names);
                let answers = answers(&said, results);
                hand_over(&mut messages);
                messages.push(Message::Assistant(said));
                messages.extend(answers);
            }
        }
    }
    hand_over(&mut messages);
    messages
}

/// Many chat templates refuse two user messages in a row.
fn add_note(messages: &mut Vec<Message>, note: &str) {
    if let Some(Message::User { content }) = messages.last_mut()
        && let [UserContent::Text(said)] = content.as_mut_slice()
    {
        said.text.extend(["\n\n", note]);
    } else {
        messages.push(Message::user(note));
    }
}

/// A model's turn must follow the user's. Anthropic takes a last turn of the model as a prefill, or refuses it.
fn hand_over(messages: &mut Vec<Message>) {
    if matches!(messages.last(), Some(Message::Assistant(_))) {
        messages.push(Message::user("Continue."));
    }
}

fn rebuilt<'a>(turn: &'a Turn, ids: &mut CallIds<'a>) -> AssistantMessage {
    let text = (!is_blank(&turn.text)).then(|| AssistantContent::text(&turn.text));
    let calls = turn.calls.iter().map(|call| {
        // Unreadable arguments are quoted in the call's result instead.
        let arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
        let function = ToolFunction { name: legal_name(&call.alias), arguments, invalid_arguments: None };
        AssistantContent::ToolCall(ToolCall::from_wire(ids.claim(&call.id), function))
    });
    AssistantMessage::new(text.into_iter().chain(calls).collect())
}

/// A native turn keeps its ids, which its model chose. rig renames those that repeat, and keeps their signatures.
fn with_legal_names(mut message: AssistantMessage) -> AssistantMessage {
    for block in &mut message.content {
        if let AssistantContent::ToolCall(call) = block {
            call.function.name = legal_name(&call.function.name);
        }
    }
    message
}

fn answers(said: &AssistantMessage, results: &[String]) -> Option<Message> {
    let results = results.iter().map(String::as_str).chain(std::iter::repeat("No result was recorded for this call."));
    let answer =
        |(call, text): (&ToolCall, &str)| UserContent::ToolResult(call.result(vec![ToolResultContent::text(text)]));
    let content: Vec<_> = said.tool_calls().zip(results).map(answer).collect();
    (!content.is_empty()).then_some(Message::User { content })
}

#[derive(Default)]
struct CallIds<'a> {
    taken: HashSet<&'a str>,
    made: usize,
}

impl<'a> CallIds<'a> {
    /// An id depends only on the calls before it, so a growing history keeps the prefix that providers cache.
    fn claim(&mut self, id: &'a str) -> String {
        if (1..=LONGEST_ID).contains(&id.len()) && id.chars().all(is_legal) && self.taken.insert(id) {
            return id.to_owned();
        }
        self.made += 1;
        // Mistral takes only nine letters and digits.
        format!("call{:05}", self.made)
    }
}

fn legal_name(name: &str) -> ToolName {
    let legal: String = name.chars().take(LONGEST_NAME).map(|c| if is_legal(c) { c } else { '_' }).collect();
    ToolName::new(legal).unwrap_or_else(|_| legal_name("unnamed"))
}

fn is_legal(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

fn is_blank(text: &str) -> bool {
    text.trim_start().is_empty()
}

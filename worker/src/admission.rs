//! Matches a model's calls to the tools that it was offered, before the turn is stored.

use planaria_calls::PAGING_TOOL;
use planaria_contracts::{excerpt, parse_json_reply};
use planaria_proto::{Effect, Fault, FaultClass, ToolCall, Turn};
use planaria_tools::Offer;
use serde_json::Value;

use crate::paging;

const QUOTED_NAME_BYTES: usize = 200;

/// A call that cannot be made keeps its place, with a `problem` that goes back to the model.
pub fn admit(mut turn: Turn, offers: &[Offer]) -> Result<Turn, Fault> {
    if turn.calls.is_empty() && is_call_in_text(&turn.text, offers) {
        let message = "You wrote a tool call as text, so it was not made. Call the tool itself, or give your answer";
        return Err(Fault::new(FaultClass::BadCall, message));
    }
    for call in &mut turn.calls {
        call.set_effect(Effect::Read);
        if let Err(problem) = resolve(call, offers) {
            call.problem = problem;
        }
    }
    Ok(turn)
}

fn resolve(call: &mut ToolCall, offers: &[Offer]) -> Result<(), String> {
    if call.alias == PAGING_TOOL && offers.iter().all(|offer| offer.alias != PAGING_TOOL) {
        call.tool = paging::NAME.into();
        return Ok(());
    }
    let offer = offers.iter().find(|offer| offer.alias == call.alias).ok_or_else(|| {
        let names: Vec<&str> = offers.iter().map(|offer| offer.alias.as_str()).collect();
        format!("There is no tool `{}`. The tools are: [{}]", excerpt(&call.alias, QUOTED_NAME_BYTES), names.join(", "))
    })?;
    call.tool.clone_from(&offer.name);
    if call.problem.is_empty() {
        let arguments = serde_json::from_str(&call.arguments).map_err(|error| error.to_string())?;
        let mut arguments = Value::Object(offer.admit(arguments)?);
        // So that equal calls are equal text.
        arguments.sort_all_objects();
        call.arguments = arguments.to_string();
        call.set_effect(offer.effect);
    }
    Ok(())
}

fn is_call_in_text(text: &str, offers: &[Offer]) -> bool {
    let is_offered = |name: &Value| offers.iter().any(|offer| *name == offer.alias);
    let is_call = |value: Value| {
        is_offered(&value["name"]) && ["arguments", "parameters"].iter().any(|key| value.get(key).is_some())
    };
    !offers.is_empty() && text.contains("\"name\"") && parse_json_reply(text).is_ok_and(is_call)
}

//! Lets a model read the parts of a result that its history leaves out. The journal answers, so no tool is called.

use planaria_calls::PAGING_TOOL;
use planaria_models::ToolSpec;
use serde_json::{Value, json};

use crate::ledger::Ledger;

/// What stands for this tool in the journal. No team's tool can have this name.
pub const NAME: &str = "(paging)";
const PAGE_BYTES: usize = 16_000;

pub fn spec() -> ToolSpec {
    let number = |description| json!({"type": "integer", "description": description});
    let properties = json!({
        "result": number("The number of the result."),
        "offset": number("The byte to start at; 0 at first."),
        "find": {"type": "string", "description": "Start where this text next occurs."},
    });
    ToolSpec {
        name: PAGING_TOOL.into(),
        description: "Read a page of an earlier tool result that was shown only in part.".into(),
        parameters: json!({"type": "object", "properties": properties, "required": ["result"]}),
    }
}

pub fn page(arguments: &str, ledger: &Ledger) -> Result<String, String> {
    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let number = |key| arguments[key].as_u64().or_else(|| arguments[key].as_str()?.parse().ok()).map(|it| it as usize);
    let text = number("result").and_then(|result| ledger.result(result)).ok_or("There is no result of that number.")?;
    let mut start = text.floor_char_boundary(number("offset").unwrap_or(0));
    if let Some(wanted) = arguments["find"].as_str() {
        start += text[start..].find(wanted).ok_or("That text does not occur from there on.")?;
    }
    let end = text.floor_char_boundary(start + PAGE_BYTES);
    let next = if end < text.len() { format!("The next page is at offset {end}") } else { "This is the end".into() };
    Ok(format!("{}\n[Bytes {start} to {end} of {}. {next}.]", &text[start..end], text.len()))
}

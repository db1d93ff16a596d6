//! An MCP result as text.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

use crate::Reply;

pub(super) fn reply(result: CallToolResult) -> Reply {
    let mut parts: Vec<_> = result.content.into_iter().map(text_of).filter(|text| !text.trim().is_empty()).collect();
    if let Some(structured) = result.structured_content.filter(|value| !value.is_null() && !is_among(value, &parts)) {
        parts.push(structured.to_string());
    }
    let text_or = |note: &str| if parts.is_empty() { note.to_owned() } else { parts.join("\n") };
    match result.is_error {
        Some(true) => Reply::Refused(format!("Error: {}", text_or("the tool gave no reason"))),
        _ => Reply::Done(text_or("Done, with no output.")),
    }
}

/// Servers are told to repeat `structuredContent` as text, and Python's wraps a plain value in `{"result": ...}`.
fn is_among(structured: &Value, parts: &[String]) -> bool {
    let wrapped = structured.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("result"));
    parts.iter().any(|part| {
        wrapped.is_some_and(|inner| inner == part)
            || serde_json::from_str::<Value>(part).is_ok_and(|value| value == *structured || Some(&value) == wrapped)
    })
}

fn text_of(block: ContentBlock) -> String {
    const UNKNOWN: &str = "[content of an unknown kind, not shown]";
    let note = |what: &str, base64: &str| format!("[{what} of about {} bytes, not shown]", base64.len() / 4 * 3);
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => note(&image.mime_type, &image.data),
        ContentBlock::Audio(audio) => note(&audio.mime_type, &audio.data),
        ContentBlock::ResourceLink(link) => format!("[link to {}: {}]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            ResourceContents::BlobResourceContents { uri, blob, .. } => note(&uri, &blob),
            _ => UNKNOWN.to_owned(),
        },
        _ => UNKNOWN.to_owned(),
    }
}

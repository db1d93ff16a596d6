//! What is wrong with a team file, and the report that says so.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::wording::harmless;

/// More faults than anyone fixes in one sitting.
pub(crate) const MAX_MISTAKES: usize = 50;

/// Every fault found in a team file. It displays as the whole report, without colour.
#[derive(thiserror::Error)]
#[error("{report}")]
pub struct TeamError {
    report: String,
}

pub(crate) struct Mistake {
    /// A stable name for this kind of mistake.
    pub code: &'static str,
    /// Byte offsets in the file.
    pub span: Range<usize>,
    pub message: String,
    /// A few words under the offending text.
    pub label: &'static str,
    pub help: String,
}

impl Mistake {
    pub fn new(code: &'static str, span: &Range<usize>, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { code, span: span.clone(), message: message.into(), label: "", help: help.into() }
    }

    pub fn labelled(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    fn render(&self, path: &str, source: &str) -> String {
        let start = source.floor_char_boundary(self.span.start.min(source.trim_end().len()));
        let line_start = source[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = source[start..].find('\n').map_or(source.len(), |at| start + at);
        let end = source.floor_char_boundary(self.span.end.clamp(start, line_end));
        let [before, offending, after] =
            [line_start..start, start..end, end..line_end].map(|part| cleaned(&source[part]));
        let underlined = before.len()..before.len() + offending.len();
        let label = Some(self.label).filter(|label| !label.is_empty());
        let snippet = Snippet::source(before + &offending + &after)
            .path(path)
            .line_start(line_of(source, start))
            .annotation(AnnotationKind::Primary.span(underlined).label(label));
        let report = [
            Level::ERROR.primary_title(cleaned(&self.message)).id(self.code).element(snippet),
            Group::with_title(Level::HELP.secondary_title(cleaned(&self.help))),
        ];
        Renderer::plain().render(&report)
    }
}

impl TeamError {
    pub(crate) fn new(path: &Path, source: &str, mut mistakes: Vec<Mistake>) -> Self {
        let path = cleaned(&path.to_string_lossy());
        mistakes.sort_by_key(|mistake| mistake.span.start);
        let mut reports: Vec<_> =
            mistakes.iter().take(MAX_MISTAKES).map(|mistake| mistake.render(&path, source)).collect();
        if mistakes.len() > MAX_MISTAKES {
            reports.push(format!("note: there are more faults than these {MAX_MISTAKES}"));
        }
        Self { report: reports.join("\n\n") }
    }

    /// For a file that has no line to show.
    pub(crate) fn of_file(code: &str, path: &Path, problem: &str, help: &str) -> Self {
        let path = cleaned(&path.to_string_lossy());
        Self { report: format!("error[{code}]: the team file `{path}` {problem}\nhelp: {help}") }
    }
}

impl fmt::Debug for TeamError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.report)
    }
}

/// Counted from 1.
pub(crate) fn line_of(source: &str, offset: usize) -> usize {
    1 + source.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

fn cleaned(text: &str) -> String {
    text.chars().map(harmless).collect()
}

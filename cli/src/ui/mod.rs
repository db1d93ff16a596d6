//! Everything that is drawn or printed. Results go to stdout, and progress to stderr.

mod live;
mod report;
mod story;
mod text;
mod tree;

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};

pub use report::{json, report_many, report_one, row, whole_story};
pub use story::{Detail, Story};
pub use text::{command, count, line, shell_word};

/// A reader that has had enough, such as `head`, is no fault.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to stdout"),
    }
}

pub fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

//! From a path or a text to a team.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::error::Mistake;
use crate::{Team, TeamError, read};

const MAX_FILE_BYTES: usize = 4 << 20;

impl Team {
    /// The team keeps an absolute path, so that it can be resumed from any folder. Errors show `path` as given.
    pub fn load(path: &Path) -> Result<Self, TeamError> {
        let unreadable = |error| unreadable(path, &error);
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        check_size(path, bytes.len())?;
        let source = String::from_utf8(bytes).map_err(|error| {
            let at = error.utf8_error().valid_up_to();
            let mistake = Mistake::new("bad_encoding", &(at..at), "this is not UTF-8 text", "save the file as UTF-8");
            TeamError::new(path, &String::from_utf8_lossy(error.as_bytes()), vec![mistake])
        })?;
        let team = Self::parse(path, &source)?;
        Ok(Self { path: std::path::absolute(path).map_err(unreadable)?, ..team })
    }

    /// Reads neither files nor the environment, so every process gets the same team from the same text.
    pub fn parse(path: &Path, source: &str) -> Result<Self, TeamError> {
        check_size(path, source.len())?;
        let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        read::team(path, &source).map_err(|mistakes| TeamError::new(path, &source, mistakes))
    }
}

fn check_size(path: &Path, bytes: usize) -> Result<(), TeamError> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let problem = format!("is larger than {} MiB", MAX_FILE_BYTES >> 20);
    Err(TeamError::of_file("too_large", path, &problem, "keep data in other files, and let a tool read them"))
}

fn unreadable(path: &Path, error: &io::Error) -> TeamError {
    let (problem, help) = match error.kind() {
        io::ErrorKind::NotFound => ("does not exist".into(), "check the path, or start a file with `planaria init`"),
        io::ErrorKind::IsADirectory => ("is a folder".into(), "give the path of a YAML or JSON file"),
        _ => (format!("cannot be read: {error}"), "check the path and the file's permissions"),
    };
    TeamError::of_file("unreadable_file", path, &problem, help)
}

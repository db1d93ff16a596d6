use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use planaria_service::BadInput;

use crate::ui;

const FILES: [(&str, &str); 3] = [
    ("team.yaml", include_str!("../../../examples/stockroom/team.yaml")),
    ("stock.sh", include_str!("../../../examples/stockroom/stock.sh")),
    ("stock.csv", include_str!("../../../examples/stockroom/stock.csv")),
];

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the team and its tool
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result<ExitCode> {
    let files = FILES.map(|(name, text)| (folder.join(name), text));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.exists()) {
        return Err(BadInput(format!("{} exists already. Name another folder", path.display())).into());
    }
    for (path, text) in &files {
        let written = fs::create_dir_all(&folder).and_then(|()| File::create_new(path)?.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        ui::note(format_args!("Wrote {}", path.display()));
    }
    let team = ui::shell_word(&files[0].0);
    ui::note(format_args!("Try it: planaria run {team} \"What is the stock of A-1, B-2 and C-3?\""));
    Ok(ExitCode::SUCCESS)
}

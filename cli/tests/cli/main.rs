//! What the command does before anything runs.

use std::fs;
use std::path::Path;
use std::process::Command;

fn planaria(folder: &Path, args: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_planaria"));
    let output = command.args(args).current_dir(folder).env_remove("ANTHROPIC_API_KEY").output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[track_caller]
fn assert_refused(folder: &Path, args: &[&str], words: &[&str]) {
    let (code, stderr) = planaria(folder, args);
    assert!(code == Some(2) && words.iter().all(|word| stderr.contains(word)), "{code:?}: {stderr}");
}

fn initialised() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(planaria(folder.path(), &["init"]).0, Some(0));
    folder
}

fn edit_team(folder: &Path, old: &str, new: &str) {
    let file = folder.join("team.yaml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace(old, new)).unwrap();
}

#[test]
fn init_writes_a_valid_team_and_overwrites_nothing() {
    let folder = initialised();
    assert_eq!(planaria(folder.path(), &["check", "team.yaml"]).0, Some(0));

    fs::write(folder.path().join("team.yaml"), "mine").unwrap();
    assert_refused(folder.path(), &["init"], &["team.yaml exists"]);
    assert_eq!(fs::read_to_string(folder.path().join("team.yaml")).unwrap(), "mine");
}

#[test]
fn a_wrong_team_file_is_refused_with_its_place_and_a_suggestion() {
    let folder = initialised();
    edit_team(folder.path(), "tools: [get_stock]", "tools: [get_stok]");
    for args in [&["check", "team.yaml"][..], &["run", "team.yaml", "Go."], &["serve", "team.yaml"]] {
        assert_refused(folder.path(), args, &["team.yaml:21:", "get_stok", "did you mean `get_stock`"]);
    }
    assert!(!folder.path().join(".planaria").exists());
}

#[test]
fn the_hosted_line_of_the_example_is_valid_and_its_missing_key_is_named() {
    let folder = initialised();
    edit_team(folder.path(), "  main: { provider: local }\n", "");
    edit_team(folder.path(), "#   main:", "main:");
    assert_eq!(planaria(folder.path(), &["check", "team.yaml"]).0, Some(0));
    assert_refused(folder.path(), &["run", "team.yaml", "Go."], &["ANTHROPIC_API_KEY"]);
}

#[test]
fn a_batch_with_no_runs_is_refused() {
    let folder = initialised();
    fs::write(folder.path().join("batch.jsonl"), "\u{feff}\r\n\n").unwrap();
    assert_refused(folder.path(), &["run", "team.yaml", "--batch", "batch.jsonl"], &["no runs in it"]);
    assert_refused(folder.path(), &["run", "team.yaml", "--batch", "none.jsonl"], &["cannot read none.jsonl"]);
    assert!(!folder.path().join(".planaria").exists());
}

#[test]
fn bad_ids_goals_and_runs_are_refused() {
    let folder = initialised();
    assert_refused(folder.path(), &["run", "team.yaml", "Go.", "--id", "../x"], &["letters, digits"]);
    assert_refused(folder.path(), &["run", "team.yaml", " "], &["empty"]);
    assert_refused(folder.path(), &["show", "r1"], &["no runs are stored"]);
    assert!(!folder.path().join(".planaria").exists());
}

#[test]
fn the_team_files_in_the_manual_are_valid() {
    let (root, folder) = (Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap(), tempfile::tempdir().unwrap());
    let pages =
        fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path()).chain([root.join("README.md")]);
    let manual: String = pages.map(|page| fs::read_to_string(page).unwrap()).collect();
    let blocks = manual.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let teams: Vec<&str> = blocks.filter(|block| block.starts_with("name:")).collect();

    assert!(!teams.is_empty());
    for team in teams {
        fs::write(folder.path().join("team.yaml"), team).unwrap();
        let (code, stderr) = planaria(folder.path(), &["check", "team.yaml"]);
        assert_eq!(code, Some(0), "{stderr}");
    }
}

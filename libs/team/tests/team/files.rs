use std::fs;
use std::path::Path;

use planaria_team::{Planning, Team};
use proptest::prelude::*;

use crate::{REFUNDS, refunds_with, report, team};

fn meaning(source: &str) -> String {
    let mut team = team(source);
    team.source.clear();
    format!("{team:?}")
}

#[test]
fn how_a_file_was_saved_does_not_matter() {
    for variant in [
        format!("\u{feff}{REFUNDS}"),
        REFUNDS.replace('\n', "\r\n"),
        format!("\n\n---\n{}\n\n---\n", REFUNDS.replace("\n\n", "\n  \n\n")),
        REFUNDS.trim_end().to_owned(),
        REFUNDS.replace("anthropic", "Anthropic").replace("GET", "get").replace("effect: read", "effect: READ"),
        REFUNDS.replace("15m", "15M").replace("on_failure: fail", "on_failure: Fail").replace("false", "False"),
    ] {
        assert_eq!(meaning(&variant), meaning(REFUNDS));
    }
}

#[test]
fn json_is_read_as_yaml_is() {
    let yaml = "name: a\nmodels: {m: {provider: local}}\nagents: {b: {model: m, instructions: é/😀}}";
    let json = r#"{"name":"a","models":{"m":{"provider":"local"}},"tools":{},"plan":null,
        "agents":{"b":{"model":"m","instructions":"\u00e9\/\ud83d\ude00","tools":[]}}}"#;
    assert!(matches!(team(yaml).planning, Planning::Single));
    assert_eq!(meaning(json), meaning(yaml));
    assert_eq!(meaning(&json.replace('{', "{\n\t").replace(':', ":\t")), meaning(yaml));
}

#[test]
fn anchors_and_merges_share_settings() {
    let source = refunds_with("  clerk:", "  clerk: &clerk").replace("model: tiny\n", "<<: *clerk\n    model: tiny\n");
    let writer = &team(&source).agents["writer"];
    assert_eq!((writer.model.as_str(), writer.checks.len()), ("tiny", 5));
}

#[test]
fn a_loaded_team_knows_its_absolute_path_and_errors_show_the_typed_one() {
    let team = Team::load(Path::new("tests/team/refunds.yaml")).unwrap();
    assert!(team.path.is_absolute() && team.folder().ends_with("tests/team"));
    let report = Team::load(Path::new("./Cargo.toml")).unwrap_err().to_string();
    assert!(report.contains("--> ./Cargo.toml:"), "{report}");
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    fs::write(path("latin1"), b"name: a\n# caf\xe9").unwrap();
    fs::write(path("utf16"), b"\xff\xfen\0a\0").unwrap();
    fs::write(path("huge"), "é".repeat(3 << 20)).unwrap();
    fs::write(path("blank"), "\n# later\n").unwrap();
    fs::write(path("empty"), "").unwrap();
    for (name, reason) in [
        ("missing", "does not exist"),
        ("", "is a folder"),
        ("latin1", "latin1:2:6"),
        ("utf16", "save the file as UTF-8"),
        ("huge", "larger than 4 MiB"),
        ("blank", "is empty"),
        ("empty", "is empty"),
    ] {
        let report = Team::load(&path(name)).unwrap_err().to_string();
        assert!(report.contains(reason), "{report}");
    }
}

#[test]
fn nesting_and_aliases_are_bounded() {
    let levels = |width: usize, count: usize| {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(width));
        format!("a0: &a0 x\n{}", (1..count).map(level).collect::<String>())
    };
    for (source, reason) in [
        (format!("name: {}{}", "[".repeat(100), "]".repeat(100)), "more than 64 deep"),
        ("[".repeat(100_000), "more than 64 deep"),
        ("- ".repeat(100_000), "more than 64 deep"),
        (levels(1, 100), "more than 64 deep"),
        (levels(10, 30), "aliases repeat more than 4 MiB"),
        ("name: &a [*a]".into(), "inside the value that it names"),
    ] {
        let report = report(&source);
        assert!(report.contains(reason) && report.len() < 2000, "{report}");
    }
}

#[test]
fn the_largest_plan_fits_in_a_file() {
    let tasks: String =
        (1..10_000).map(|n| format!("\n- {{id: {n}, agent: clerk, goal: Go, needs: [{}]}}", n - 1)).collect();
    let plan = format!("plan:\n- {{id: 0, agent: clerk, goal: Go}}{tasks}");
    let planning = team(&refunds_with("planner: { model: cheap, share_goal: false }", &plan)).planning;
    assert!(matches!(planning, Planning::Fixed(tasks) if tasks.len() == 10_000));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_place(
        at in 0..REFUNDS.len(),
        removed in 0..12_usize,
        inserted in r#"(: |- |\$\{|<<|&a |\*a|null|[\n\t\x00\x1b\u{85}\u{202e}\u{301}{}\[\]"'#!|?,.é😀 0])*"#,
    ) {
        let inserted: String = inserted.chars().take(at % 6).collect();
        let source = format!("{}{inserted}{}", &REFUNDS[..at], &REFUNDS[(at + removed).min(REFUNDS.len())..]);
        if let Err(error) = Team::parse(Path::new("team.yaml"), &source) {
            let report = error.to_string();
            prop_assert!(report.contains("--> team.yaml:") && report.contains("\nhelp: "), "{}", report);
            prop_assert!(!report.contains(|c: char| c.is_control() && c != '\n'), "{:?}", report);
        }
    }
}

use crate::{refunds_with, report};

#[test]
fn a_report_gives_the_place_the_words_and_the_next_step() {
    let expected = "\
error[unknown_tool]: agent `clerk` lists the tool `get_odrer`, which this team does not define
  --> team.yaml:43:13
   |
43 |     tools: [get_odrer, refund, git.git_log]
   |             ^^^^^^^^^ not under `tools`
   |
help: did you mean `get_order`? It is defined on line 20.";
    assert_eq!(report(&refunds_with("[get_order,", "[get_odrer,")), expected);
}

#[test]
fn all_faults_come_in_one_pass_in_the_order_of_the_file() {
    let source = refunds_with("steps: 100", "steps: many")
        .replace("anthropic", "antropic")
        .replace("instructions:", "instructoins:")
        .replace("timeout: 5s", "timeout: 5s\n    timeout: 6s");
    let report = report(&source);
    let codes: Vec<_> =
        report.lines().filter_map(|line| Some(line.strip_prefix("error[")?.split_once(']')?.0)).collect();
    assert_eq!(codes, ["bad_value", "duplicate_key", "unknown_key", "wrong_type"], "{report}");
}

#[test]
fn columns_count_characters_whatever_the_line_ends() {
    let report = report("\u{feff}# é\r\n{name: é😀, modles: 1}\r\n");
    assert!(report.contains("team.yaml:2:12"), "{report}");
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let report = report("name: \"\\e[2J\\u009b\u{202e}\"\n\"\\e]0;\\n\": 1");
    assert!(!report.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{report:?}");
}

#[test]
fn a_report_is_bounded() {
    let keys: String = (0..5000).map(|n| format!("key{n}: 1, ")).collect();
    let report = report(&format!("{{{keys}}}"));
    assert!(report.len() < 50_000 && report.ends_with("more faults than these 50"), "{report}");
}

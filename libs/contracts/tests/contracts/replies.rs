use planaria_contracts::parse_json_reply;
use proptest::prelude::*;
use serde_json::json;

#[test]
fn wrapping_is_removed() {
    for reply in [
        "\u{feff} {\"n\": 1}\r\n",
        "```json\n{\"n\": 1}\n```",
        "```JSON {\"n\": 1}```",
        "As [1] says:\n````\n{\"n\": 1}\n````\nDone.",
        "```json\n{\"n\": 1}",
        "Here [as asked] is {the} answer: {\"n\": 1}. Thanks!",
    ] {
        assert_eq!(parse_json_reply(reply), Ok(json!({"n": 1})), "{reply}");
    }
    assert_eq!(parse_json_reply("```\ntrue\n```"), Ok(json!(true)));
    assert_eq!(parse_json_reply("9007199254740993"), Ok(json!(9007199254740993_u64)));
}

#[test]
fn nothing_is_guessed() {
    for (reply, reason) in [
        ("", "no valid JSON"),
        ("The total is 12.", "no valid JSON"),
        (r#"{"n": 10"#, "cut off"),
        (r#"{"items": [{"n": 1}], "more": "#, "cut off"),
        (r#"{"n": 1} and then {"n""#, "cut off"),
        (r#"{"n": 1} or {"n": 2}"#, "more than one"),
        ("```json\n{\"n\": 1}\n```\nNo, rather {\"n\": 2}", "more than one"),
        ("```json\n{\"n\": 1}\n```\n```json\n{\"n\": 2}\n```", "more than one"),
        (r#"{"n": 1,}"#, "trailing comma"),
        (r#"{result: {"n": 1}}"#, "double quotes"),
        (r#"{"a": {"n": 1}}, "b": 2}"#, "part of"),
        (r#""a": {"n": 1}"#, "part of"),
        (r#"{"n": 123456789012345678901234567890}"#, "too many digits"),
        (&"[".repeat(100_000), "not valid"),
    ] {
        let message = parse_json_reply(reply).unwrap_err();
        assert!(message.contains(reason), "{reply}: {message}");
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_wrapped_value_comes_back_unchanged(inner in crate::any_json()) {
        let value = json!({"v": inner});
        for reply in [format!("{value}"), format!("```json\n{value:#}\n```"), format!("Sure: {value} Bye.")] {
            prop_assert_eq!(parse_json_reply(&reply), Ok(value.clone()));
        }
    }

    #[test]
    fn a_cut_value_is_never_accepted(inner in crate::any_json(), lead in "(Sure: |```json\n)?") {
        for whole in [json!({"v": inner}).to_string(), json!([inner]).to_string()] {
            for (cut, _) in whole.char_indices() {
                let reply = format!("{lead}{}", &whole[..cut]);
                prop_assert!(parse_json_reply(&reply).is_err(), "{}", reply);
            }
        }
    }

    #[test]
    fn any_reply_is_read_or_refused(reply in r#"(```|[{}\[\]",:1aé \\-]){0,20}"#) {
        _ = parse_json_reply(&reply);
    }
}

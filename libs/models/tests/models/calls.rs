//! Sloppy tool calls are read; broken ones are never guessed at.

use planaria_proto::ToolCall;
use serde_json::{Value, json};

use crate::mock::ask;
use crate::openai::{OPENAI, call, stream};

const ONE: &str = r#"{"n":1}"#;
const TWO: &str = r#"{"n":2}"#;

async fn calls(deltas: impl IntoIterator<Item = Value>, finish: &str) -> Vec<ToolCall> {
    ask(OPENAI, stream(deltas, finish)).await.reply.unwrap().calls
}

#[tokio::test]
async fn sloppy_arguments_are_read_with_every_digit() {
    let long = r#"{"id": 123456789012345678901234567890, "price": 0.10000000000000000001}"#;
    for (written, read) in [
        (json!({"n": 1}), ONE),
        (json!(format!("```json\n{ONE}\n```")), ONE),
        (json!(json!(ONE).to_string()), ONE),
        (json!(""), "{}"),
        (json!("null"), "{}"),
        (json!(null), "{}"),
        (json!(long), long),
        (json!(json!(long).to_string()), long),
    ] {
        let calls = calls([call(0, "a", written)], "stop").await;
        assert_eq!((calls[0].arguments.as_str(), calls[0].problem.as_str()), (read, ""));
    }
}

#[tokio::test]
async fn unreadable_arguments_are_kept_as_written_with_a_problem() {
    for written in [r#"{"n": 10"#, r#"{"n":1}{"n":2}"#, "{'n': 1}", "[1]", "7", "\"n\"", "nu", "Use {\"n\": 1}"] {
        let calls = calls([call(0, "a", written), call(1, "b", TWO)], "tool_calls").await;
        assert_eq!(calls[0].arguments, written);
        assert!(calls[0].problem.contains(written) && calls[0].problem.contains("again"), "{}", calls[0].problem);
        assert_eq!((calls[1].arguments.as_str(), calls[1].problem.as_str()), (TWO, ""));
    }
}

#[tokio::test]
async fn two_calls_stay_apart_whatever_their_ids_and_indexes() {
    for deltas in [
        [call(0, "a", ONE), call(0, "b", TWO)],
        [call(0, "a", ONE), call(1, "a", TWO)],
        [call(0, "", ONE), call(1, "", TWO)],
        [call((), "a", ONE), call((), "b", TWO)],
    ] {
        let [first, second] = &calls(deltas, "tool_calls").await[..] else { panic!("not two calls") };
        assert_eq!([&first.arguments, &second.arguments], [ONE, TWO]);
        assert!(!first.id.is_empty() && first.id != second.id);
    }
}

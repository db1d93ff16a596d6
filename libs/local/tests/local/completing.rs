//! The public interface, on a model that knows nothing and so shows what the crate alone ensures.

use std::path::Path;

use futures::FutureExt;
use planaria_local::hub::{CONFIG, WEIGHTS};
use planaria_local::{Error, LocalModel, Prompt, Reply, Role};
use serde_json::{Map, Value, json};

use crate::mock_hub::no_bars;
use crate::stockroom::{object, prompt};
use crate::tiny;

async fn load(folder: &Path) -> Result<LocalModel, Error> {
    LocalModel::load(folder.to_str().unwrap(), None, &no_bars()).await
}

fn question(goal: &str) -> Prompt {
    let shape = object(json!({"pass": {"type": "boolean"}, "mark": {"type": "integer", "minimum": 1, "maximum": 9}}));
    prompt(goal, Role::Critic { shape })
}

#[tokio::test]
async fn a_reply_fits_its_schema_and_its_tokens_are_counted() {
    let model = load(tiny::folder().path()).await.unwrap();
    let completion = model.complete(question("Good?"), None).await.unwrap();
    let Reply::Answer(answer) = completion.reply else { panic!("{completion:?}") };
    let verdict: Value = serde_json::from_str(&answer).unwrap();
    assert!(verdict["pass"].is_boolean() && (1..=9).contains(&verdict["mark"].as_u64().unwrap()), "{answer}");
    assert_eq!(completion.output_tokens, answer.len() as u64);
    let text = "user\nGood?\nAnswer in JSON with pass, mark.\nassistant\n";
    assert_eq!(completion.input_tokens, text.len() as u64 + 3);
}

#[tokio::test]
async fn other_calls_and_abandoned_ones_do_not_change_a_reply() {
    let model = load(tiny::folder().path()).await.unwrap();
    let ask = |goal| model.complete(question(goal), None);
    let alone = ask("Is it good?").await.unwrap();
    assert_eq!(ask("Is it a question that nobody waits for?").now_or_never(), None);
    let (other, again) = tokio::join!(ask("Is it bad?"), ask("Is it good?"));
    assert!(other.is_ok());
    assert_eq!(again.unwrap(), alone);
}

#[tokio::test]
async fn a_reply_over_its_limit_is_an_error_not_half_an_answer() {
    let model = load(tiny::folder().path()).await.unwrap();
    let needed = model.complete(question("Good?"), None).await.unwrap().output_tokens as usize;
    assert!(model.complete(question("Good?"), Some(needed)).await.is_ok());
    assert_eq!(model.complete(question("Good?"), Some(needed - 1)).await, Err(Error::CutOff));
}

#[tokio::test]
async fn a_prompt_longer_than_the_window_is_refused() {
    let model = load(tiny::folder().path()).await.unwrap();
    for length in [tiny::WINDOW, 10_000_000] {
        let outcome = model.complete(question(&"a".repeat(length)), None).await;
        assert!(matches!(outcome, Err(Error::TooLong { window: tiny::WINDOW, .. })), "{outcome:?}");
    }
}

#[tokio::test]
async fn a_schema_with_a_long_chain_of_references_does_not_end_the_process() {
    let model = load(tiny::folder().path()).await.unwrap();
    let link = |at: usize| (format!("d{at}"), json!({"$ref": format!("#/$defs/d{}", at + 1)}));
    let links: Map<_, _> = (0..2000).map(link).chain([("d2000".into(), json!({"const": 7}))]).collect();
    let shape = json!({"$defs": links, "$ref": "#/$defs/d0"});
    let completion = model.complete(prompt("Which?", Role::Critic { shape }), None).await.unwrap();
    assert_eq!(completion.reply, Reply::Answer("7".into()));
}

#[tokio::test]
async fn a_damaged_or_foreign_model_is_refused_with_the_reason() {
    let mut deeper = tiny::config();
    deeper["num_hidden_layers"] = 3.into();
    let weights = tiny::read(tiny::folder().path(), WEIGHTS);
    let cases = [
        (WEIGHTS, weights[..weights.len() - 1].to_vec(), "not as long as its header says"),
        (CONFIG, br#"{"model_type": "gpt2"}"#.to_vec(), r#"its model_type is "gpt2""#),
        (CONFIG, deeper.to_string().into(), "no tensor model.layers.2."),
    ];
    for (name, contents, reason) in cases {
        let folder = tiny::folder();
        std::fs::write(folder.path().join(name), contents).unwrap();
        let error = load(folder.path()).await.unwrap_err();
        assert!(matches!(&error, Error::Setup(text) if text.contains(reason)), "{error}");
    }
}

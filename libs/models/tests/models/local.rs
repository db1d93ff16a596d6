//! `provider: local` goes to the model in this process.

use std::sync::Arc;

use futures::future::BoxFuture;
use planaria_models::{Completion, InProcess, Models, Prompt};
use planaria_proto::{Fault, FaultClass, Turn, Usage};
use planaria_team::{Model, Team};

use crate::mock::*;

const LOCAL: &str = "provider: local, model: owner/tiny, price: { input: 1, output: 2 }";

struct Scripted(Result<Turn, Fault>);

impl InProcess for Scripted {
    fn complete<'a>(&'a self, _: &'a Team, _: &'a Model, _: &'a Prompt) -> BoxFuture<'a, Completion> {
        let usage = Usage { input_tokens: 1_000_000, output_tokens: 500_000, ..Usage::default() };
        Box::pin(async move { Completion { usage, reply: self.0.clone() } })
    }
}

async fn replying(reply: Result<Turn, Fault>) -> Completion {
    Models::new(team(LOCAL), Some(Arc::new(Scripted(reply)))).complete("smart", &prompt([])).await
}

#[tokio::test]
async fn its_replies_are_counted_priced_and_read_like_any_other() {
    let completion = replying(Ok(called("a", "lookup", ""))).await;
    assert_eq!((completion.usage.model_calls, completion.usage.cost_usd), (1, 2.0));
    assert_eq!(completion.reply.unwrap().calls[0].arguments, "{}");
    fault(replying(Ok(Turn::default())).await, FaultClass::Malformed);
    fault(replying(Err(Fault::new(FaultClass::Unavailable, "no weights"))).await, FaultClass::Unavailable);
}

#[tokio::test]
async fn a_process_without_one_says_which_command_has_it() {
    let completion = Models::new(team(LOCAL), None).complete("smart", &prompt([])).await;
    assert_eq!(completion.usage.model_calls, 0);
    assert!(fault(completion, FaultClass::Setup).message.contains("only the `planaria` command"));
}

use std::time::Duration;

use planaria_team::{Breaker, Limits, OnFailure, Rate, ResultCheck, Scorer};
use serde_json::json;

use crate::{HEALING, edited, refused_in, team};

const ON_FAILURE: &str = "{ tool: search, with: { query: goal + failure.class } }";
const JUDGE: &str = "judge: Clear., at_least: 0.8, keep_best: true";

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

#[test]
fn models_have_successors_limits_and_cache_prices() {
    let team = team(HEALING);
    let (cheap, smart) = (&team.models["cheap"], &team.models["smart"]);
    assert_eq!((cheap.stronger.as_deref(), smart.fallback.as_deref()), (Some("smart"), Some("spare")));
    assert_eq!((cheap.structured_output, smart.structured_output), (Some(false), None));
    let breaker = Breaker { failures: 3, give_up: seconds(60), ..Breaker::default() };
    assert_eq!(
        cheap.limits,
        Limits { concurrency: Some(4), rate: Some(Rate { calls: 100, per: seconds(60) }), breaker }
    );
    assert_eq!(smart.limits, Limits::default());
    assert_eq!(smart.price.map(|price| (price.cache_read, price.cache_write)), Some((Some(0.3), Some(3.75))));
    assert_eq!((team.budget.tokens, team.budget.cost), (Some(500_000), Some(2.5)));
}

#[test]
fn a_stronger_model_may_fall_back_on_the_weaker_one() {
    team(&edited(HEALING, "fallback: spare", "fallback: cheap"));
}

#[test]
fn a_rate_is_written_in_many_ways() {
    for (text, calls, per) in
        [("10/s", 10, 1), ("5/2s", 5, 2), ("1_000/h", 1000, 3600), ("3 / Minute", 3, 60), ("9/day", 9, 86400)]
    {
        let team = team(&edited(HEALING, "5/2s", text));
        assert_eq!(team.tools["git"].limits.rate, Some(Rate { calls, per: seconds(per) }));
    }
}

#[test]
fn a_tool_has_its_contract() {
    let team = team(HEALING);
    let tool = &team.tools["get_order"];
    let [ResultCheck::Expr(_), ResultCheck::Fresh { field, within }, ResultCheck::AgreesWith { tool: other, fields }] =
        &tool.checks[..]
    else {
        panic!("{:?}", tool.checks)
    };
    assert_eq!((&**field, *within, &**other, &*fields.concat()), ("as_of", seconds(3600), "ledger", "total"));
    assert_eq!(tool.poll.as_ref().map(|poll| (poll.every, poll.limit)), Some((seconds(2), seconds(600))));
    assert_eq!((tool.fallback.as_deref(), tool.last_good), (Some("replica"), Some(seconds(300))));
    assert!(tool.returns.is_some() && team.tools["replica"].fallback.is_none());
}

#[test]
fn a_score_stands_apart_from_the_checks() {
    let scored = |score| team(&edited(HEALING, JUDGE, score)).agents.swap_remove("clerk").unwrap();
    let clerk = scored(JUDGE);
    assert_eq!(
        (clerk.checks.len(), clerk.score.map(|score| (score.at_least, score.keep_best))),
        (1, Some((0.8, true)))
    );
    let score = scored("expr: 0 - size(output), at_least: -200").score.unwrap();
    assert!(matches!(score.scorer, Scorer::Expr(_)) && score.at_least == -200.0 && !score.keep_best);
    let score = scored("command: [rate], timeout: 9s, at_least: 70").score.unwrap();
    assert!(matches!(score.scorer, Scorer::Command { timeout, .. } if timeout == seconds(9)));
}

#[test]
fn on_failure_has_four_forms() {
    let read = |text| team(&edited(HEALING, ON_FAILURE, text)).on_failure;
    assert!(matches!(read("fail"), OnFailure::Fail) && matches!(read("escalate"), OnFailure::Escalate));
    assert!(matches!(read("{ answer: Sorry. }"), OnFailure::Answer(answer) if answer == "Sorry."));
    assert!(matches!(read("{ answer: { n: 0 } }"), OnFailure::Answer(answer) if answer == json!({"n": 0})));
    assert!(matches!(read(ON_FAILURE), OnFailure::Tool { tool, with } if tool == "search" && with[0].0 == "query"));
}

#[test]
fn whatever_healing_can_reach_needs_its_variables() {
    let source = edited(HEALING, JUDGE, "command: ['${ORDERS_SCORE}'], at_least: 1");
    let unset: Vec<_> = team(&source).unset_variables().into_iter().map(|unset| unset.variable).collect();
    assert_eq!(unset, ["SMART", "SPARE", "REPLICA", "LEDGER", "HELP", "SCORE"].map(|name| format!("ORDERS_{name}")));
}

#[test]
fn wrong_chains_and_limits_are_refused() {
    refused_in(
        HEALING,
        &[
            ("stronger: smart", "stronger: smrat", "did you mean `smart`?"),
            ("stronger: smart", "stronger: cheap", "cycle: `cheap -> cheap`"),
            ("fallback: null", "fallback: smart", "cycle: `smart -> spare -> smart`"),
            ("{id}\" }, fallback: null", "{id}\" }, fallback: get_order", "cycle: `get_order -> replica -> get_order`"),
            ("structured_output: false", "structured_output: maybe", "`true` or `false`"),
            ("100/min", "100", "`100/min`"),
            ("100/min", "0/s", "`100/min`"),
            ("100/min", "1/0s", "`100/min`"),
            ("100/min", "1.5/s", "`100/min`"),
            ("concurrency: 4", "concurrency: 0", "from 1"),
            ("failures: 3", "failure: 3", "did you mean `failures`?"),
            ("    price: { input: 0, output: 0 }\n", "", "model `cheap` has no `price`"),
            ("cost: 2.50", "cost: 0", "`cost` is 0"),
        ],
    );
}

#[test]
fn wrong_contracts_are_refused() {
    refused_in(
        HEALING,
        &[
            ("fallback: replica", "fallback: replcia", "did you mean `replica`?"),
            ("fallback: replica", "fallback: refund", "`write` and not `read`"),
            ("fallback: replica", "fallback: git", "an MCP server"),
            ("fallback: replica", "fallback: search", "needs the argument `query`"),
            ("tool: ledger", "tool: get_order", "names itself"),
            ("tool: ledger", "tool: refund", "`write` and not `read`"),
            ("tool: ledger", "tool: search", "needs the argument `query`"),
            ("fields: [total]", "fields: []", "names no field"),
            ("field: as_of", "field: a..b", "empty step"),
            (", within: 1h", "", "has no `within`"),
            ("result.id ==", "output.id ==", "a tool's contract cannot see"),
            ("until: result.ready", "until: result.ready, every: 1h", "never ask again"),
            ("PAY}\" }", "PAY}\" }, last_good: 1m", "not a read"),
            ("PAY}\" }", "PAY}\" }, poll: { until: result.ready }", "not a read"),
        ],
    );
    for key in ["returns", "checks", "fallback", "poll", "last_good"] {
        refused_in(HEALING, &[("returns: null", &format!("{key}: x"), "not supported by this version")]);
    }
}

#[test]
fn wrong_scores_endings_and_masks_are_refused() {
    refused_in(
        HEALING,
        &[
            ("at_least: 0.8", "at_least: 8", "from 0 to 1"),
            (", at_least: 0.8", "", "has no `at_least`"),
            (JUDGE, "expr: size(output), at_least: inf", "must be a number"),
            (JUDGE, "expr: size(output), at_least: 1, timeout: 1s", "for a `command`"),
            ("critic: { model: cheap }", "", "no `critic`"),
            ("called: get_order", "score: { expr: '1', at_least: 1 }", "more than one `score`"),
            (ON_FAILURE, "escalte", "did you mean `escalate`?"),
            (ON_FAILURE, "We are sorry.", "{ answer: TEXT }"),
            (ON_FAILURE, "{ answer: }", "no value"),
            (ON_FAILURE, "{ tool: refund }", "`write` and not `read`"),
            (ON_FAILURE, "{ tool: search }", "without its argument `query`"),
            ("query: goal", "qeury: goal", "did you mean `query`?"),
            ("failure.class", "result", "`on_failure` cannot see"),
            (r"\d{16}", r"\d*", "matches the empty string"),
            (r"\d{16}", r"a|\b", "matches the empty string"),
            (r"\d{16}", "(", "not a regular expression"),
            ("[email]", "[customer.email]", "at any depth"),
        ],
    );
}

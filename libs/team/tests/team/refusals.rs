use crate::{REFUNDS, refused_in};

const PLANNER: &str = "planner: { model: cheap, share_goal: false }";

#[track_caller]
fn refused(edits: &[(&str, &str, &str)]) {
    refused_in(REFUNDS, edits);
}

#[test]
fn a_slip_gets_a_guess() {
    refused(&[
        ("instructions:", "instructoins:", "did you mean `instructions`?"),
        ("provider: anthropic", "Provider: anthropic", "did you mean `provider`?"),
        ("provider: anthropic", "provider: antropic", "did you mean `anthropic`?"),
        ("model: cheap", "model: chaep", "did you mean `cheap`? It is defined on line 8."),
        ("effect: read", "efect: read", "did you mean `effect`?"),
        ("planner:", "planer:", "did you mean `planner`?"),
        ("critic:", "critc:", "did you mean `critic`?"),
        ("models:", "modles:", "did you mean `models`?"),
        ("- called:", "- caled:", "did you mean `called`?"),
        ("type: number", "type: intger", "did you mean `integer`?"),
        ("required: [amount]", "requird: [amount]", "did you mean `required`?"),
        ("grounded: [amount]", "grounded: [amuont]", "did you mean `amount`?"),
        ("output.amount >", "outptu.amount >", "did you mean `output`?"),
        ("orders/{id}", "orders/{ID}", "did you mean `{id}`?"),
    ]);
}

#[test]
fn what_is_not_built_is_refused_not_ignored() {
    let unbuilt = [
        ("name: refunds", "\n", "inputs on_wait triggers"),
        ("timeout: 5s", "\n    ", "probe undo bind require approval once_per"),
        ("method: GET", ", ", "encoding"),
        ("pool: payments", "\n    ", "states lessons workspace"),
        ("called: refund", "\n      - ", "fresh agrees_with"),
        ("max_steps: 20", ", ", "model"),
    ];
    for (sibling, separator, keys) in unbuilt {
        for key in keys.split(' ') {
            let words = format!("`{key}`, which is not supported by this version");
            refused(&[(sibling, &format!("{sibling}{separator}{key}: x"), &words)]);
        }
    }
    let words = "not supported by this version";
    for key in ["for_each", "tolerate", "batch"] {
        refused(&[(PLANNER, &format!("plan: [{{id: a, agent: clerk, goal: Go, {key}: 1}}]"), words)]);
    }
    refused(&[("output.amount >", "inputs.amount >", words)]);
}

#[test]
fn wrong_models_are_refused() {
    refused(&[
        ("    model: qwen3\n", "", "model `cheap` has no `model`"),
        ("model: qwen3", "model: qwen3\n    revision: main", "`provider: local`"),
        ("revision: main", "base_url: 'http://a.example'", "no meaning with `provider: local`"),
        ("${REFUNDS_LLM:-http://127.0.0.1:8080}", "localhost:8080", "must be a URL"),
        ("api_key_env: REFUNDS_SPARE", "api_key_env: $KEY", "give only the name"),
        ("temperature: 0.2", "temperature: NaN", "a number from 0 to 2"),
        ("input: 3", "input: -3", "a number from 0"),
        ("input: 3, ", "", "has no `input`"),
        ("max_tokens: 500", "max_tokens: 0", "a whole number from 1"),
    ]);
}

#[test]
fn wrong_durations_are_refused() {
    let range = "from 1ms to 30 days";
    refused(&[
        ("5s", "0s", range),
        ("5s", "-5s", range),
        ("5s", "1ns", range),
        ("15m", "100years", range),
        ("15m", "99999999999999999999999h", range),
        ("5s", "5", "add a unit, as in `5s`"),
    ]);
}

#[test]
fn wrong_tools_are_refused() {
    refused(&[
        ("    effect: read\n", "", "must declare its `effect`"),
        ("orders/{id}", "orders/{order}", "`{order}`, which is not one of its parameters"),
        ("Bearer ${REFUNDS_LOGIN}", "{id}", "arguments go only in"),
        ("${REFUNDS_LOGIN}", "${REFUNDS_LOGIN", "never closed"),
        ("X-Team: refunds", "X-Team: a, x-team: b", "given twice"),
        ("X-Team: refunds", "X Team: a", "HTTP does not allow"),
        ("X-Team: refunds", r#"X-Team: "a\nb""#, "line break"),
        ("[uvx, mcp-server-git]", "uvx mcp-server-git", "there is no shell"),
        ("[uvx, mcp-server-git]", "[]", "`command` is empty"),
        ("[wc, -w,", "['{program}', -w,", "could run anything"),
        ("\"{path}\"", "{path}", "put it in quotes"),
        ("timeout: 5s", "command: [ls]", "has both `http` and `command`"),
        ("timeout: 5s", "env: { A: b }", "no meaning with `http`"),
        ("  git:\n", "  git:\n    parameters: {}\n", "describes its own tools"),
        ("parameters: { type: object", "parameters: { type: string", "must have `type: object`"),
        ("  wiki:", "  wiki.v2:", "cannot be the name"),
        ("method: POST", "method: FETCH", "use `GET`, `POST`"),
    ]);
}

#[test]
fn a_check_that_could_never_pass_is_refused() {
    refused(&[
        ("critic: { model: tiny }", "", "no `critic`"),
        ("called: refund", "called: word_count", "does not have that tool"),
        ("called: refund", "called: git.git_diff", "does not have that tool"),
        ("called: refund", "called: git", "whole MCP server"),
        ("output.amount > 0", "size(calls.refnud) > 0", "did you mean `refund`?"),
        ("output.amount > 0", "output.total >", "`output.total >` is not valid"),
        ("output.amount > 0", "!output.paid", "in quotes"),
        ("    output: { type: object, properties: { amount", "    #", "no `output`"),
        ("output.amount > 0", "", "gives `expr` no value"),
        ("output.amount > 0", "!(output.amount < 0) && true", "in quotes"),
        ("grounded: [amount]", "grounded: []", "names no field"),
        ("- judge: Polite.", "  judge: Polite.", "has both `command` and `judge`"),
        ("- judge: Polite.", "- { judge: Polite., timeout: 1s }", "for a `command` check"),
        ("share_goal: false", "checks: [called: refund]", "does not have that tool"),
        ("required: [amount]", "required: true", "not a valid JSON Schema"),
        ("type: number", "$ref: '#/$defs/none'", "only inside this schema"),
        ("type: number", "type: [number, null]", "in quotes"),
    ]);
}

#[test]
fn a_team_must_say_who_plans() {
    let plan = |tasks: &str| format!("plan: [{{id: first, agent: clerk, goal: Go}}, {tasks}]");
    refused(&[
        (PLANNER, "", "several agents"),
        ("on_failure: fail", &plan(""), "both `planner` and `plan`"),
        (PLANNER, "plan: []", "no tasks"),
        (PLANNER, &plan("{id: b, agent: clrek, goal: Go}"), "did you mean `clerk`?"),
        (PLANNER, &plan("{id: b, agent: clerk, goal: Go, needs: [frist]}"), "did you mean `first`?"),
        (PLANNER, &plan("{id: b, agent: clerk, goal: Go, needs: b}"), "`b` needs `b`"),
        (PLANNER, &plan("{id: first, agent: clerk, goal: Go}"), "more than one task"),
        (PLANNER, &plan("{id: b, agent: clerk}"), "task `b` has no `goal`"),
    ]);
}

#[test]
fn wrong_yaml_is_refused() {
    refused(&[
        ("  writer:", "  clerk:", "the first is on line 37"),
        ("    model: tiny", "\tmodel: tiny", "spaces, not tabs"),
        ("\"${REFUNDS_LANG}\"", "${REFUNDS_LANG}", "needs quotes"),
        ("Look an order up.", "Look: up.", "needs quotes"),
        ("on_failure: fail", "---\nname: another", "more than one YAML document"),
        ("git.git_log]", "refund.all]", "not a tool of an MCP server"),
        ("pool: payments", "pool: a.b", "cannot be the name of a pool"),
    ]);
}

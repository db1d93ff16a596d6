//! These download the model. docs/testing.md has their command.

use indicatif::MultiProgress;
use planaria_local::engine::Engine;
use planaria_local::hub::Hub;
use planaria_local::llama::Precision;
use planaria_local::{DEFAULT_MODEL, DEFAULT_REVISION, Exchange, Prompt, Reply};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::stockroom::{GOAL, clerk, final_answer, planner};

const STOCK: [(&str, &str, u32); 5] =
    [("A-1", "Anvil", 42), ("B-2", "Bucket", 17), ("C-3", "Crowbar", 0), ("D-4", "Drill", 230), ("E-5", "Easel", 8)];

const WORDINGS: [&str; 12] = [
    "What is the stock of D-4?",
    "How many units of B-2 do we have?",
    "Check the stock of C-3 and E-5.",
    "How many A-1 and D-4 are left?",
    "Do we have any B-2 or C-3?",
    "Give me stock levels for E-5, A-1 and B-2.",
    "I need to know how much C-3, D-4 and E-5 we have in the warehouse.",
    "stock: B-2, D-4, A-1",
    "Look up A-1, B-2, C-3 and D-4.",
    "Please report the inventory for products E-5, D-4, C-3, and B-2",
    "What is the stock of A-1, B-2, C-3, D-4 and E-5?",
    "Count the units in stock for D-4, A-1, E-5, C-3 and B-2.",
];

/// Two models at once slow each other down many times over.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

async fn engine(precision: Precision) -> Engine {
    let hub = Hub::from_variables(std::env::var_os).unwrap();
    let folder = hub.fetch(DEFAULT_MODEL, DEFAULT_REVISION, &MultiProgress::new()).await.unwrap();
    Engine::load(&folder, precision).unwrap()
}

fn ask(engine: &mut Engine, prompt: &Prompt) -> Result<Reply, String> {
    Ok(engine.complete(prompt, None, || false).map_err(|error| error.to_string())?.reply)
}

fn answer(engine: &mut Engine, prompt: &Prompt) -> Result<Value, String> {
    match ask(engine, prompt)? {
        Reply::Answer(text) => Ok(serde_json::from_str(&text).unwrap()),
        call => Err(format!("{call:?} in place of an answer")),
    }
}

fn run_task(engine: &mut Engine, goal: &str) -> Result<Value, String> {
    let Reply::Call { tool, arguments } = ask(engine, &clerk(goal, vec![]))? else {
        return Err(format!("no call for `{goal}`"));
    };
    let asked: Value = serde_json::from_str(&arguments).unwrap();
    let (sku, name, units) = STOCK.iter().find(|row| asked["sku"] == row.0).ok_or(format!("`{goal}` gave {asked}"))?;
    let result = json!({"sku": sku, "name": name, "units": units}).to_string();
    answer(engine, &clerk(goal, vec![Exchange { tool, arguments, result }]))
}

/// Succeeds if each product that the goal names gets one independent task and one right line of the answer.
fn run_demo(engine: &mut Engine, goal: &str) -> Result<(), String> {
    let named = STOCK.iter().filter(|row| goal.contains(row.0));
    let expected = Vec::from_iter(named.map(|(sku, _, units)| json!({"sku": sku, "units": units})));
    let plan = answer(engine, &planner(goal))?;
    let tasks = plan["tasks"].as_array().unwrap();
    if tasks.len() != expected.len() || tasks.iter().any(|task| task["needs"] != json!([])) {
        return Err(format!("the plan was {plan}"));
    }
    let results = tasks.iter().map(|task| Ok(run_task(engine, task["goal"].as_str().unwrap())?.to_string()));
    let results = results.collect::<Result<_, String>>()?;
    let mut stock = answer(engine, &final_answer(goal, results))?["stock"].as_array().unwrap().clone();
    stock.sort_by_key(|line| line["sku"].to_string());
    if stock == expected { Ok(()) } else { Err(format!("the plan {plan} led to {}", Value::from(stock))) }
}

/// Users get one precision or the other, by their CPU.
#[tokio::test]
#[ignore = "downloads the model"]
async fn the_demo_is_right_at_both_precisions() {
    let _turn = ONE_AT_A_TIME.lock().await;
    for precision in [Precision::EightBit, Precision::Float] {
        assert_eq!(run_demo(&mut engine(precision).await, GOAL), Ok(()), "{precision:?}");
    }
}

#[tokio::test]
#[ignore = "downloads the model"]
async fn most_other_wordings_are_right_to_the_end() {
    let _turn = ONE_AT_A_TIME.lock().await;
    let mut engine = engine(Precision::for_this_cpu()).await;
    let failure = |goal: &&str| run_demo(&mut engine, goal).err().map(|why| format!("{goal} {why}"));
    let failures = Vec::from_iter(WORDINGS.iter().filter_map(failure));
    println!("{} of {} are right. {failures:#?}", WORDINGS.len() - failures.len(), WORDINGS.len());
    assert!(failures.len() <= 2);
}

//! The prompts of the README's demo.

use planaria_local::{Exchange, Prompt, Role, Tool};
use serde_json::{Value, json};

pub const GOAL: &str = "What is the stock of A-1, B-2 and C-3?";

pub fn object(fields: Value) -> Value {
    let names = Vec::from_iter(fields.as_object().unwrap().keys());
    json!({"type": "object", "properties": fields, "required": names})
}

pub fn count() -> Value {
    object(json!({"sku": {"type": "string"}, "units": {"type": "integer"}}))
}

pub fn get_stock() -> Tool {
    Tool {
        name: "get_stock".into(),
        description: "Look up how many units of a product are in stock.".into(),
        parameters: object(json!({"sku": {"type": "string"}})),
    }
}

pub fn prompt(goal: &str, role: Role) -> Prompt {
    Prompt { instructions: String::new(), goal: goal.into(), critiques: Vec::new(), role }
}

pub fn planner(goal: &str) -> Prompt {
    prompt(goal, Role::Planner { agents: vec![("clerk".into(), "Looks up the stock of one product.".into())] })
}

pub fn agent(tools: Vec<Tool>, exchanges: Vec<Exchange>, output: Option<Value>) -> Role {
    Role::Agent { run_goal: None, inputs: Vec::new(), tools, exchanges, output }
}

pub fn clerk(goal: &str, exchanges: Vec<Exchange>) -> Prompt {
    let role = agent(vec![get_stock()], exchanges, Some(count()));
    Prompt { instructions: "You look after the stockroom.".into(), ..prompt(goal, role) }
}

pub fn final_answer(goal: &str, results: Vec<String>) -> Prompt {
    let output = object(json!({"stock": {"type": "array", "items": count()}}));
    prompt(goal, Role::FinalAnswer { results, output: Some(output) })
}

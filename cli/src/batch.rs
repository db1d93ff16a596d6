//! A batch file: one `{"id", "goal"}` a line. It is read whole, so that a bad line stops it before anything runs.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use planaria_journal::{check_request, new_run_id};
use planaria_service::BadInput;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::ui;

const MAX_BYTES: u64 = 1 << 30;
const REPORTED_LINES: usize = 20;

pub struct Order {
    pub id: String,
    pub goal: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    id: Option<Value>,
    goal: String,
}

pub fn read(path: &Path) -> Result<Vec<Order>, BadInput> {
    let name = path.display();
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)));
    let text = text.map_err(|error| BadInput(format!("cannot read {name} as UTF-8 text: {error}")))?;
    if text.len() as u64 > MAX_BYTES {
        return Err(BadInput(format!("{name} is over 1 GiB. Split it")));
    }
    let (mut orders, mut faults, mut places) = (Vec::new(), Vec::new(), HashMap::new());
    let lines = (1..).zip(text.lines().map(|line| line.trim_start_matches('\u{feff}').trim()));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty()) {
        let order = parse(line).and_then(|order| match places.insert(order.id.clone(), number) {
            Some(earlier) => Err(format!("the id `{}` is also on line {earlier}", order.id)),
            None => Ok(order),
        });
        match order {
            Ok(order) => orders.push(order),
            Err(_) if faults.len() == REPORTED_LINES => break,
            Err(fault) => {
                faults.push(format!("error: {name}:{number}: {}\n    {}", ui::line(&fault, 200), ui::line(line, 100)))
            }
        }
    }
    let help = r#"help: each line is like {"id": "r1", "goal": "What is the stock of A-1?"}"#;
    match (faults.is_empty(), orders.is_empty()) {
        (true, false) => Ok(orders),
        (true, true) => Err(BadInput(format!("{name} has no runs in it\n{help}"))),
        (false, _) => Err(BadInput(format!("{}\n{help}", faults.join("\n")))),
    }
}

fn parse(line: &str) -> Result<Order, String> {
    let fields: Map<String, Value> = serde_json::from_str(line)
        .map_err(|error| format!("this is not one JSON object, from column {} on", error.column().max(1)))?;
    let Line { id, goal } = Line::deserialize(fields).map_err(|error| error.to_string())?;
    let id = match id {
        None => new_run_id(),
        Some(Value::String(id)) => id,
        Some(Value::Number(id)) => id.to_string(),
        Some(_) => return Err("the id must be text".into()),
    };
    check_request(&id, &goal).map_err(|error| error.to_string())?;
    Ok(Order { id, goal })
}

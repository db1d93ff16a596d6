//! A batch file: one `{"id", "goal"}` a line. It is read as the runs go, so its length costs no memory.

use std::path::Path;

use futures::stream::{self, Stream, StreamExt};
use planaria_journal::{MAX_GOAL_BYTES, check_request, new_run_id};
use planaria_service::BadInput;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::fs::File;
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, BufReader};

use crate::ui;

/// Room for the longest goal, with every character escaped.
const MAX_LINE_BYTES: usize = 8 * MAX_GOAL_BYTES;
const EXAMPLE: &str = r#"help: each line is like {"id": "r1", "goal": "What is the stock of A-1?"}"#;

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

/// Each line that is not blank, with its number.
pub async fn read(path: &Path) -> Result<impl Stream<Item = (usize, anyhow::Result<Order>)> + use<>, BadInput> {
    let file = File::open(path).await.map_err(|error| BadInput(format!("cannot read {}: {error}", path.display())))?;
    let lines = stream::try_unfold(BufReader::new(file), |mut file| async {
        Ok::<_, io::Error>(next_line(&mut file).await?.map(|line| (line, file)))
    });
    let orders = lines.enumerate().filter_map(async |(before, line)| {
        let order =
            line.map_err(|error| format!("cannot read on: {error}")).and_then(|line| parse(&line)).transpose()?;
        Some((before + 1, order.map_err(|reason| BadInput(reason).into())))
    });
    let mut orders = orders.boxed_local().peekable();
    match std::pin::Pin::new(&mut orders).peek().await {
        Some(_) => Ok(orders),
        None => Err(BadInput(format!("{} has no runs in it\n{EXAMPLE}", path.display()))),
    }
}

/// Of a line that is too long, only enough to tell is kept.
async fn next_line(file: &mut BufReader<File>) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    while line.last() != Some(&b'\n') {
        line.truncate(MAX_LINE_BYTES + 1);
        if file.take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            break;
        }
    }
    Ok(Some(line).filter(|line| !line.is_empty()))
}

fn parse(line: &[u8]) -> Result<Option<Order>, String> {
    if line.len() > MAX_LINE_BYTES {
        return Err(format!("the line is over {} MiB", MAX_LINE_BYTES >> 20));
    }
    let line = str::from_utf8(line).map_err(|_| "the line is not UTF-8. Save the file as UTF-8")?;
    let line = line.trim_start_matches('\u{feff}').trim();
    let explain = |reason: String| format!("{}\n    {}\n{EXAMPLE}", ui::line(&reason, 200), ui::line(line, 100));
    (!line.is_empty()).then(|| order_in(line).map_err(explain)).transpose()
}

fn order_in(line: &str) -> Result<Order, String> {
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

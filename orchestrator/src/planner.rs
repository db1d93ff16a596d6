//! Asks the planner's model to split the goal, and sends a bad plan back with the reason.

use planaria_calls::{Question, agent_named};
use planaria_contracts::parse_json_reply;
use planaria_journal::names::PLANNER_AGENT;
use planaria_proto::{Assignment, Fault, FaultClass, Plan, PlannedTask, outcome};
use planaria_team::{Planning, Team, check_plan};
use serde::Deserialize;

pub const QUESTION: Question = Question { word, read };

const SHAPE: &str = r#"{"tasks": [{"id": "t1", "agent": "NAME", "goal": "what to do", "needs": []}]}"#;
const QUOTED_FAULTS: usize = 10;

fn word(team: &Team, assignment: &Assignment) -> (String, String, String) {
    let planner = agent_named(team, PLANNER_AGENT);
    let sight = match &team.planning {
        Planning::Planner(planner) if !planner.share_goal => "only its own goal, so put every detail there,",
        _ => "the overall goal, its own goal",
    };
    let agents: String = team.agents.iter().map(|(name, it)| format!("- {name}: {}\n", it.description)).collect();
    let system = format!(
        "{}\n\nSplit the goal into as few tasks as it needs, each for one of these agents:\n{agents}\n\
         Tasks run in parallel. `needs` lists the ids of the tasks whose output a task must have first. \
         A task sees {sight} and those outputs. You will write the final answer from all the outputs, \
         so plan no task for that. An id is letters, digits, - and _.\n\nReply with JSON alone:\n{SHAPE}",
        planner.instructions,
    );
    (planner.model.clone(), system.trim_start().to_owned(), format!("Goal: {}", assignment.brief().goal))
}

#[derive(Deserialize)]
struct Reply {
    tasks: Vec<Proposed>,
}

#[derive(Deserialize)]
struct Proposed {
    id: Id,
    agent: String,
    goal: String,
    needs: Option<Vec<Id>>,
}

/// Models often number their tasks.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an id should be text")]
enum Id {
    Text(String),
    Number(u64),
}

impl From<Id> for String {
    fn from(id: Id) -> Self {
        match id {
            Id::Text(text) => text,
            Id::Number(number) => number.to_string(),
        }
    }
}

fn read(team: &Team, _: &Assignment, text: &str) -> Result<outcome::Kind, Fault> {
    let bad = |reason: String| {
        Fault::new(FaultClass::BadPlan, format!("That plan cannot run: {reason}. Reply with a whole plan: {SHAPE}"))
    };
    let reply = Reply::deserialize(parse_json_reply(text).map_err(bad)?).map_err(|error| bad(error.to_string()))?;
    let planned = |Proposed { id, agent, goal, needs }| {
        let needs: indexmap::IndexSet<String> = needs.into_iter().flatten().map(String::from).collect();
        PlannedTask { id: id.into(), agent, goal, needs: needs.into_iter().collect() }
    };
    let tasks: Vec<PlannedTask> = reply.tasks.into_iter().map(planned).collect();
    let faults = check_plan(&tasks, |name| team.agents.contains_key(name));
    match faults.is_empty() {
        true => Ok(outcome::Kind::Planned(Plan { tasks })),
        false => Err(bad(faults.iter().take(QUOTED_FAULTS).map(ToString::to_string).collect::<Vec<_>>().join("; "))),
    }
}

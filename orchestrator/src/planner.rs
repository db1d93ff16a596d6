//! Asks the planner's model to split the goal or to replace a failed task, and sends a bad plan back with the reason.

use planaria_calls::{Question, agent_named};
use planaria_contracts::{excerpt, parse_json_reply};
use planaria_journal::names::PLANNER_AGENT;
use planaria_proto::{Assignment, Brief, Fault, FaultClass, JobKind, Plan, PlannedTask, outcome};
use planaria_team::{Planning, Team, check_plan};
use serde::Deserialize;
use serde_json::{Value, json};

pub const QUESTION: Question = Question { word, shape, read };

const SHAPE: &str = r#"{"tasks": [{"id": "t1", "agent": "NAME", "goal": "what to do", "needs": []}]}"#;
const QUOTED_FAULTS: usize = 10;
const QUOTED_TASKS: usize = 200;
const QUOTED_BYTES: usize = 2_000;

fn shape(_: JobKind) -> Value {
    let object = |properties: Value| {
        let required: Vec<&String> = properties.as_object().into_iter().flat_map(|it| it.keys()).collect();
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let text = json!({"type": "string"});
    let task = object(json!({"id": text, "agent": text, "goal": text, "needs": {"type": "array", "items": text}}));
    object(json!({"tasks": {"type": "array", "items": task}}))
}

fn word(team: &Team, assignment: &Assignment) -> (String, String) {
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
    let brief = assignment.brief();
    let user = if assignment.kind() == JobKind::Replan { replanning(brief) } else { format!("Goal: {}", brief.goal) };
    (system.trim_start().to_owned(), user)
}

fn replanning(brief: &Brief) -> String {
    let list = |tasks: &[PlannedTask]| -> String {
        let line =
            |task: &PlannedTask| format!("- {} ({}): {}\n", task.id, task.agent, excerpt(&task.goal, QUOTED_BYTES));
        if tasks.is_empty() { "(none)\n".into() } else { tasks.iter().take(QUOTED_TASKS).map(line).collect() }
    };
    let critiques = brief.reflections.iter().map(|it| format!("{} {} {}", it.evidence, it.diagnosis, it.fix));
    let writes = brief.writes.iter().map(|it| format!("It has already done this: {}({})", it.tool, it.arguments));
    let notes: String = critiques.chain(writes).map(|it| format!("- {}\n", excerpt(it.trim(), QUOTED_BYTES))).collect();
    format!(
        "Goal: {}\n\nThe task {} has failed:\n{notes}\nThese tasks are dropped:\n{}\n\
         These stay, and new tasks may need them:\n{}\n\
         Reply with only the new tasks that replace the dropped ones. Take another way than the one that failed.",
        brief.run_goal,
        brief.task,
        list(&brief.dropped),
        list(&brief.kept),
    )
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

fn read(team: &Team, assignment: &Assignment, text: &str) -> Result<outcome::Kind, Fault> {
    let bad = |reason: String| {
        Fault::new(FaultClass::BadPlan, format!("That plan cannot run: {reason}. Reply again, in this shape: {SHAPE}"))
    };
    let reply = Reply::deserialize(parse_json_reply(text).map_err(bad)?).map_err(|error| bad(error.to_string()))?;
    let planned = |Proposed { id, agent, goal, needs }| {
        let needs: indexmap::IndexSet<String> = needs.into_iter().flatten().map(String::from).collect();
        PlannedTask { id: id.into(), agent, goal, needs: needs.into_iter().collect() }
    };
    let tasks: Vec<PlannedTask> = reply.tasks.into_iter().map(planned).collect();
    let kept = if tasks.is_empty() { &[][..] } else { &assignment.brief().kept };
    let faults = check_plan(&[kept, &tasks].concat(), |name| team.agents.contains_key(name));
    match faults.is_empty() {
        true => Ok(outcome::Kind::Planned(Plan { tasks })),
        false => Err(bad(faults.iter().take(QUOTED_FAULTS).map(ToString::to_string).collect::<Vec<_>>().join("; "))),
    }
}

//! What an agent's model is told at the start of an attempt.

use planaria_contracts::excerpt;
use planaria_proto::{Assignment, JobKind, Reflection};
use planaria_team::Agent;

const QUOTED_BYTES: usize = 4_000;
const DRAFT_BYTES: usize = 32_000;

pub fn system(agent: &Agent, assignment: &Assignment) -> String {
    let duty = (assignment.kind() == JobKind::FinalAnswer)
        .then(|| "The tasks are done. Write the final answer to the goal from their outputs, and add no facts.".into());
    let shape = agent.output.as_ref().map(|schema| {
        format!(
            "Give your final answer as JSON alone, with no other text. It must fit this schema:\n{}",
            schema.source()
        )
    });
    paragraphs([agent.instructions.clone()].into_iter().chain(duty).chain(shape))
}

pub fn user(assignment: &Assignment) -> String {
    let brief = assignment.brief();
    let goals = match brief.run_goal.is_empty() {
        true => brief.goal.clone(),
        false => {
            format!("The team's goal: {}\n\nYour task, which is only a part of it: {}", brief.run_goal, brief.goal)
        }
    };
    let outputs = brief.outputs.iter().map(|needed| {
        let purpose = if needed.goal.is_empty() { String::new() } else { format!(" ({})", needed.goal) };
        format!("Output of task {}{purpose}:\n{}", needed.task, needed.answer.as_ref().map_or("", |it| &it.text))
    });
    let writes = brief.writes.iter().map(|write| {
        let [arguments, result] = [&write.arguments, &write.result].map(|text| excerpt(text, QUOTED_BYTES));
        format!("Already done, so do not do it again: {}({arguments}), which returned {result}", write.tool)
    });
    let rejected = brief
        .answer
        .iter()
        .map(|it| format!("This answer was not good enough, so improve on it:\n{}", excerpt(&it.text, DRAFT_BYTES)));
    let critiques = brief.reflections.iter().map(critique);
    paragraphs([goals].into_iter().chain(outputs).chain(writes).chain(critiques).chain(rejected))
}

fn critique(Reflection { diagnosis, fix, evidence, .. }: &Reflection) -> String {
    match fix.is_empty() {
        true => format!("An earlier attempt failed. {evidence}"),
        false => format!("An earlier attempt failed. {evidence}\nDiagnosis: {diagnosis}\nFix: {fix}"),
    }
}

fn paragraphs(texts: impl Iterator<Item = String>) -> String {
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

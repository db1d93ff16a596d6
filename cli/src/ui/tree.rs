//! Draws a story as a tree of tasks.

use console::{Color, Style};
use indexmap::IndexMap;
use planaria_journal::{JobState, Stage, names};
use planaria_proto::{Action, JobKind, Recovery, Usage};

use super::story::{Line, Mark, Story};
use super::text::{seconds, spending};

pub struct Branch {
    pub mark: Mark,
    pub title: String,
    pub usage: Usage,
    pub lines: Vec<Line>,
}

pub struct Pen {
    pub is_for_stderr: bool,
}

impl Pen {
    fn style(&self) -> Style {
        if self.is_for_stderr { Style::new().for_stderr() } else { Style::new() }
    }

    pub fn dim(&self, text: &str) -> String {
        self.style().dim().apply_to(text).to_string()
    }

    /// Faults and cures are coloured whole, so that the eye finds them first.
    pub fn marked(&self, mark: Mark, text: &str) -> String {
        let coloured = |colour, text: &str| self.style().fg(colour).apply_to(text).to_string();
        match mark {
            Mark::Good => format!("{} {text}", coloured(Color::Green, "✓")),
            Mark::Fault => coloured(Color::Red, &format!("✗ {text}")),
            Mark::Cure => coloured(Color::Yellow, &format!("↻ {text}")),
            Mark::Wait => format!("{} {text}", coloured(Color::Cyan, "…")),
            Mark::Plain => format!("· {text}"),
        }
    }

    pub fn draw(&self, branches: &[Branch], started_ms: u64) -> Vec<String> {
        let mut rows = Vec::new();
        for (place, Branch { mark, title, usage, lines }) in branches.iter().enumerate() {
            let (fork, stem) = if place + 1 == branches.len() { ("└─", "  ") } else { ("├─", "│ ") };
            let spent = if usage.model_calls > 0 { format!("  {}", spending(*usage)) } else { String::new() };
            rows.push(format!("{} {}{}", self.dim(fork), self.marked(*mark, title), self.dim(&spent)));
            for Line { at_ms, mark, text } in lines {
                let time = if *at_ms > 0 { seconds(at_ms.saturating_sub(started_ms)) } else { String::new() };
                rows.push(format!("{} {}", self.dim(&format!("{stem} {time:>6}")), self.marked(*mark, text)));
            }
        }
        rows
    }
}

fn announce(cure: Recovery) -> String {
    let what = match cure.action() {
        Action::Upgrade => "another attempt, on a stronger model",
        Action::Replan => "replan",
        _ => "another attempt, with the critique",
    };
    format!("{}: {what}", cure.class())
}

/// One for the planning, if any, and one for each task, with the lines of all its jobs.
pub fn branches(story: &Story) -> Vec<Branch> {
    let run = &story.run;
    let branch = |mark, title| Branch { mark, title, usage: Usage::default(), lines: Vec::new() };
    let unfinished = if run.ended.is_some() { Mark::Fault } else { Mark::Wait };
    let mut branches = IndexMap::new();
    if run.jobs.first().is_some_and(|job| job.kind == JobKind::Plan) {
        branches.insert(
            names::PLAN_TASK,
            branch(if run.graph.tasks.is_empty() { unfinished } else { Mark::Good }, "plan".into()),
        );
    }
    for (id, task) in &run.graph.tasks {
        let mark = match task.stage {
            Stage::Finished if task.latest.degraded => Mark::Cure,
            Stage::Finished => Mark::Good,
            Stage::Blocked(_) => Mark::Plain,
            Stage::Failed(_) => Mark::Fault,
            Stage::Replaced => Mark::Cure,
            _ => unfinished,
        };
        let title = match (id.as_str(), task.planned.goal.as_str()) {
            (names::FINAL_TASK, _) => "final answer".into(),
            (_, "") => id.clone(),
            (_, goal) => format!("{id} ({}): {}", task.planned.agent, story.detail.brief(goal)),
        };
        let remark = match (&task.stage, task.latest.degraded) {
            (Stage::Replaced, _) => " [replaced]",
            (Stage::Finished, true) => " [degraded]",
            _ => "",
        };
        branches.insert(id.as_str(), branch(mark, title + remark));
    }
    // A replan adds its tasks after the final answer.
    if let Some(place) = branches.get_index_of(names::FINAL_TASK) {
        branches.move_index(place, branches.len() - 1);
    }
    if run.jobs.last().is_some_and(|job| job.kind == JobKind::LastResort) {
        branches.insert(names::LAST_RESORT_TASK, branch(Mark::Cure, "on_failure".into()));
    }
    for (job, chapter) in run.jobs.iter().zip(&story.chapters) {
        let Some(Branch { usage, lines, .. }) = branches.get_mut(job.task.as_str()) else { continue };
        let untimed = |mark, text| Line { at_ms: 0, mark, text };
        lines.extend(job.cure.map(|cure| untimed(Mark::Cure, announce(cure))));
        *usage += chapter.usage;
        lines.extend(chapter.lines.iter().cloned());
        if job.state == JobState::Assigned {
            lines.extend(chapter.under_way.iter().map(|(_, call)| untimed(Mark::Wait, call.clone())));
        }
    }
    branches.into_values().collect()
}

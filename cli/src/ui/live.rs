//! The tree of a run, redrawn on a terminal while it works.

use std::convert::Infallible;
use std::time::Duration;

use console::{Term, truncate_str};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use planaria_journal::{Runs, now_ms};

use super::report::totals;
use super::story::{Mark, Story};
use super::text::seconds;
use super::tree::{Pen, branches};
use crate::host::Host;

const FRAME: Duration = Duration::from_millis(120);
const PEN: Pen = Pen { is_for_stderr: true };

/// Draws until it is dropped, and leaves nothing on the screen.
pub async fn draw(host: &Host, story: &mut Story) -> Infallible {
    let bar = host.progress.add(ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear));
    bar.set_style(ProgressStyle::with_template("{spinner} {msg}").expect("the template is valid"));
    loop {
        let began = std::time::Instant::now();
        bar.set_message(frame(&host.runs, story).await);
        bar.tick();
        // A large run is drawn less often, so that drawing takes a small part of the time.
        tokio::time::sleep(FRAME.max(began.elapsed() * 10)).await;
    }
}

async fn frame(runs: &Runs, story: &mut Story) -> String {
    if story.catch_up(runs).await.is_err() || story.run.started.is_none() {
        return String::new();
    }
    let (height, width) = Term::stderr().size();
    let elapsed = seconds(now_ms().saturating_sub(story.run.started_ms));
    let head = format!("run {} {}", story.run.id, PEN.dim(&format!("{elapsed} · {}", totals(story))));
    let rows = [head].into_iter().chain(fitted(story, usize::from(height).saturating_sub(4)));
    rows.map(|row| truncate_str(&row, usize::from(width).saturating_sub(3), "…").into_owned())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Leaves out what matters least until the tree fits: good news of finished tasks, old lines, then whole tasks.
pub fn fitted(story: &Story, height: usize) -> Vec<String> {
    let mut branches = branches(story);
    let size = |branches: &[super::tree::Branch]| branches.iter().map(|it| 1 + it.lines.len()).sum::<usize>();
    if size(&branches) > height {
        for branch in branches.iter_mut().filter(|branch| branch.mark == Mark::Good) {
            branch.lines.retain(|line| matches!(line.mark, Mark::Fault | Mark::Cure));
        }
    }
    if size(&branches) > height {
        let share = (height / branches.len()).saturating_sub(1).max(2);
        branches.iter_mut().for_each(|branch| drop(branch.lines.drain(..branch.lines.len().saturating_sub(share))));
    }
    if size(&branches) <= height {
        return PEN.draw(&branches, story.run.started_ms);
    }
    branches.sort_by_key(|branch| (branch.mark != Mark::Fault, branch.mark != Mark::Wait, branch.lines.is_empty()));
    branches.truncate(height);
    let mut rows = PEN.draw(&branches, story.run.started_ms);
    rows.truncate(height.saturating_sub(1));
    rows.push(PEN.dim(&format!("   … {} of {} tasks done", story.run.graph.settled, story.run.graph.tasks.len())));
    rows
}

//! How a run's end is told, and the exit code that goes with it.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stderr, stdout};
use std::process::ExitCode;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use futures::stream::{Stream, StreamExt};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use planaria_journal::RunObject;
use planaria_proto::{RequestKind, RunStatus, RunSummary, Usage};
use planaria_service::{BAD_INPUT, BadInput};

use super::story::{Detail, Mark, Story};
use super::text::{block, command, count, line, seconds, spending};
use super::tree::{Pen, branches};
use super::{live, note, print};
use crate::Shared;
use crate::host::Host;

/// The tree that stays on the terminal after a run. `show` has the rest.
const LAST_TREE_ROWS: usize = 60;

fn exit_code(status: RunStatus) -> u8 {
    match status {
        RunStatus::Succeeded => 0,
        RunStatus::Failed | RunStatus::Running => 1,
        RunStatus::Waiting => 3,
        RunStatus::Degraded => 4,
    }
}

pub fn json(run: &RunSummary) -> Result<String> {
    Ok(serde_json::to_string(&RunObject::from(run))?)
}

pub fn row(run: &RunSummary, id_width: usize, text: &str) -> String {
    let started = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(run.started_ms));
    format!("{:id_width$}  {:9}  {started}  {}  {}", run.id, run.status(), line(run.team_name(), 40), line(text, 100))
}

pub async fn report_one(
    host: &Host,
    id: &str,
    run: impl Future<Output = Result<RunSummary>>,
    shared: &Shared,
) -> Result<ExitCode> {
    let run = if stderr().is_terminal() {
        let mut story = Story::new(id, Detail::Normal);
        let run = tokio::select! { biased; run = run => run?, never = live::draw(host, &mut story) => match never {} };
        story.catch_up(&host.runs).await?;
        live::fitted(&story, LAST_TREE_ROWS).iter().for_each(note);
        run
    } else {
        note(format_args!("run {id}"));
        run.await?
    };
    let totals = describe_totals(run.usage.unwrap_or_default(), run.recoveries.len() as u64);
    note(ending(&run, &totals, &Pen { is_for_stderr: true }, shared));
    match &run.output {
        _ if shared.json => print(&json(&run)?)?,
        Some(answer) if stdout().is_terminal() => print(&block(&answer.text))?,
        Some(answer) => print(&answer.text)?,
        None => {}
    }
    Ok(exit_code(run.status()).into())
}

/// Prints each run as it settles. One that is refused costs no other its turn.
/// Exits with 1 if any failed, and else with the highest code.
pub async fn report_many(
    host: &Host,
    runs: impl Stream<Item = Result<RunSummary>>,
    shared: &Shared,
) -> Result<ExitCode> {
    let style = ProgressStyle::with_template("{spinner} {pos} runs, {per_sec:.1}").expect("the template is valid");
    let bar = host.progress.add(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear));
    let mut tally: BTreeMap<(u8, String), u64> = BTreeMap::new();
    let mut runs = std::pin::pin!(runs);
    while let Some(run) = runs.next().await {
        let end = match run {
            Err(refusal) if refusal.is::<BadInput>() => {
                bar.suspend(|| note(format_args!("error: {refusal}")));
                (BAD_INPUT, "refused".into())
            }
            run => {
                let run = run?;
                let result = run.output.as_ref().map(|it| &it.text).or(run.failure.as_ref().map(|it| &it.message));
                let text = if shared.json { json(&run)? } else { row(&run, 0, result.map_or("", String::as_str)) };
                if stdout().is_terminal() { bar.suspend(|| print(&text)) } else { print(&text) }?;
                (exit_code(run.status()), run.status().to_string())
            }
        };
        bar.inc(1);
        *tally.entry(end).or_default() += 1;
    }
    drop(bar);
    let ends: String = tally.iter().map(|((_, word), runs)| format!(", {runs} {word}")).collect();
    note(format_args!("{}{ends}", count(tally.values().sum(), "run")));
    let codes = || tally.keys().map(|(code, _)| *code);
    Ok(codes().find(|&code| code == exit_code(RunStatus::Failed)).or(codes().max()).unwrap_or(0).into())
}

pub fn whole_story(story: &Story, shared: &Shared) -> String {
    let (pen, run) = (Pen { is_for_stderr: false }, story.run.summary());
    let mut rows = vec![format!("{}: {}", line(run.team_name(), 128), story.detail.reason(run.goal()))];
    rows.extend(pen.draw(&branches(story), run.started_ms));
    rows.push(ending(&run, &totals(story), &pen, shared));
    rows.extend(run.output.as_ref().map(|answer| block(&answer.text)));
    rows.join("\n")
}

/// Includes the jobs that have not reported yet.
pub fn totals(story: &Story) -> String {
    let reported: usize = story.run.jobs.iter().map(|job| job.recoveries).sum();
    let retries = story.run.summary().recoveries.len() - reported;
    describe_totals(story.usage(), retries as u64 + story.chapters.iter().map(|it| it.recoveries).sum::<u64>())
}

fn describe_totals(usage: Usage, recoveries: u64) -> String {
    let (models, tools) = (count(usage.model_calls, "model call"), count(usage.tool_calls, "tool call"));
    format!("{models} · {tools} · {} · {}", count(recoveries, "recovery"), spending(usage))
}

/// The status, and what the user can do about it.
fn ending(run: &RunSummary, totals: &str, pen: &Pen, shared: &Shared) -> String {
    let (id, status) = (&run.id, run.status());
    let mark = match status {
        RunStatus::Succeeded => Mark::Good,
        RunStatus::Degraded => Mark::Cure,
        RunStatus::Failed => Mark::Fault,
        RunStatus::Running | RunStatus::Waiting => Mark::Wait,
    };
    let head = match status.is_final() {
        true => format!("run {id} {status} in {}", seconds(run.updated_ms.saturating_sub(run.started_ms))),
        false => format!("run {id} is {status}"),
    };
    let mut rows = vec![format!("{}  {}", pen.marked(mark, &head), pen.dim(totals))];
    rows.extend(run.failure.as_ref().map(|failure| format!("  {}: {}", failure.class(), line(&failure.message, 4000))));
    match status {
        RunStatus::Degraded if run.failure.is_some() => rows.push("  The answer is the one from `on_failure`.".into()),
        RunStatus::Degraded => rows.push("  The answer rests on an unhealed tool fault, or on a best draft.".into()),
        RunStatus::Running => rows.push(format!("  If its command died: {}", command(&format!("resume {id}"), shared))),
        _ => {}
    }
    for request in &run.waiting {
        let call = format!("{} {}", line(&request.tool, 256), block(&request.arguments));
        let (question, answers) = match request.kind() {
            RequestKind::Approval => ("May this call be made?", [("approve", ""), ("deny", "")]),
            RequestKind::Escalation => ("Try again, with a fresh budget?", [("approve", ""), ("deny", "")]),
            RequestKind::UnknownOutcome => {
                ("Did this call take effect?", [("resolve", " --done"), ("resolve", " --not-done")])
            }
        };
        rows.push(format!("  {question} {call}\n  Asked because: {}", line(&request.reason, 400)));
        rows.extend(
            answers
                .map(|(verb, flag)| format!("    {}", command(&format!("{verb} {id} {}{flag}", request.id), shared))),
        );
    }
    rows.join("\n")
}

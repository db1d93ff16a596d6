//! A run's logs, retold as lines for people.

use anyhow::Result;
use planaria_calls::Event;
use planaria_fabric::Position;
use planaria_journal::{JobState, Run, Runs, decode, names};
use planaria_proto::{Action, CallDeferred, CallFinished, CallStatus, Faulted, JobRecord, ToolCall, Usage, outcome};

use super::text::{count, line, seconds};

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Normal,
    Full,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mark {
    Good,
    Fault,
    Cure,
    Wait,
    Plain,
}

#[derive(Clone)]
pub struct Line {
    pub at_ms: u64,
    pub mark: Mark,
    pub text: String,
}

pub struct Story {
    pub run: Run,
    pub chapters: Vec<Chapter>,
    pub detail: Detail,
    position: Position,
}

/// What happened in one job.
#[derive(Default)]
pub struct Chapter {
    pub lines: Vec<Line>,
    pub usage: Usage,
    pub recoveries: u64,
    /// The calls that have started and not ended, by their place in the turn.
    pub under_way: Vec<(u32, String)>,
    /// The round that the log has reached.
    pub round: u32,
    calls: Vec<ToolCall>,
    position: Position,
    is_complete: bool,
}

impl Story {
    pub fn new(id: &str, detail: Detail) -> Self {
        Self { run: Run::new(id), chapters: Vec::new(), detail, position: Position::START }
    }

    pub async fn catch_up(&mut self, runs: &Runs) -> Result<()> {
        runs.catch_up(&mut self.run, &mut self.position).await?;
        self.chapters.resize_with(self.run.jobs.len(), Chapter::default);
        for ((number, chapter), job) in (0..).zip(&mut self.chapters).zip(&self.run.jobs) {
            if chapter.is_complete {
                continue;
            }
            for record in runs.fabric.read(&names::job_log(&self.run.id, number), chapter.position).await? {
                chapter.position = record.position;
                chapter.read(&record.bytes, self.detail);
            }
            chapter.is_complete = job.state == JobState::Closed;
        }
        Ok(())
    }

    pub fn usage(&self) -> Usage {
        let mut usage = Usage::default();
        self.chapters.iter().for_each(|chapter| usage += chapter.usage);
        usage
    }
}

impl Detail {
    /// Arguments, results and answers.
    pub fn brief(self, text: &str) -> String {
        line(text, if self == Self::Full { usize::MAX } else { 120 })
    }

    /// Whatever says why something went wrong.
    pub fn reason(self, text: &str) -> String {
        line(text, if self == Self::Full { usize::MAX } else { 400 })
    }
}

impl Chapter {
    fn read(&mut self, record: &[u8], detail: Detail) {
        match decode(record, |record: &JobRecord| record.min_reader) {
            Ok(JobRecord { at_ms, events, .. }) => {
                for event in events.into_iter().filter_map(|event| event.kind) {
                    let told = self.tell(&event, at_ms, detail);
                    self.lines.extend(told.map(|(mark, text)| Line { at_ms, mark, text }));
                    self.apply(event, detail);
                }
            }
            Err(error) => self.lines.push(Line { at_ms: 0, mark: Mark::Fault, text: error.to_string() }),
        }
    }

    fn apply(&mut self, event: Event, detail: Detail) {
        self.usage.count(&event);
        match event {
            Event::Claimed(claimed) => (self.round, self.under_way) = (claimed.round, Vec::new()),
            Event::ModelReplied(replied) => self.calls = replied.turn.unwrap_or_default().calls,
            Event::Recovering(recovering) => self.recoveries += u64::from(!recovering.is_free),
            Event::CallStarted(started) => self.under_way.push((started.call, self.call(started.call, detail))),
            Event::Faulted(Faulted { call: Some(call), .. })
            | Event::CallDeferred(CallDeferred { call })
            | Event::CallFinished(CallFinished { call, .. }) => self.under_way.retain(|(other, _)| *other != call),
            _ => {}
        }
    }

    fn call(&self, place: u32, detail: Detail) -> String {
        let call = self.calls.get(place as usize);
        call.map(|call| format!("{} {}", detail.brief(&call.alias), detail.brief(&call.arguments))).unwrap_or_default()
    }

    fn tell(&self, event: &Event, at_ms: u64, detail: Detail) -> Option<(Mark, String)> {
        Some(match event {
            Event::Claimed(claimed) if claimed.round == self.round => {
                (Mark::Cure, "resumed after an interruption".into())
            }
            Event::Faulted(faulted) => {
                let (fault, call) = (faulted.fault.as_ref()?, faulted.call.map(|call| self.call(call, detail) + " → "));
                (
                    Mark::Fault,
                    format!("{}{}: {}", call.unwrap_or_default(), fault.class(), detail.reason(&fault.message)),
                )
            }
            Event::Recovering(recovering) => {
                let cure = match recovering.recovery?.action() {
                    Action::Retry => format!("retry after {}", seconds(recovering.not_before_ms.saturating_sub(at_ms))),
                    Action::Fallback => format!("fallback to {}", recovering.fallback),
                    action => action.to_string(),
                };
                (Mark::Cure, if recovering.is_free { cure + " (free)" } else { cure })
            }
            Event::Compacted(it) => (Mark::Cure, format!("compacted the history to {} bytes (free)", it.bytes)),
            Event::CallDeferred(it) => {
                (Mark::Wait, format!("{} waits: down, or at a limit", self.call(it.call, detail)))
            }
            Event::Scored(scored) => tell_outcome(&outcome::Kind::Scored(scored.clone()), detail)?,
            Event::CallFinished(finished) => {
                let repairs = detail.reason(&finished.repairs.join(", "));
                let (mark, remark) = match finished.status() {
                    CallStatus::Done if !repairs.is_empty() => (Mark::Cure, &*format!("repaired ({repairs}): ")),
                    CallStatus::Done | CallStatus::Paged => (Mark::Good, ""),
                    CallStatus::Refused => (Mark::Plain, "refused: "),
                    CallStatus::Unhealed => (Mark::Fault, "not healed: "),
                    CallStatus::Recorded => (Mark::Good, "done before, so not repeated: "),
                    CallStatus::LastGood => (Mark::Cure, "last good result: "),
                };
                (mark, format!("{} → {remark}{}", self.call(finished.call, detail), detail.brief(&finished.result)))
            }
            Event::Checked(checked) if checked.passed => {
                (Mark::Good, format!("check {}", detail.brief(&checked.check)))
            }
            Event::Checked(checked) => {
                (Mark::Fault, format!("check {} → {}", detail.brief(&checked.check), detail.reason(&checked.evidence)))
            }
            Event::Decided(decision) => {
                let by = if decision.by.is_empty() { "a person" } else { &decision.by };
                (Mark::Cure, detail.reason(&format!("{by} said {} {}", decision.choice(), decision.reason)))
            }
            Event::Ended(ended) => tell_outcome(ended.kind.as_ref()?, detail)?,
            _ => return None,
        })
    }
}

fn tell_outcome(outcome: &outcome::Kind, detail: Detail) -> Option<(Mark, String)> {
    use outcome::Kind::*;
    Some(match outcome {
        Answered(answer) => (Mark::Plain, format!("answer: {}", detail.brief(&answer.text))),
        Rejected(it) => (Mark::Plain, format!("rejected answer: {}", detail.brief(&it.answer.as_ref()?.text))),
        Planned(plan) => (Mark::Good, format!("planned {}", count(plan.tasks.len() as u64, "task"))),
        Judged(it) => (if it.pass { Mark::Good } else { Mark::Fault }, format!("judge: {}", detail.reason(&it.reason))),
        Scored(it) => (Mark::Plain, detail.reason(&format!("score {} {}", it.score, it.feedback))),
        Reflected(it) => (Mark::Cure, detail.reason(&format!("reflect: {} Fix: {}", it.diagnosis, it.fix))),
        Failed(fault) => (Mark::Fault, format!("gave up ({}): {}", fault.class(), detail.reason(&fault.message))),
        Asked(it) => (Mark::Wait, detail.reason(&format!("{} for {} {}", it.kind(), it.tool, it.arguments))),
        Stopped(_) => (Mark::Plain, "stopped, as the run was failing".into()),
        Short(_) => return None,
    })
}

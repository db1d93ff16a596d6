//! Takes an answer through its schema, its checks in code and its score. The first that fails rejects it.

use planaria_calls::{Command, Event, Next, ToolOutcome};
use planaria_contracts::{excerpt, parse_json_reply};
use planaria_proto::{Answer, Brief, Checked, Fault, FaultClass, Outcome, Rejection, Scored, outcome};
use planaria_team::{Agent, Check, Scorer};
use serde_json::Value;

use crate::checks::{Case, name};
use crate::ledger::Ledger;

const EVIDENCE_BYTES: usize = 8_000;
const OUTPUT: &str = "output";
const SCORE: &str = "score";
const REPEAT: &str = "not a repeat";
const REPEAT_NOTE: &str = "The same answer was rejected before. ";

pub struct Review {
    pub answer: Answer,
    pub scored: Option<Scored>,
    pub is_inconclusive: bool,
    /// The answer's value, or why it is not JSON.
    output: Result<Value, String>,
    is_shape_checked: bool,
    passed: usize,
    rejection: Option<(FaultClass, String)>,
}

impl Review {
    pub fn new(agent: &Agent, text: &str) -> Self {
        let output = if agent.output.is_some() { parse_json_reply(text) } else { Ok(text.into()) };
        let answer = match &output {
            Ok(value) if agent.output.is_some() => Answer { text: value.to_string(), is_json: true },
            _ => Answer { text: text.to_owned(), is_json: false },
        };
        Self {
            answer,
            scored: None,
            is_inconclusive: false,
            output,
            is_shape_checked: agent.output.is_none(),
            passed: 0,
            rejection: None,
        }
    }

    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Checked(it @ Checked { check, passed: false, evidence, .. }) => {
                let evidence =
                    if check == REPEAT { evidence.clone() } else { format!("The check `{check}` failed: {evidence}") };
                (self.rejection, self.is_inconclusive) = (Some((it.class(), evidence)), it.is_inconclusive);
            }
            Event::Checked(_) if self.is_shape_checked => self.passed += 1,
            Event::Checked(_) => self.is_shape_checked = true,
            Event::Scored(scored) => self.scored = Some(scored.clone()),
            _ => {}
        }
    }

    /// The judge's checks come later, from the critic.
    fn due<'a>(&self, agent: &'a Agent) -> Option<(usize, &'a Check)> {
        agent.checks.iter().enumerate().filter(|(_, check)| !matches!(check, Check::Judge(_))).nth(self.passed)
    }

    pub fn next(&self, agent: &Agent, brief: &Brief, ledger: &Ledger) -> Next {
        if let Some((class, evidence)) = self.rejection.clone() {
            let rejection = Rejection { answer: Some(self.answer.clone()), evidence, class: class.into() };
            return Next::end(outcome::Kind::Rejected(rejection));
        }
        if let Some(repeat) = self.as_repeat(brief, ledger) {
            return Next::Record(repeat);
        }
        let output = match (&self.output, &agent.output) {
            (Err(reason), _) => return Next::Record(checked(OUTPUT, Err(reason.clone()))),
            (Ok(output), Some(schema)) if !self.is_shape_checked => {
                return Next::Record(checked(OUTPUT, schema.validate(output)));
            }
            (Ok(output), _) => output,
        };
        let case = Case { output, agent, brief, ledger };
        let run = |check| Next::Await(vec![Command::RunCheck { check, answer: self.answer.text.clone() }]);
        let scorer = agent.score.as_ref().filter(|_| self.scored.is_none()).map(|score| &score.scorer);
        Next::Record(match (self.due(agent), scorer) {
            (Some((_, it @ Check::Called(tool))), _) => {
                classed(FaultClass::Premature, &name(it), case.was_called(tool))
            }
            (Some((_, it @ Check::Grounded(fields))), _) => {
                classed(FaultClass::Ungrounded, &name(it), case.is_grounded(fields))
            }
            (Some((_, it @ Check::Expr(expression))), _) => checked(&name(it), case.holds(expression)),
            (Some((place, _)), _) => return run(Some(place)),
            (None, Some(Scorer::Expr(expression))) => scored(case.score(expression), expression.source()),
            (None, Some(Scorer::Command { .. })) => return run(None),
            (None, _) => return Next::end(outcome::Kind::Answered(self.answer.clone())),
        })
    }

    /// Checks can be slow, and a judge that is asked often enough will one day say yes.
    fn as_repeat(&self, brief: &Brief, ledger: &Ledger) -> Option<Event> {
        let fingerprint =
            (self.passed == 0 && !brief.reflections.is_empty()).then(|| ledger.fingerprint(&self.answer.text))?;
        let earlier = brief.reflections.iter().find(|earlier| earlier.fingerprint == fingerprint)?;
        let evidence = format!("{REPEAT_NOTE}{}", earlier.evidence.trim_start_matches(REPEAT_NOTE));
        Some(classed(earlier.class(), REPEAT, Err(evidence)))
    }

    pub fn record_command(&self, agent: &Agent, outcome: ToolOutcome) -> Event {
        let check = self.due(agent).map(|(_, check)| name(check));
        let name = check.as_deref().unwrap_or(SCORE);
        match outcome {
            ToolOutcome::Done(_) if check.is_some() => checked(name, Ok(())),
            ToolOutcome::Done(output) => {
                let (feedback, last) = output.trim_end().rsplit_once('\n').unwrap_or(("", &output));
                let score = last.trim().parse().ok().filter(|score: &f64| score.is_finite());
                scored(score.ok_or_else(|| format!("its last line is not a number: {last}")), feedback)
            }
            ToolOutcome::Refused(evidence) | ToolOutcome::Conflict(evidence) => checked(name, Err(evidence)),
            // No other answer would get the program to start.
            ToolOutcome::Faulted(fault) if fault.class() == FaultClass::Setup => {
                let fault = Fault { message: format!("the check `{name}` cannot run: {}", fault.message), ..fault };
                Event::Ended(Outcome { kind: Some(outcome::Kind::Failed(fault)) })
            }
            ToolOutcome::Faulted(fault) => Event::Checked(Checked {
                check: name.to_owned(),
                evidence: fault.message,
                class: FaultClass::FailedCheck.into(),
                is_inconclusive: true,
                passed: false,
            }),
        }
    }
}

fn scored(score: Result<f64, String>, feedback: &str) -> Event {
    match score {
        Ok(score) => Event::Scored(Scored { score, feedback: excerpt(feedback, EVIDENCE_BYTES).into_owned() }),
        Err(reason) => checked(SCORE, Err(reason)),
    }
}

fn checked(check: &str, verdict: Result<(), String>) -> Event {
    classed(FaultClass::FailedCheck, check, verdict)
}

fn classed(class: FaultClass, check: &str, verdict: Result<(), String>) -> Event {
    let passed = Checked { check: check.to_owned(), passed: true, ..Checked::default() };
    Event::Checked(match verdict {
        Ok(()) => passed,
        Err(it) => {
            Checked { passed: false, evidence: excerpt(&it, EVIDENCE_BYTES).into(), class: class.into(), ..passed }
        }
    })
}

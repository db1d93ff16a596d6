//! One process's hold on a job. It has no I/O, so a simulation can drive it as the actor does.

use planaria_journal::{Unreadable, decode};
use planaria_proto::{Claimed, FORMAT, JobEvent, JobRecord, Report, Stopped, outcome};

use crate::{Command, Event, Job, Machine, Next, Reply, ToolReply, ToolTry};

pub struct Session {
    machine: Box<dyn Machine>,
    under_way: Vec<Slot>,
    /// The calls under way that may change the world. They are never cut short.
    writes_under_way: Vec<Slot>,
    stopping: bool,
    draining: bool,
}

#[derive(Debug)]
pub enum Input {
    Replied(Reply),
    /// The run is failing.
    Stop,
    /// This process is ending.
    Drain,
    /// The deadline may have passed.
    Tick,
}

/// What to do, in this order.
#[derive(Debug, Default)]
pub struct Step {
    pub record: Option<JobRecord>,
    pub report: Option<Report>,
    /// The assignment's lease is settled.
    pub finished: bool,
    /// The assignment goes back to its queue.
    pub handed_back: bool,
    pub commands: Vec<Command>,
}

/// Matches a reply to its command.
#[derive(Clone, Copy, PartialEq)]
enum Slot {
    Model,
    Tool(u32),
    Check,
    Supervisor,
    Timer(u64),
}

impl Session {
    pub fn new(machine: Box<dyn Machine>) -> Self {
        Self { machine, under_way: Vec::new(), writes_under_way: Vec::new(), stopping: false, draining: false }
    }

    pub fn job(&self) -> &Job {
        self.machine.job()
    }

    pub fn replay(&mut self, record: &[u8]) -> Result<(), Unreadable> {
        for event in decode(record, |record: &JobRecord| record.min_reader)?.events {
            self.machine.apply(&event.kind.ok_or_else(|| Unreadable::Damaged("an event is empty".into()))?);
        }
        Ok(())
    }

    /// The process that began this round and has not ended it.
    pub fn rival(&self) -> Option<&str> {
        let job = self.job();
        (job.round == job.assignment.round && job.outcome.is_none()).then_some(&job.holder)
    }

    /// Takes the job up from where its log ends. An assignment that comes late does no work.
    pub fn claim(&mut self, holder: &str, inputs: Vec<Input>, now_ms: u64) -> Step {
        let job = self.job();
        let round = job.assignment.round;
        if job.round > round {
            return Step { finished: true, ..Step::default() };
        }
        if job.round == round && job.outcome.is_some() {
            return Step { finished: true, report: Some(self.machine.report()), ..Step::default() };
        }
        // A decision is for one request alone, however many rounds carry it.
        let decision = match job.outcome.as_ref().and_then(|outcome| outcome.kind.as_ref()) {
            Some(outcome::Kind::Asked(asked)) => job.assignment.decision.clone().filter(|it| it.request == asked.id),
            _ => None,
        };
        let mut events = Vec::new();
        self.record(Event::Claimed(Claimed { holder: holder.to_owned(), round, at_ms: now_ms }), &mut events);
        if let Some(decision) = decision {
            self.record(Event::Decided(decision), &mut events);
        }
        self.advance(events, inputs, now_ms)
    }

    pub fn handle(&mut self, inputs: Vec<Input>, now_ms: u64) -> Step {
        self.advance(Vec::new(), inputs, now_ms)
    }

    fn advance(&mut self, mut events: Vec<JobEvent>, inputs: Vec<Input>, now_ms: u64) -> Step {
        let is_late = now_ms >= self.job().deadline_ms;
        self.stopping |= inputs.iter().any(|input| matches!(input, Input::Stop));
        self.draining |= inputs.iter().any(|input| matches!(input, Input::Drain));
        let is_halting = self.stopping || self.draining || is_late;
        for input in inputs {
            match input {
                // It would store the intent of a call that never leaves.
                Input::Replied(Reply::Tool { reply: ToolReply::Admitted(_), .. }) if is_halting => {}
                Input::Replied(reply) => self.take(reply, &mut events),
                _ => {}
            }
        }
        let mut step = Step::default();
        while self.job().outcome.is_none() {
            let next = match (self.stopping, is_late, self.draining) {
                (false, false, false) => self.machine.next(now_ms),
                _ if !self.writes_under_way.is_empty() => break,
                (true, ..) => Next::end(outcome::Kind::Stopped(Stopped {})),
                (_, true, _) => Next::end(Job::out_of_time()),
                _ => {
                    step.handed_back = true;
                    break;
                }
            };
            match next {
                Next::Record(event) => self.record(event, &mut events),
                Next::Await(commands) => {
                    step.commands = commands.into_iter().filter(|command| self.begin(command)).collect();
                    break;
                }
            }
        }
        step.finished = self.job().outcome.is_some();
        step.report = step.finished.then(|| self.machine.report());
        step.record = (!events.is_empty()).then_some(JobRecord { min_reader: FORMAT, at_ms: now_ms, events });
        step
    }

    fn take(&mut self, reply: Reply, events: &mut Vec<JobEvent>) {
        let slot = match &reply {
            Reply::Model(_) => Slot::Model,
            Reply::Tool { call, .. } => Slot::Tool(*call),
            Reply::Check(_) => Slot::Check,
            Reply::Advice(_) => Slot::Supervisor,
            Reply::Woke { until_ms } => Slot::Timer(*until_ms),
        };
        self.under_way.retain(|&other| other != slot);
        self.writes_under_way.retain(|&other| other != slot);
        for event in self.machine.react(reply) {
            self.record(event, events);
        }
    }

    /// Whether the command is new.
    fn begin(&mut self, command: &Command) -> bool {
        let slot = match command {
            Command::AskModel(_) => Slot::Model,
            Command::CallTool(ToolTry { call, .. })
            | Command::AwaitTool { call, .. }
            | Command::Recall { call, .. } => Slot::Tool(*call),
            Command::RunCheck { .. } => Slot::Check,
            Command::Supervise(_) => Slot::Supervisor,
            Command::Sleep { until_ms } => Slot::Timer(*until_ms),
        };
        if self.under_way.contains(&slot) {
            return false;
        }
        self.under_way.push(slot);
        if matches!(command, Command::CallTool(call) if call.effect.is_recorded()) {
            self.writes_under_way.push(slot);
        }
        true
    }

    fn record(&mut self, event: Event, events: &mut Vec<JobEvent>) {
        self.machine.apply(&event);
        events.push(JobEvent { kind: Some(event) });
    }
}

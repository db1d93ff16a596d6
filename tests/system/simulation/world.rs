//! Logs, queues and processes. Each append, send, acknowledgement and call is a point at which all may crash.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use planaria_calls::{
    Command, Consultation, Event, Input, Machine, ModelCall, Reply, Session, Step, ToolOutcome, ToolReply, ToolTry,
};
use planaria_fabric::Letter;
use planaria_journal::{Run, names};
use planaria_models::{Completion, Entry};
use planaria_proto::run_message::Kind;
use planaria_proto::{
    Assignment, Choice, Decision, JobKind, JobRecord, Message, RequestKind, RunMessage, RunStarted, Usage,
};
use planaria_team::Team;
use planaria_tools::Offer;
use planaria_worker::{Attempt, admit};

use super::script::{self, Outside};

const RUN: &str = "r1";

#[derive(Clone, Copy, Debug, Default)]
pub struct Mishaps {
    pub crash_at: Option<usize>,
    /// The chances, at each opportunity, of a crash, a doubled letter, and a live job being handed to a rival.
    pub crashes: f64,
    pub repeats: f64,
    pub takeovers: f64,
    /// The chance that a call must wait at its gate.
    pub queues: f64,
}

struct Crash;

struct Worker {
    letter: usize,
    assignment: Arc<Assignment>,
    session: Session,
    /// The length of the job's log, as this worker knows it.
    position: usize,
    commands: Vec<Command>,
    replies: Vec<Reply>,
}

pub struct World {
    pub outside: Outside,
    pub points: usize,
    pub crashes: usize,
    pub fenced_out: usize,
    pub doubts_settled: usize,
    team: Arc<Team>,
    mishaps: Mishaps,
    dice: fastrand::Rng,
    now_ms: u64,
    run_log: Vec<Vec<u8>>,
    job_logs: HashMap<u32, Vec<JobRecord>>,
    letters: BTreeMap<usize, Letter>,
    letters_sent: usize,
    workers: Vec<Worker>,
}

impl World {
    pub fn new(seed: u64, mishaps: Mishaps, team: Arc<Team>) -> Self {
        let start = Kind::Start(RunStarted { goal: "Work.".into(), ..RunStarted::default() });
        let mut world = Self {
            outside: Outside::default(),
            points: 0,
            crashes: 0,
            fenced_out: 0,
            doubts_settled: 0,
            team,
            mishaps,
            dice: fastrand::Rng::with_seed(seed),
            now_ms: 1,
            run_log: Vec::new(),
            job_logs: HashMap::new(),
            letters: BTreeMap::new(),
            letters_sent: 0,
            workers: Vec::new(),
        };
        let start = world.letter(start);
        world.post(start);
        world
    }

    /// Always from the log, so the orchestrator is as good as crashed after each message.
    pub fn run(&self) -> Run {
        let mut run = Run::new(RUN);
        self.run_log.iter().for_each(|record| run.absorb(record).unwrap());
        run
    }

    pub fn play(&mut self) {
        for _ in 0..10_000 {
            if self.letters.is_empty() && self.workers.is_empty() && !self.answer_a_request() {
                return assert!(self.run().ended.is_some(), "the run is stuck");
            }
            self.now_ms += 1;
            if self.tick().is_err() {
                self.crashes += 1;
                self.workers.clear();
            }
        }
        panic!("the run does not end");
    }

    fn tick(&mut self) -> Result<(), Crash> {
        let is_takeover = self.dice.f64() < self.mishaps.takeovers;
        let is_free = |id: &usize| is_takeover || self.workers.iter().all(|worker| worker.letter != *id);
        let free: Vec<usize> = self.letters.keys().copied().filter(is_free).collect();
        let choice = self.dice.usize(..free.len() + self.workers.len());
        match free.get(choice) {
            Some(&id) if self.letters[&id].queue == names::ORCHESTRATOR_QUEUE => self.orchestrate(id),
            Some(&id) => self.claim(id, is_takeover),
            None => {
                let worker = self.workers.swap_remove(choice - free.len());
                self.work(worker)
            }
        }
    }

    fn point(&mut self) -> Result<(), Crash> {
        self.points += 1;
        let is_unlucky = self.dice.f64() < self.mishaps.crashes;
        if is_unlucky || self.mishaps.crash_at == Some(self.points) { Err(Crash) } else { Ok(()) }
    }

    /// Its id comes from the dice, since the run's first one seeds the jitter.
    fn letter(&mut self, kind: Kind) -> Letter {
        let message = RunMessage { id: self.dice.u64(..).to_string(), kind: Some(kind), ..RunMessage::default() };
        Letter { queue: names::ORCHESTRATOR_QUEUE.into(), run: RUN.into(), body: message.encode_to_vec().into() }
    }

    fn post(&mut self, letter: Letter) {
        for _ in 0..1 + usize::from(self.dice.f64() < self.mishaps.repeats) {
            self.letters_sent += 1;
            self.letters.insert(self.letters_sent, letter.clone());
        }
    }

    /// In the order of NATS, where a crash may come between any two parts.
    fn send_and_settle(&mut self, letters: Vec<Letter>, settle: Option<usize>) -> Result<(), Crash> {
        for letter in letters {
            self.post(letter);
            self.point()?;
        }
        match settle.and_then(|id| self.letters.remove(&id)) {
            Some(_) => self.point(),
            None => Ok(()),
        }
    }

    fn orchestrate(&mut self, id: usize) -> Result<(), Crash> {
        let message = RunMessage::decode(self.letters[&id].body.clone()).unwrap();
        let step = planaria_orchestrator::decide(&mut self.run(), &self.team, &message, self.now_ms);
        if let Some(record) = step.record {
            self.run_log.push(record.encode_to_vec());
            self.point()?;
        }
        self.send_and_settle(step.letters, Some(id))
    }

    fn claim(&mut self, letter: usize, is_takeover: bool) -> Result<(), Crash> {
        let assignment = Arc::new(Assignment::decode(self.letters[&letter].body.clone()).unwrap());
        let (team, job) = (self.team.clone(), assignment.clone());
        let machine: Box<dyn Machine> = match assignment.kind() {
            JobKind::Attempt | JobKind::FinalAnswer | JobKind::LastResort => Box::new(Attempt::new(team, job)),
            JobKind::Plan | JobKind::Replan => {
                Box::new(Consultation::new(team, job, planaria_orchestrator::planner::QUESTION))
            }
            JobKind::Judge | JobKind::Reflect | JobKind::Score => {
                Box::new(Consultation::new(team, job, planaria_critic::QUESTION))
            }
        };
        let mut session = Session::new(machine);
        let log = self.job_logs.entry(assignment.job).or_default();
        log.iter().for_each(|record| session.replay(&record.encode_to_vec()).unwrap());
        let is_held = self.workers.iter().any(|it| it.assignment.job == assignment.job && it.position == log.len());
        if session.rival().is_some() && is_held && !is_takeover {
            return Ok(());
        }
        let step = session.claim("worker", Vec::new(), self.now_ms);
        let worker = Worker { letter, assignment, session, position: log.len(), commands: vec![], replies: vec![] };
        self.store(worker, step)
    }

    fn store(&mut self, mut worker: Worker, step: Step) -> Result<(), Crash> {
        if let Some(record) = step.record {
            let log = self.job_logs.entry(worker.assignment.job).or_default();
            if log.len() != worker.position {
                self.fenced_out += 1;
                return Ok(());
            }
            log.push(record);
            worker.position += 1;
            self.point()?;
        }
        let report = step.report.map(|report| self.letter(Kind::Report(report)));
        self.send_and_settle(report.into_iter().collect(), step.finished.then_some(worker.letter))?;
        if !step.finished {
            worker.commands.extend(step.commands);
            self.workers.push(worker);
        }
        Ok(())
    }

    fn work(&mut self, mut worker: Worker) -> Result<(), Crash> {
        let choice = self.dice.usize(..worker.commands.len() + worker.replies.len());
        if choice >= worker.commands.len() {
            let stop = self.run().failing.map(|_| Input::Stop);
            let inputs = worker.replies.drain(..).map(Input::Replied).chain(stop).collect();
            let step = worker.session.handle(inputs, self.now_ms);
            return self.store(worker, step);
        }
        let command = worker.commands.swap_remove(choice);
        self.assert_is_new(&worker, &command);
        worker.replies.push(self.perform(&worker.assignment, command));
        self.workers.push(worker);
        self.point()
    }

    /// By the log alone: a call leaves only after its intent is stored, and never after its result is.
    fn assert_is_new(&self, worker: &Worker, command: &Command) {
        let records = &self.job_logs[&worker.assignment.job][..worker.position];
        let events: Vec<&Event> = records.iter().flat_map(|it| &it.events).filter_map(|it| it.kind.as_ref()).collect();
        let is_reply = |event: &&Event| matches!(event, Event::ModelReplied(_));
        match command {
            Command::AskModel(ModelCall { history, .. }) => {
                let turns = history.iter().filter(|entry| matches!(***entry, Entry::Turn { .. })).count();
                assert_eq!(turns, events.iter().copied().filter(is_reply).count(), "a model call is repeated");
            }
            Command::CallTool(ToolTry { call, .. }) => {
                let turn = events.rsplit(is_reply).next().unwrap();
                assert!(turn.iter().any(|event| matches!(event, Event::CallStarted(it) if it.call == *call)));
                assert!(!turn.iter().any(|event| matches!(event, Event::CallFinished(it) if it.call == *call)));
            }
            _ => {}
        }
    }

    fn perform(&mut self, job: &Assignment, command: Command) -> Reply {
        match command {
            Command::AskModel(ModelCall { model, history, .. }) => {
                let offers: Vec<Offer> = self.team.tools.iter().map(|(name, it)| Offer::declared(name, it)).collect();
                let usage = Usage { model_calls: 1, input_tokens: 10, ..Usage::default() };
                let reply = script::reply(&model, job, &history).and_then(|turn| admit(turn, &offers));
                Reply::Model(Completion { usage, reply })
            }
            Command::CallTool(ToolTry { call, .. }) if self.dice.f64() < self.mishaps.queues => {
                Reply::Tool { call, reply: ToolReply::Deferred }
            }
            Command::CallTool(it) => {
                let outcome = self.outside.call(it.fallback.as_ref().unwrap_or(&it.tool), &it.arguments, it.no_cache);
                Reply::Tool { call: it.call, reply: outcome.into() }
            }
            Command::AwaitTool { call, .. } => Reply::Tool { call, reply: ToolReply::Admitted(Ok(())) },
            Command::Recall { call, .. } => Reply::Tool { call, reply: ToolReply::Recalled(None) },
            Command::RunCheck { .. } => Reply::Check(ToolOutcome::Done(String::new())),
            Command::Supervise(step) => Reply::Advice(planaria_supervisor::advise(&step)),
            Command::Sleep { until_ms } => {
                self.now_ms = self.now_ms.max(until_ms);
                Reply::Woke { until_ms }
            }
        }
    }

    /// A person who approves everything, and looks outside to see whether a write took effect.
    fn answer_a_request(&mut self) -> bool {
        let Some(request) = self.run().summary().waiting.pop() else { return false };
        let is_done = self.outside.writes_by_tool().iter().any(|(tool, _)| *tool == request.tool);
        let choice = match request.kind() {
            RequestKind::Approval | RequestKind::Escalation => Choice::Approve,
            RequestKind::UnknownOutcome if is_done => Choice::Done,
            RequestKind::UnknownOutcome => Choice::NotDone,
        };
        self.doubts_settled += usize::from(choice != Choice::Approve);
        let decision = Decision { request: request.id.clone(), choice: choice.into(), ..Decision::default() };
        let letter = self.letter(Kind::Decision(decision));
        self.post(letter);
        true
    }
}

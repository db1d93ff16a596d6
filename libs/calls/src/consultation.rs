//! A job that puts one question to a model, and asks again until the reply has the right shape.

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use planaria_models::{Entry, Opening};
use planaria_proto::{Assignment, Fault, JobKind, ModelReplied, Turn, outcome};
use planaria_team::Team;
use serde_json::Value;

use crate::{Caller, Command, Event, Hands, Hosting, Job, Machine, Next, Reply, Role};

/// How the planner and the critic word a job and read its reply.
#[derive(Clone, Copy)]
pub struct Question {
    /// Gives the system prompt and the user prompt.
    pub word: fn(&Team, &Assignment) -> (String, String),
    /// The reply's JSON Schema.
    pub shape: fn(JobKind) -> Value,
    /// A fault's message goes back to the model.
    pub read: fn(&Team, &Assignment, &str) -> Result<outcome::Kind, Fault>,
}

pub struct Consultation {
    job: Job,
    question: Question,
    unread: Option<String>,
}

impl Consultation {
    pub fn new(team: Arc<Team>, assignment: Arc<Assignment>, question: Question) -> Self {
        Self { job: Job::new(team, assignment), question, unread: None }
    }
}

impl Machine for Consultation {
    fn job(&self) -> &Job {
        &self.job
    }

    fn apply(&mut self, event: &Event) {
        self.job.apply(event);
        match event {
            Event::ModelReplied(ModelReplied { turn: Some(turn), .. }) => {
                // No tools were offered, so any calls are left out.
                let said = Turn { text: turn.text.clone(), ..Turn::default() };
                self.job.history.push(Entry::Turn { turn: said, results: Vec::new() });
                self.unread = Some(turn.text.clone());
            }
            Event::Faulted(_) => self.unread = None,
            _ => {}
        }
    }

    fn react(&self, reply: Reply) -> Vec<Event> {
        match reply {
            Reply::Model(completion) => vec![Job::record_completion(completion)],
            _ => Vec::new(),
        }
    }

    fn next(&self, now_ms: u64) -> Next {
        match self.unread.as_ref().map(|text| (self.question.read)(&self.job.team, &self.job.assignment, text)) {
            Some(Ok(outcome)) => Next::end(outcome),
            Some(Err(fault)) => Next::Record(Job::record_fault(fault)),
            None => self.job.ask_model(now_ms),
        }
    }
}

pub struct Consultant {
    caller: Caller,
    question: Question,
}

impl Consultant {
    /// Takes the jobs of this queue until the process drains.
    pub async fn serve(hosting: &Hosting, queue: &str, question: Question) -> Result<(), planaria_journal::Error> {
        crate::serve(hosting, queue.into(), move |caller| Arc::new(Self { caller, question })).await
    }
}

impl Role for Consultant {
    fn machine(&self, assignment: &Arc<Assignment>) -> Box<dyn Machine> {
        Box::new(Consultation::new(self.caller.team.clone(), assignment.clone(), self.question))
    }

    fn hands(self: Arc<Self>, assignment: &Arc<Assignment>) -> Box<dyn Hands> {
        let (system, user) = (self.question.word)(&self.caller.team, assignment);
        let output = Some((self.question.shape)(assignment.kind()));
        let opening = Arc::new(Opening { system, user, tools: Arc::new([]), output, job: assignment.clone() });
        Box::new(Asker { consultant: self, opening })
    }
}

struct Asker {
    consultant: Arc<Consultant>,
    opening: Arc<Opening>,
}

impl Hands for Asker {
    fn perform(&self, command: Command) -> LocalBoxFuture<'static, Reply> {
        let Command::AskModel(call) = command else { unreachable!("a consultation only asks its model") };
        let (consultant, opening) = (self.consultant.clone(), self.opening.clone());
        Box::pin(async move { Reply::Model(consultant.caller.ask(opening, call).await) })
    }
}

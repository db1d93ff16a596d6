//! A job that puts one question to a model, and asks again until the reply has the right shape.

use std::sync::Arc;

use futures::future::LocalBoxFuture;
use planaria_models::{Entry, InProcess, Models, Opening, Prompt};
use planaria_proto::{Assignment, Fault, ModelReplied, Turn, outcome};
use planaria_team::Team;

use crate::{Command, Event, Hands, Job, Machine, Next, Reply, Role};

/// How the planner and the critic word a job and read its reply.
#[derive(Clone, Copy)]
pub struct Question {
    /// Gives the model's name, the system prompt and the user prompt.
    pub word: fn(&Team, &Assignment) -> (String, String, String),
    /// A fault's message goes back to the model.
    pub read: fn(&Team, &Assignment, &str) -> Result<outcome::Kind, Fault>,
}

pub struct Consultation {
    job: Job,
    team: Arc<Team>,
    question: Question,
    unread: Option<String>,
}

impl Consultation {
    pub fn new(team: Arc<Team>, assignment: Arc<Assignment>, question: Question) -> Self {
        Self { job: Job::new(assignment), team, question, unread: None }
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
                if !turn.text.trim().is_empty() {
                    let turn = Turn { text: turn.text.clone(), ..Turn::default() };
                    self.job.history.push(Arc::new(Entry::Turn { turn, results: Vec::new() }));
                }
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
        match self.unread.as_ref().map(|text| (self.question.read)(&self.team, &self.job.assignment, text)) {
            Some(Ok(outcome)) => Next::end(outcome),
            Some(Err(fault)) => Next::Record(Job::record_fault(fault)),
            None => self.job.ask_model(now_ms),
        }
    }
}

pub struct Consultant {
    team: Arc<Team>,
    models: Models,
    question: Question,
}

impl Consultant {
    pub fn new(team: Arc<Team>, in_process: Option<Arc<dyn InProcess>>, question: Question) -> Self {
        Self { models: Models::new(team.clone(), in_process), team, question }
    }
}

impl Role for Consultant {
    fn machine(&self, assignment: &Arc<Assignment>) -> Box<dyn Machine> {
        Box::new(Consultation::new(self.team.clone(), assignment.clone(), self.question))
    }

    fn hands(self: Arc<Self>, assignment: &Arc<Assignment>) -> Box<dyn Hands> {
        let (model, system, user) = (self.question.word)(&self.team, assignment);
        let opening = Arc::new(Opening { system, user, tools: Arc::new([]), job: assignment.clone() });
        Box::new(Asker { consultant: self, model, opening })
    }
}

struct Asker {
    consultant: Arc<Consultant>,
    model: String,
    opening: Arc<Opening>,
}

impl Hands for Asker {
    fn perform(&self, command: Command) -> LocalBoxFuture<'static, Reply> {
        let Command::AskModel { history } = command else { unreachable!("a consultation only asks its model") };
        let (consultant, model) = (self.consultant.clone(), self.model.clone());
        let prompt = Prompt { opening: self.opening.clone(), history };
        Box::pin(async move { Reply::Model(consultant.models.complete(&model, &prompt).await) })
    }
}

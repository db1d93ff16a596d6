//! The calls under `/v1/runs`.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use planaria_journal::{Error, RunObject, new_run_id};
use planaria_proto::{Choice, Decision, RunSummary};
use planaria_team::Team;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Api, Problem};

type Body = Result<Bytes, BytesRejection>;
type Params = Result<Query<Options>, QueryRejection>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Options {
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    goal: String,
    team: Option<String>,
    id: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    decision: Word,
    by: Option<String>,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Word {
    Approve,
    Deny,
    Done,
    NotDone,
}

pub async fn start(api: State<Arc<Api>>, params: Params, headers: HeaderMap, body: Body) -> Result<Response, Problem> {
    api.guard.may_start(&headers)?;
    let (wait, Start { goal, team, id }) = (wait_of(params)?, parse(body)?);
    // Their slices would keep the connection's read buffer alive for the whole run.
    drop(headers);
    let (team, id) = (api.team(team.as_deref())?, id.unwrap_or_else(new_run_id));
    api.reply(&id, api.runs.start(team, &id, &goal, wait)).await
}

pub async fn read(api: State<Arc<Api>>, Path(id): Path<String>, params: Params) -> Result<Response, Problem> {
    match wait_of(params)? {
        true => api.reply(&id, api.runs.settled(&id)).await,
        false => api.reply(&id, async { Ok(api.runs.load(&id).await?.summary()) }).await,
    }
}

pub async fn decide(
    api: State<Arc<Api>>,
    Path((id, request)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Problem> {
    api.guard.may_decide(&headers)?;
    let Answer { decision, by, reason } = parse(body)?;
    let choice = match decision {
        Word::Approve => Choice::Approve,
        Word::Deny => Choice::Deny,
        Word::Done => Choice::Done,
        Word::NotDone => Choice::NotDone,
    };
    let (by, reason) = (by.unwrap_or_default(), reason.unwrap_or_default());
    api.reply(&id, api.runs.decide(&id, Decision { request, choice: choice.into(), by, reason })).await
}

fn wait_of(params: Params) -> Result<bool, Problem> {
    params.map(|options| options.wait).map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))
}

fn parse<T: DeserializeOwned>(body: Body) -> Result<T, Problem> {
    let body = body.map_err(|rejection| Problem::new(rejection.status(), rejection.body_text()))?;
    let bad = |reason: String| Problem::new(StatusCode::BAD_REQUEST, format!("cannot read the body: {reason}"));
    // Going through a map refuses an array, which serde would take for the fields in order.
    let fields: serde_json::Map<_, _> = serde_json::from_slice(&body).map_err(|error| bad(error.to_string()))?;
    T::deserialize(fields).map_err(|error| bad(error.to_string()))
}

impl Api {
    fn team(&self, name: Option<&str>) -> Result<&Arc<Team>, Problem> {
        let found = match (name, self.teams.as_slice()) {
            (None, [only]) => Some(only),
            _ => self.teams.iter().find(|team| Some(team.name.as_str()) == name),
        };
        found.ok_or_else(|| {
            let names: Vec<&str> = self.teams.iter().map(|team| team.name.as_str()).collect();
            Problem::new(StatusCode::BAD_REQUEST, format!("`team` must be one of: {}", names.join(", ")))
        })
    }

    async fn reply(&self, id: &str, run: impl Future<Output = Result<RunSummary, Error>>) -> Result<Response, Problem> {
        let unavailable = |message: String| Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, message));
        if !self.runs.fabric.is_ready() {
            return unavailable("the store cannot be reached. Try again".into());
        }
        match self.drain.run_until_cancelled(run).await {
            Some(run) => Ok(Json(RunObject::from(&run?)).into_response()),
            None => unavailable(format!("this server is stopping. Ask again with the id `{id}`; no work is repeated")),
        }
    }
}

//! The HTTP API: callers send goals, never team files.

mod guard;
mod problem;
mod runs;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};
use planaria_journal::{MAX_GOAL_BYTES, Runs};
use planaria_service::{BadInput, Service, Settings};
use planaria_team::Team;
use tokio_util::sync::CancellationToken;

use guard::Guard;
use problem::Problem;

const DEFAULT_ADDRESS: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 7700);
/// Room for the longest goal, with every character escaped.
const MAX_BODY_BYTES: usize = 8 * MAX_GOAL_BYTES;

struct Api {
    runs: Runs,
    teams: Vec<Arc<Team>>,
    guard: Guard,
    drain: CancellationToken,
}

pub fn load_teams(paths: &[PathBuf]) -> Result<Vec<Arc<Team>>, BadInput> {
    let mut teams: Vec<Arc<Team>> = Vec::new();
    for path in paths {
        let team = Team::load(path).map_err(BadInput::from_cause)?;
        if let Some(other) = teams.iter().find(|other| other.name == team.name) {
            let (one, other, name) = (path.display(), other.path.display(), &team.name);
            return Err(BadInput(format!("{one} and {other} both have `name: {name}`. Rename one")));
        }
        teams.push(Arc::new(team));
    }
    Ok(teams)
}

/// Serves these teams until the service drains.
pub fn listen(service: &Service, settings: &Settings, runs: Runs, teams: Vec<Arc<Team>>) -> anyhow::Result<()> {
    let address = settings.listen.unwrap_or(SocketAddr::from(DEFAULT_ADDRESS));
    let api = Arc::new(Api { runs, teams, guard: Guard::from_env(address)?, drain: service.drain.clone() });
    let routes = Router::new()
        .route("/v1/runs", post(runs::start))
        .route("/v1/runs/{id}", get(runs::read))
        .route("/v1/runs/{id}/requests/{request}", post(runs::decide))
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such path"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(middleware::from_fn_with_state(api.clone(), guard::admit))
        .with_state(api);
    service.listen(address, routes)
}

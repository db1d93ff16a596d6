//! All four roles in one process.

use std::sync::Arc;

use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use indicatif::MultiProgress;
use planaria_fabric::Embedded;
use planaria_journal::names::WORK_QUEUE_PREFIX;
use planaria_journal::{Error, Runs};
use planaria_models::InProcess;
use tokio_util::sync::CancellationToken;

/// Works until `drain` is cancelled, with a worker for each pool that `pools` names, now or later.
pub async fn serve(
    runs: Runs,
    pools: BoxStream<'static, String>,
    slots: usize,
    progress: MultiProgress,
    drain: CancellationToken,
) -> Result<(), Error> {
    let local = local_model(progress);
    let workers = pools.take_until(drain.cancelled()).map(Ok).try_for_each_concurrent(None, |pool| {
        let (runs, local, drain) = (runs.clone(), local.clone(), drain.clone());
        async move { planaria_worker::serve(runs, &pool, slots, local, drain).await }
    });
    let supervisor = async { Ok(planaria_supervisor::serve(runs.fabric.clone(), drain.clone()).await?) };
    tokio::try_join!(
        supervisor,
        planaria_orchestrator::serve(runs.clone(), slots, local.clone(), drain.clone()),
        planaria_critic::serve(runs.clone(), slots, local.clone(), drain.clone()),
        workers,
    )?;
    Ok(())
}

/// A resumed run keeps its own team file, so pools are learnt from the work that turns up.
pub fn pools_in(store: &Embedded) -> BoxStream<'static, String> {
    store.queue_names().filter_map(async |queue| queue.strip_prefix(WORK_QUEUE_PREFIX).map(str::to_owned)).boxed()
}

#[cfg(feature = "local")]
fn local_model(progress: MultiProgress) -> Option<Arc<dyn InProcess>> {
    Some(Arc::new(crate::local::LocalModels::new(progress)))
}

#[cfg(not(feature = "local"))]
fn local_model(_: MultiProgress) -> Option<Arc<dyn InProcess>> {
    None
}

//! All four roles in one process.

use std::sync::Arc;

use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use indicatif::MultiProgress;
use planaria_calls::Hosting;
use planaria_fabric::Embedded;
use planaria_journal::Error;
use planaria_journal::names::WORK_QUEUE_PREFIX;
use planaria_models::InProcess;

/// Works until the process drains, with a worker for each pool that `pools` names, now or later.
pub async fn serve(
    mut hosting: Hosting,
    pools: BoxStream<'static, String>,
    progress: MultiProgress,
) -> Result<(), Error> {
    hosting.in_process = local_model(progress);
    let hosting = &hosting;
    let pools = pools.take_until(hosting.drain.cancelled()).map(Ok);
    let workers =
        pools.try_for_each_concurrent(None, |pool| async move { planaria_worker::serve(hosting, &pool).await });
    let supervisor =
        async { Ok(planaria_supervisor::serve(hosting.runs.fabric.clone(), hosting.drain.clone()).await?) };
    tokio::try_join!(supervisor, planaria_orchestrator::serve(hosting), planaria_critic::serve(hosting), workers)?;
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

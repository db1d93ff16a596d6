//! Breakers and limits that all workers share. Every call to a model or a tool passes its gate.
//!
//! `rules` decides, with no I/O. While a gate is in use, one task keeps it in step with its key in the store.

mod gate;
pub mod rules;
mod store;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use planaria_fabric::Fabric;
use planaria_team::Limits;

pub use gate::{Gate, Pass};
use store::Store;

/// Past these bounds, idle gates are forgotten. What they knew is in the store.
const MOST_NAMES: usize = 4096;
const MOST_VERSIONS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// The caller has a fallback, and would rather use it than wait for what is down.
    pub can_skip: bool,
    /// Unix time. A `Retry-After` that ends later is not waited for.
    pub deadline_ms: u64,
}

/// One for each process.
pub struct Gates {
    store: Arc<Store>,
    by_name: Mutex<HashMap<String, Vec<Arc<Gate>>>>,
}

impl Gates {
    /// Background work runs on the runtime that this is called in.
    pub fn new(fabric: Arc<dyn Fabric>) -> Self {
        Self { store: Arc::new(Store::new(fabric)), by_name: Mutex::default() }
    }

    /// Gates of one name with different limits meet in the store, as those of different processes do.
    pub fn gate(&self, name: &str, limits: Limits) -> Arc<Gate> {
        let mut by_name = self.by_name.lock();
        if let Some(gate) = by_name.get(name).into_iter().flatten().find(|gate| gate.limits == limits) {
            return gate.clone();
        }
        let is_in_use = |gate: &Arc<Gate>| Arc::strong_count(gate) > 1;
        if by_name.len() >= MOST_NAMES {
            by_name.retain(|_, versions| versions.iter().any(is_in_use));
        }
        let versions = by_name.entry(name.to_owned()).or_default();
        if versions.len() >= MOST_VERSIONS {
            versions.retain(is_in_use);
        }
        let gate = Arc::new(Gate::new(name, limits, self.store.clone()));
        versions.push(gate.clone());
        gate
    }
}

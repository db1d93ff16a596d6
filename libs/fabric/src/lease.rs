//! The right to work on one delivered letter.

use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

/// Kept alive for as long as it is held. If it is dropped unsettled, its letter comes again after a pause.
/// It is not exclusive: only an append fences a rival out.
pub struct Lease {
    pub(crate) id: u64,
    lessor: Arc<dyn Lessor>,
    _slot: OwnedSemaphorePermit,
}

pub(crate) trait Lessor: Send + Sync {
    /// Does nothing for a lease that is settled or was given back before.
    fn give_back(&self, id: u64, at_once: bool);
}

impl Lease {
    pub(crate) fn new(id: u64, lessor: Arc<dyn Lessor>, slot: OwnedSemaphorePermit) -> Self {
        Self { id, lessor, _slot: slot }
    }

    /// Hands the letter to the next consumer at once.
    pub fn release(&self) {
        self.lessor.give_back(self.id, true);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.lessor.give_back(self.id, false);
    }
}

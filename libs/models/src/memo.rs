//! Keeps what was worked out from a shared value, for as long as that value lives.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::RwLock;

/// Keyed by address. The `Weak` keeps that address from being used again.
pub struct Memo<K: ?Sized, V>(RwLock<HashMap<usize, (Weak<K>, V)>>);

impl<K: ?Sized, V: Clone> Memo<K, V> {
    pub fn new() -> Self {
        Self(RwLock::default())
    }

    pub fn get(&self, key: &Arc<K>, work_out: impl FnOnce() -> V) -> V {
        let address = Arc::as_ptr(key).addr();
        if let Some((_, value)) = self.0.read().get(&address) {
            return value.clone();
        }
        let value = work_out();
        let mut known = self.0.write();
        if known.len() == known.capacity() {
            known.retain(|_, (key, _)| key.strong_count() > 0);
            // Room for as many again, so that sweeps stay rare.
            let living = known.len();
            known.reserve(living);
        }
        known.insert(address, (Arc::downgrade(key), value.clone()));
        value
    }
}

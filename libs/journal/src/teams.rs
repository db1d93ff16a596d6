//! Team files, stored under their hash, so that a run keeps the version that it started with.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use planaria_fabric::Fabric;
use planaria_proto::{Message, TeamSnapshot};
use planaria_team::Team;
use sha2::{Digest, Sha256};

use crate::{Error, Unreadable};

const CACHED_TEAMS: usize = 64;

/// A value for each version of a team. Past a bound, it forgets those that nothing else holds.
pub struct Cache<T: ?Sized>(Mutex<HashMap<String, Arc<T>>>);

impl<T: ?Sized> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: ?Sized> Cache<T> {
    pub fn get(&self, hash: &str) -> Option<Arc<T>> {
        self.0.lock().get(hash).cloned()
    }

    pub fn get_or_insert(&self, hash: &str, make: impl FnOnce() -> Arc<T>) -> Arc<T> {
        let mut values = self.0.lock();
        if values.len() >= CACHED_TEAMS && !values.contains_key(hash) {
            values.retain(|_, value| Arc::strong_count(value) > 1);
        }
        values.entry(hash.to_owned()).or_insert_with(make).clone()
    }

    pub fn take_all(&self) -> Vec<Arc<T>> {
        self.0.lock().drain().map(|(_, value)| value).collect()
    }

    fn hash_of(&self, value: &Arc<T>) -> Option<String> {
        self.0.lock().iter().find(|(_, cached)| Arc::ptr_eq(cached, value)).map(|(hash, _)| hash.clone())
    }
}

pub struct Teams {
    fabric: Arc<dyn Fabric>,
    cache: Cache<Team>,
    /// Many runs may want one team at once, and the first should do the work for all.
    turn: tokio::sync::Mutex<()>,
}

impl Teams {
    pub fn new(fabric: Arc<dyn Fabric>) -> Self {
        Self { fabric, cache: Cache::default(), turn: tokio::sync::Mutex::default() }
    }

    pub async fn store(&self, team: &Arc<Team>) -> Result<String, Error> {
        if let Some(hash) = self.cache.hash_of(team) {
            return Ok(hash);
        }
        let snapshot = TeamSnapshot { path: team.path.to_string_lossy().into_owned(), source: team.source.clone() };
        let bytes = snapshot.encode_to_vec();
        let hash = hex::encode(Sha256::digest(&bytes));
        let _turn = self.turn.lock().await;
        if self.cache.get(&hash).is_none() {
            self.fabric.put_blob(&hash, bytes.into()).await?;
            self.cache.get_or_insert(&hash, || team.clone());
        }
        Ok(hash)
    }

    pub async fn load(&self, hash: &str) -> Result<Arc<Team>, Error> {
        if let Some(team) = self.cache.get(hash) {
            return Ok(team);
        }
        let _turn = self.turn.lock().await;
        if let Some(team) = self.cache.get(hash) {
            return Ok(team);
        }
        let bytes = self.fabric.blob(hash).await?.filter(|bytes| hex::encode(Sha256::digest(bytes)) == hash);
        let snapshot = bytes.and_then(|bytes| TeamSnapshot::decode(bytes).ok());
        let snapshot = snapshot.ok_or_else(|| Unreadable::Damaged("the run's team file is lost".into()))?;
        // It was valid when it was stored, so it uses settings that this build lacks.
        let team = Team::parse(Path::new(&snapshot.path), &snapshot.source).map_err(|_| Unreadable::TooNew)?;
        Ok(self.cache.get_or_insert(hash, || Arc::new(team)))
    }
}

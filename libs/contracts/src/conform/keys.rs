//! The fields that a schema names, and keys that spell them in another way.

use serde_json::{Map, Value};

use crate::shapes::{layers, required};

const SEPARATORS: [char; 4] = ['_', '-', ' ', '.'];

/// A key without its letter case and the separators between its words.
/// Those of `_id` and `pm2_5` stay: `id` and `pm25` may be other things.
pub(super) fn plain(key: &str) -> String {
    let words = key.trim_start_matches(SEPARATORS);
    let mut plain = key[..key.len() - words.len()].to_owned();
    for word in words.split(SEPARATORS) {
        if plain.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            plain.push('_');
        }
        plain.extend(word.chars().flat_map(char::to_lowercase));
    }
    plain
}

pub(super) struct Fields<'a> {
    layers: Vec<&'a Value>,
    /// Each name once, with its plain form.
    names: Vec<(&'a str, String)>,
}

impl<'a> Fields<'a> {
    pub fn of(shape: &'a Value, root: &'a Value) -> Self {
        let layers = layers(shape, root);
        let listed = layers.iter().filter_map(|layer| layer["properties"].as_object()).flat_map(Map::keys);
        let mut names: Vec<_> = listed.map(String::as_str).chain(layers.iter().flat_map(|at| required(at))).collect();
        names.sort_unstable();
        names.dedup();
        Self { names: names.into_iter().map(|name| (name, plain(name))).collect(), layers }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The schema's own copy of `key`, if it names it.
    pub fn name(&self, key: &str) -> Option<&'a str> {
        self.names.binary_search_by_key(&key, |(name, _)| name).ok().map(|at| self.names[at].0)
    }

    pub fn names_in_any_spelling(&self, key: &str) -> bool {
        let key = plain(key);
        self.names.iter().any(|(_, plain)| *plain == key)
    }

    pub fn schema_of(&self, key: &str) -> Option<&'a Value> {
        let has_patterns = || self.keyword("patternProperties").is_some();
        let listed = self.layers.iter().find_map(|layer| layer["properties"].get(key));
        listed.or_else(|| self.keyword("additionalProperties").filter(|_| !has_patterns()))
    }

    pub fn keyword(&self, keyword: &str) -> Option<&'a Value> {
        self.layers.iter().find_map(|layer| layer.get(keyword))
    }

    /// Each key that can stand for only one absent field, which no other key can stand for.
    pub fn misspelt(&self, object: &Map<String, Value>) -> Vec<(String, &'a str)> {
        let strangers = || object.keys().filter(|key| self.name(key).is_none());
        if object.len() - strangers().count() == self.names.len() {
            return Vec::new();
        }
        let strangers: Vec<_> = strangers().map(|key| (key, plain(key))).collect();
        let mut found = Vec::new();
        for (name, plain) in self.names.iter().filter(|(name, _)| !object.contains_key(*name)) {
            let mut keys = strangers.iter().filter(|(_, key)| key == plain);
            if let (Some((key, _)), None) = (keys.next(), keys.next())
                && self.names.iter().filter(|(_, other)| other == plain).count() == 1
            {
                found.push(((*key).clone(), *name));
            }
        }
        found
    }
}

//! Tool names that every provider takes.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Offer;

const LONGEST: usize = 64;

/// The alias of a tool that has no rival.
pub(super) fn alone(name: &str) -> String {
    let alias = legalised(name);
    if alias.len() <= LONGEST { alias } else { hashed(name, 0) }
}

/// Gives each offer the plainest alias that no other wants as much. The order of `offers` has no bearing on it.
pub(crate) fn make_distinct(offers: &mut [Offer]) {
    let mut taken = HashSet::new();
    let mut unnamed: Vec<&mut Offer> = offers.iter_mut().collect();
    let mut round = 0;
    while !unnamed.is_empty() {
        let mut claims = HashMap::<String, usize>::new();
        for wish in unnamed.iter().filter_map(|offer| wish(offer, round)) {
            *claims.entry(wish).or_default() += 1;
        }
        unnamed.retain_mut(|offer| match wish(offer, round) {
            Some(alias) if claims[&alias] == 1 && taken.insert(alias.clone()) => {
                offer.alias = alias;
                false
            }
            _ => true,
        });
        round += 1;
    }
}

/// The team file's own names come first. Offers differ in `name`, so the hashes end the contest.
fn wish(offer: &Offer, round: u64) -> Option<String> {
    let alias = match round {
        0 => offer.name.clone(),
        1 => offer.plain_name.clone(),
        2 => legalised(&offer.name),
        _ => hashed(&offer.name, round - 3),
    };
    (alias.len() <= LONGEST && alias == legalised(&alias)).then_some(alias)
}

fn legalised(name: &str) -> String {
    let alias = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    // Gemini takes no digit or dash in front.
    if alias.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') { alias } else { format!("_{alias}") }
}

fn hashed(name: &str, seed: u64) -> String {
    let suffix = format!("_{:08x}", xxh3_64_with_seed(name.as_bytes(), seed) as u32);
    let mut alias = legalised(name);
    alias.truncate(LONGEST - suffix.len());
    alias + &suffix
}

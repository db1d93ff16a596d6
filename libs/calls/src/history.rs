//! The conversation as a model is shown it. The journal and the checks always have every result whole.

use std::sync::Arc;

use planaria_contracts::excerpt;
use planaria_models::Entry;
use planaria_team::Model;

/// The name under which a model is offered the rest of a long result.
pub const PAGING_TOOL: &str = "read_stored_result";

const SHOWN_BYTES: usize = 100_000;
/// What stays of an old result.
const STUB_BYTES: usize = 200;
/// A history this short is not what fills a window.
const FLOOR_BYTES: usize = 2_000;
/// JSON and code are denser than English, and it is better to compact early.
const BYTES_PER_TOKEN: usize = 3;
const DROPPED: &str = "Your earliest turns are left out here, to fit the context. Their calls were made, \
    so do not make them again. Their results are numbered from 1, and can still be read.";

#[derive(Debug, Default)]
pub struct History {
    /// Each with the number of its first result.
    entries: Vec<(usize, Arc<Entry>)>,
    results: usize,
    bytes: usize,
    pub needs_paging: bool,
    /// The provider's count for the latest prompt, and the history's size at the time.
    measured: (usize, usize),
    /// The size to stay under, learnt from an overflow.
    room: Option<usize>,
    is_compacted: bool,
    is_incompressible: bool,
}

fn size(entry: &Entry) -> usize {
    match entry {
        Entry::Note(note) => note.len(),
        Entry::Turn { turn, results } => {
            let calls = turn.calls.iter().map(|call| call.alias.len() + call.arguments.len());
            turn.text.len() + turn.native.len() + calls.chain(results.iter().map(String::len)).sum::<usize>()
        }
    }
}

fn in_part(part: &str, number: usize) -> String {
    format!("{part}\n[Only a part is shown. For the rest, call {PAGING_TOOL} with result {number}.]")
}

impl History {
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.entries.iter().map(|(_, entry)| entry.clone()).collect()
    }

    /// Results are numbered from 1, in the order of their calls.
    pub fn next_result(&self) -> usize {
        self.results + 1
    }

    pub fn push(&mut self, mut entry: Entry) {
        let first = self.next_result();
        if let Entry::Turn { results, .. } = &mut entry {
            self.results += results.len();
            for (number, result) in (first..).zip(results).filter(|(_, result)| result.len() > SHOWN_BYTES) {
                (*result, self.needs_paging) = (in_part(&excerpt(result, SHOWN_BYTES), number), true);
            }
        }
        self.bytes += size(&entry);
        self.entries.push((first, Arc::new(entry)));
        (self.is_compacted, self.is_incompressible) = (false, false);
    }

    pub fn measure(&mut self, input_tokens: u64) {
        self.measured = (input_tokens.min(u32::MAX.into()) as usize, self.bytes);
    }

    pub fn can_shrink(&self) -> bool {
        self.bytes > FLOOR_BYTES && !self.is_incompressible
    }

    /// The size to compact to, if the next prompt would come close to overflowing.
    /// It is well under the limit, so that the prefix which providers cache changes seldom.
    pub fn size_to_fit(&self, model: &Model) -> Option<usize> {
        let by_window = planaria_models::context_window(model).map(|window| {
            let reply = model.max_tokens.unwrap_or(0).clamp(window / 5, window / 2);
            let (tokens, bytes) = self.measured;
            let opening = (tokens * BYTES_PER_TOKEN).saturating_sub(bytes);
            ((window - reply) as usize * BYTES_PER_TOKEN).saturating_sub(opening)
        });
        let room = by_window.into_iter().chain(self.room).min()?;
        (self.bytes > room && self.can_shrink() && !self.is_compacted).then_some(room / 3 * 2)
    }

    pub fn compact_after_overflow(&mut self) {
        self.room = Some(self.bytes / 4 * 3);
        self.compact(self.bytes / 2);
    }

    /// Shortens old results, then drops old turns, each with its results, and only then cuts the latest results.
    pub fn compact(&mut self, target: usize) {
        let (target, before) = (target.max(FLOOR_BYTES), self.bytes);
        let latest = self.entries.iter().rposition(|(_, entry)| matches!(**entry, Entry::Turn { .. })).unwrap_or(0);
        for place in 0..latest {
            if self.bytes > target {
                self.cut_results(place, STUB_BYTES);
            }
        }
        let mut older: usize = self.entries[..latest].iter().map(|(_, entry)| size(entry)).sum();
        let mut dropped = 0;
        while self.bytes > target && older > target / 2 {
            let freed = size(&self.entries[dropped].1);
            (self.bytes, older, dropped) = (self.bytes - freed, older - freed, dropped + 1);
        }
        if let Some((_, entry)) = self.entries.get(latest).filter(|_| self.bytes > target)
            && let Entry::Turn { results, .. } = &**entry
        {
            self.cut_results(latest, STUB_BYTES.max((target - older.min(target)) / results.len().max(1)));
        }
        if dropped > 0 {
            self.entries.splice(..dropped, [(0, Arc::new(Entry::Note(DROPPED.into())))]);
            (self.bytes, self.needs_paging) = (self.bytes + DROPPED.len(), true);
        }
        (self.is_compacted, self.is_incompressible) = (true, self.bytes > before / 10 * 9);
    }

    fn cut_results(&mut self, place: usize, keep: usize) {
        let (first, entry) = &mut self.entries[place];
        let Entry::Turn { turn, results } = &**entry else { return };
        let cut = |(number, result): (usize, &String)| {
            let part = in_part(&result[..result.floor_char_boundary(keep)], number);
            if part.len() < result.len() { part } else { result.clone() }
        };
        let shorter = Entry::Turn { turn: turn.clone(), results: (*first..).zip(results).map(cut).collect() };
        let freed = size(entry) - size(&shorter);
        (*entry, self.bytes) = (Arc::new(shorter), self.bytes - freed);
        self.needs_paging |= freed > 0;
    }
}

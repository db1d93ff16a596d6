//! Keys by which one model or tool hands over to another, such as `fallback`.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::{Kind, Reader, Section};
use crate::error::Mistake;
use crate::wording::quoted;
use crate::yaml::Node;

impl Reader<'_> {
    pub(super) fn successor(&mut self, kind: Kind, section: &Section, key: &str) -> Option<String> {
        self.reference(kind, section.get(key)?, key, &format!("`{key}` of {} names", section.what))
    }

    /// Reports each cycle once, at the link that closes it.
    pub(super) fn refuse_cycles(&mut self, kind: Kind, key: &str) {
        let mut visited = HashSet::new();
        for (mut name, _) in self.root.get(kind.section).into_iter().flat_map(Node::entries) {
            let mut chain = IndexSet::new();
            while visited.insert(name) {
                chain.insert(name);
                let Some(link) = self.definition(kind, name).and_then(|definition| definition.get(key)) else { break };
                let Some(next) = link.text() else { break };
                if let Some(start) = chain.get_index_of(next) {
                    let circle: Vec<_> = chain.iter().skip(start).copied().chain([next]).collect();
                    let message = format!("`{key}` goes round in a cycle: {}", quoted(&circle.join(" -> ")));
                    let help = format!("remove one `{key}`, so that the chain ends");
                    self.note(Mistake::new("cycle", &link.span, message, help));
                }
                name = next;
            }
        }
    }
}

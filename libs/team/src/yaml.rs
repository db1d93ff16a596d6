//! YAML as a tree in which every value knows its place, so that one pass can report every fault.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput, Tag};

use crate::error::{MAX_MISTAKES, Mistake, line_of};
use crate::wording::quoted;

const MAX_DEPTH: usize = 64;
/// What aliases may add to a file, counting each value as its text and `VALUE_BYTES` more.
const MAX_ALIASED_BYTES: usize = 4 << 20;
const VALUE_BYTES: usize = 8;

#[derive(Clone)]
pub(crate) struct Node {
    pub shape: Shape,
    /// Where a message about it points. For a list, a map or a missing value, that is its key if it has one.
    pub span: Range<usize>,
    bytes: usize,
    height: usize,
}

#[derive(Clone)]
pub(crate) enum Shape {
    /// Only a plain scalar, one without quotes, can be a number, a bool or null.
    Scalar {
        text: Rc<str>,
        is_plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<IndexMap<Rc<str>, Entry>>),
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key_span: Range<usize>,
    pub value: Node,
}

impl Node {
    pub fn is_null(&self) -> bool {
        let Shape::Scalar { text, is_plain: true } = &self.shape else { return false };
        matches!(&**text, "" | "~" | "null" | "Null" | "NULL")
    }

    pub fn text(&self) -> Option<&str> {
        match &self.shape {
            Shape::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        let map = if let Shape::Map(map) = &self.shape { Some(map.iter()) } else { None };
        map.into_iter().flatten().map(|(key, entry)| (&**key, entry))
    }

    pub fn items(&self) -> &[Node] {
        if let Shape::List(items) = &self.shape { items } else { &[] }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        if let Shape::Map(map) = &self.shape { map.get(key) } else { None }
    }

    /// A key with no value counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    fn holding<'a>(shape: Shape, span: Range<usize>, parts: impl Iterator<Item = (usize, &'a Node)>) -> Self {
        let (bytes, height) = parts.fold((VALUE_BYTES, 0), |(bytes, height), (key_bytes, part)| {
            (bytes + key_bytes + part.bytes, height.max(part.height))
        });
        Self { shape, span, bytes, height: height + 1 }
    }
}

/// The tree, and the faults that did not stop it from being built. An error is one that did.
pub(crate) fn parse(source: &str) -> Result<(Node, Vec<Mistake>), Mistake> {
    let parser = Parser::new_from_str(source);
    let mut builder = Builder { source, parser, anchors: HashMap::new(), aliased_bytes: 0, mistakes: Vec::new() };
    let root = builder.node(0)?.filter(|root| !root.is_null()).ok_or_else(|| {
        Mistake::new("empty_file", &(0..0), "the team file is empty", "start one with `planaria init`")
    })?;
    if let Some(second) = builder.node(0)?.filter(|second| !second.is_null()) {
        let message = "the file holds more than one YAML document";
        return Err(Mistake::new("bad_yaml", &second.span, message, "give each team a file of its own"));
    }
    Ok((root, builder.mistakes))
}

struct Builder<'a> {
    source: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    aliased_bytes: usize,
    mistakes: Vec<Mistake>,
}

impl Builder<'_> {
    /// `None` at the end of the enclosing list, map or file.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Mistake> {
        while let Some(next) = self.parser.next() {
            let (event, place) = next.map_err(|error| syntax_mistake(self.source, &error))?;
            let span = place.byte_range().unwrap_or_default();
            if depth > MAX_DEPTH && event.is_node() {
                return Err(too_deep(&span));
            }
            let tag_span = place.tag_span().and_then(|tag| tag.byte_range());
            let is_tagged_text = is_tagged_text(event.tag(), tag_span.as_ref().unwrap_or(&span))?;
            let anchor = event.anchor_id();
            let node = match event {
                Event::Scalar { value, style, .. } => {
                    let text = if style.is_omitted() { "" } else { &value };
                    let shape = Shape::Scalar { text: text.into(), is_plain: style.is_plain() && !is_tagged_text };
                    Node { shape, span, bytes: VALUE_BYTES + text.len(), height: 0 }
                }
                Event::SequenceStart { .. } => self.list(span, depth)?,
                Event::MappingStart { .. } => self.map(span, depth)?,
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, span, depth)?,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. } => break,
                _ => continue,
            };
            if let Some(anchor) = anchor {
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
        Ok(None)
    }

    fn list(&mut self, span: Range<usize>, depth: usize) -> Result<Node, Mistake> {
        let items: Rc<[Node]> = std::iter::from_fn(|| self.node(depth + 1).transpose()).collect::<Result<_, _>>()?;
        Ok(Node::holding(Shape::List(items.clone()), span, items.iter().map(|item| (0, item))))
    }

    fn map(&mut self, mut span: Range<usize>, depth: usize) -> Result<Node, Mistake> {
        let mut entries = IndexMap::<Rc<str>, Entry>::new();
        while let Some(key) = self.node(depth + 1)? {
            let Some(mut value) = self.node(depth + 1)? else { break };
            span.end = span.end.max(key.span.end);
            if value.is_null() || value.text().is_none() {
                value.span = key.span.clone();
            }
            let Shape::Scalar { text, .. } = key.shape else {
                let help = "if this is meant as text, put it in quotes";
                self.note(|_| Mistake::new("bad_yaml", &key.span, "a key is a list or a map", help));
                continue;
            };
            if let Some(first) = entries.get(&text) {
                self.note(|source| {
                    let help = format!("keep only one; the first is on line {}", line_of(source, first.key_span.start));
                    Mistake::new("duplicate_key", &key.span, format!("the key {} is given twice", quoted(&text)), help)
                });
            } else {
                entries.insert(text, Entry { key_span: key.span, value });
            }
        }
        if let Some(merged) = entries.shift_remove("<<") {
            self.merge(&mut entries, &merged.value);
        }
        let entries = Rc::new(entries);
        Ok(Node::holding(Shape::Map(entries.clone()), span, entries.iter().map(|(key, at)| (key.len(), &at.value))))
    }

    /// YAML's `<<`: a map's own keys win, then those of the earlier source.
    fn merge(&mut self, entries: &mut IndexMap<Rc<str>, Entry>, merged: &Node) {
        let sources = if let Shape::List(sources) = &merged.shape { sources } else { std::slice::from_ref(merged) };
        for source in sources {
            let Shape::Map(map) = &source.shape else {
                let help = "give it an alias of a map, as in `<<: *defaults`";
                self.note(|_| Mistake::new("bad_yaml", &source.span, "`<<` can only merge maps", help));
                continue;
            };
            for (key, entry) in map.iter() {
                entries.entry(key.clone()).or_insert_with(|| entry.clone());
            }
        }
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>, depth: usize) -> Result<Node, Mistake> {
        let Some(target) = self.anchors.get(&anchor) else {
            return Err(Mistake::new("bad_yaml", &span, "this alias is inside the value that it names", "remove it"));
        };
        self.aliased_bytes += target.bytes;
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            let message = format!("aliases repeat more than {} MiB", MAX_ALIASED_BYTES >> 20);
            return Err(Mistake::new("too_large", &span, message, "use fewer aliases, or smaller ones"));
        }
        if depth + target.height > MAX_DEPTH {
            return Err(too_deep(&span));
        }
        Ok(Node { span, ..target.clone() })
    }

    fn note(&mut self, mistake: impl FnOnce(&str) -> Mistake) {
        if self.mistakes.len() <= MAX_MISTAKES {
            self.mistakes.push(mistake(self.source));
        }
    }
}

/// Whether the tag is `!!str`. Any other is refused: most often it is an expression that starts with `!`.
fn is_tagged_text(tag: Option<&Tag>, span: &Range<usize>) -> Result<bool, Mistake> {
    match tag {
        Some(tag) if !tag.is_yaml_core_schema_tag("str") => {
            let message = format!("YAML reads {} as a tag, and team files have none", quoted(&tag.original()));
            Err(Mistake::new("bad_yaml", span, message, "put text that starts with `!` in quotes"))
        }
        _ => Ok(tag.is_some()),
    }
}

fn too_deep(span: &Range<usize>) -> Mistake {
    let message = format!("values are nested more than {MAX_DEPTH} deep");
    Mistake::new("too_deep", span, message, "flatten them; a schema can use `$defs` and `$ref`")
}

fn syntax_mistake(source: &str, error: &ScanError) -> Mistake {
    let at = source.floor_char_boundary(error.marker().byte_offset().unwrap_or(source.len()));
    if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
        return too_deep(&(at..at));
    }
    let line = source[source[..at].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    let reason = error.info();
    let help = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else if line.contains("${") {
        "inside `{ }` or `[ ]`, text with `${NAME}` in it needs quotes"
    } else if line.contains(": !") {
        "put text that starts with `!` in quotes"
    } else if reason.contains("escape") {
        "in double quotes a backslash starts an escape: double it, or use single quotes"
    } else {
        "check the indentation, brackets and quotes here and just above; text with `: ` in it needs quotes"
    };
    Mistake::new("bad_yaml", &(at..at), format!("this is not valid YAML: {reason}"), help)
}

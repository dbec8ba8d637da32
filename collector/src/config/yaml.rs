//! Turns YAML into a bounded tree whose scalars are as they were typed and whose nodes can tell their line.
//!
//! `serde_yaml::Value` offers neither: it would send the header `1.10` as `1.1`, and it has no positions. The parser
//! gives a position only with an error, so a walk numbers the nodes, and a later walk fails at the one asked for.

use std::{collections::BTreeSet, fmt, path::Path};

use serde::de::{self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, Visitor};

use super::{ConfigError, encoding, error::Origin};

const MAX_DEPTH: usize = 16;
/// The parser takes quadratic time over nested brackets, before any depth can be checked.
const MAX_BRACKETS: usize = 1000;
/// These two count an alias as what it stands for.
const MAX_NODES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1024 * 1024;

pub(super) struct Document<'a> {
    text: &'a str,
    path: Option<&'a Path>,
    pub(super) root: Node,
}

pub(super) struct Node {
    id: usize,
    pub(super) value: Value,
}

pub(super) enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

pub(super) struct Entry<'a> {
    pub(super) name: String,
    pub(super) key: &'a Node,
    pub(super) value: &'a Node,
}

impl<'a> Document<'a> {
    pub(super) fn parse(text: &'a str, path: Option<&'a Path>) -> Result<Self, ConfigError> {
        let at = |line| Origin::File { path: path.map(Into::into), line };
        let text = text.trim_start_matches('\u{feff}');
        encoding::check_size(text.len()).map_err(|problem| at(None).error(problem))?;
        if text.matches(['[', '{']).count() > MAX_BRACKETS {
            return Err(at(None).error(format_args!("more than {MAX_BRACKETS} opening brackets; nest by indenting")));
        }
        if let Some((line, problem)) = (1..).zip(text.lines()).find_map(|(at, line)| Some((at, invisible(line)?))) {
            return Err(at(Some(line)).error(problem));
        }

        let mut walk = Walk::default();
        // The first walk finds the scalars that YAML would convert, and the second asks for their text.
        let root = walk.run(text).and_then(|_| walk.run(text)).map_err(|error| {
            let line = error.location().map(|location| location.line());
            at(line).error(walk.problem.take().unwrap_or_else(|| explain(&error, text, line)))
        })?;
        Ok(Self { text, path, root })
    }

    pub(super) fn origin(&self, node: &Node) -> Origin {
        let error = Walk { stop_at: Some(node.id), ..Walk::default() }.run(self.text).err();
        let line = error.and_then(|error| error.location()).map(|location| location.line());
        Origin::File { path: self.path.map(Into::into), line }
    }

    /// A map's entries with its merge keys applied. Keys that `canonical` makes equal are one key.
    pub(super) fn entries<'n>(
        &self,
        map: &'n [(Node, Node)],
        canonical: fn(&str) -> String,
    ) -> Result<Vec<Entry<'n>>, ConfigError> {
        let mut entries = Vec::<Entry<'n>>::new();
        let mut names = BTreeSet::new();
        for (key, value) in map {
            let Value::Text(name) = &key.value else {
                return Err(self.origin(key).error("a key has to be a name; write `key: value`"));
            };
            let name = canonical(name);
            if !names.insert(name.clone()) {
                let first = entries.iter().find(|entry| entry.name == name).map_or(key, |entry| entry.key);
                let first = self.origin(first);
                return Err(self.origin(key).error(format_args!("duplicate key, first set at {first}; keep one")));
            }
            entries.push(Entry { name, key, value });
        }

        let Some(merge) = entries.iter().position(|entry| entry.name == "<<") else { return Ok(entries) };
        let merge = entries.remove(merge);
        let sources = match &merge.value.value {
            Value::List(sources) => sources,
            _ => std::slice::from_ref(merge.value),
        };
        for source in sources {
            let Value::Map(source) = &source.value else {
                return Err(self.origin(merge.key).error("only maps can be merged; write `<<: *anchor`"));
            };
            entries.extend(self.entries(source, canonical)?.into_iter().filter(|e| names.insert(e.name.clone())));
        }
        Ok(entries)
    }
}

/// Characters that an editor does not show, and for which the parser names no line or the wrong cause.
fn invisible(line: &str) -> Option<&'static str> {
    let code = line.split('#').next().unwrap_or_default().trim_start_matches(' ');
    if line.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        Some("this line holds a control character; remove it")
    } else if code.starts_with('\u{a0}') || code.contains(":\u{a0}") {
        Some("this line holds a no-break space, as pasted text often does; type an ordinary space")
    } else {
        None
    }
}

fn explain(error: &serde_yaml::Error, text: &str, line: Option<usize>) -> String {
    let message = error.to_string();
    let line = line.and_then(|line| text.lines().nth(line - 1)).unwrap_or_default();
    if message.contains("more than one document") {
        "there is more than one YAML document; remove any `---`, and write each setting as `key: value`".into()
    } else if message.contains("invalid value") || message.contains("invalid type") {
        // These quote the value, which may be a secret.
        "this value does not fit its tag; remove the tag".into()
    } else if message.contains("repetition limit") {
        "the aliases expand too far; use fewer".into()
    } else if line.trim_start_matches(' ').starts_with('\t') {
        "YAML does not allow tabs for indenting; use spaces".into()
    } else {
        format!("not valid YAML: {message}; check the indentation, and quote values that hold punctuation")
    }
}

#[derive(Default)]
struct Walk {
    nodes: usize,
    text_bytes: usize,
    depth: usize,
    /// The nodes that YAML takes for numbers or booleans.
    converted: BTreeSet<usize>,
    stop_at: Option<usize>,
    /// Kept aside, because the parser would decorate it.
    problem: Option<String>,
}

impl Walk {
    fn run(&mut self, text: &str) -> Result<Node, serde_yaml::Error> {
        (self.nodes, self.text_bytes) = (0, 0);
        self.deserialize(serde_yaml::Deserializer::from_str(text))
    }

    fn fail<T, E: de::Error>(&mut self, problem: String) -> Result<T, E> {
        Err(E::custom(self.problem.insert(problem)))
    }

    /// Called from inside the visitor, since only there does an error get the position of this node.
    fn enter<E: de::Error>(&mut self) -> Result<usize, E> {
        let id = self.nodes;
        self.nodes += 1;
        if self.stop_at == Some(id) {
            Err(E::custom("found"))
        } else if self.depth > MAX_DEPTH {
            self.fail(format!("nested deeper than the limit of {MAX_DEPTH} levels; check the indentation and aliases"))
        } else if self.nodes > MAX_NODES || self.text_bytes > MAX_TEXT_BYTES {
            let mib = MAX_TEXT_BYTES >> 20;
            self.fail(format!("more than {MAX_NODES} keys and values, or {mib} MiB, with aliases expanded; use fewer"))
        } else {
            Ok(id)
        }
    }

    fn note_converted<E: de::Error>(&mut self) -> Result<Node, E> {
        let id = self.enter()?;
        self.converted.insert(id);
        Ok(Node { id, value: Value::Null })
    }
}

impl<'de> DeserializeSeed<'de> for &mut Walk {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        if self.converted.contains(&self.nodes) {
            deserializer.deserialize_str(self)
        } else {
            deserializer.deserialize_any(self)
        }
    }
}

macro_rules! converted {
    ($($visit:ident($type:ty)),*) => {$(
        fn $visit<E: de::Error>(self, _: $type) -> Result<Node, E> {
            self.note_converted()
        }
    )*};
}

impl<'de> Visitor<'de> for &mut Walk {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    converted!(visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.visit_unit()
    }

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        Ok(Node { id: self.enter()?, value: Value::Null })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.text_bytes += text.len();
        Ok(Node { id: self.enter()?, value: Value::Text(text.into()) })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let id = self.enter()?;
        let mut items = Vec::new();
        self.depth += 1;
        while let Some(item) = access.next_element_seed(&mut *self)? {
            items.push(item);
        }
        self.depth -= 1;
        Ok(Node { id, value: Value::List(items) })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let id = self.enter()?;
        let mut entries = Vec::new();
        self.depth += 1;
        while let Some(key) = access.next_key_seed(&mut *self)? {
            entries.push((key, access.next_value_seed(&mut *self)?));
        }
        self.depth -= 1;
        Ok(Node { id, value: Value::Map(entries) })
    }

    fn visit_enum<A: EnumAccess<'de>>(self, _: A) -> Result<Node, A::Error> {
        self.fail("YAML tags are not supported; quote a value that starts with `!`".into())
    }
}

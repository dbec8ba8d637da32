//! A YAML document as a tree whose scalars are as they were typed, and whose nodes know their lines.

use std::{collections::BTreeMap, fmt};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// Stands for a scalar that the parser has converted, until its text is restored.
pub(crate) const CONVERTED: &str = "\0converted";

/// A value with its place in the text.
pub type Node = Spanned<Value>;

/// A YAML value.
#[derive(Debug)]
pub enum Value {
    /// Nothing, `~` or `null`.
    Null,
    /// Any other scalar, a number too.
    Text(String),
    /// A sequence.
    List(Vec<Node>),
    /// Keys with their values, as written. Read it with [`entries`].
    Map(Vec<(Node, Node)>),
}

/// One key of a map.
#[derive(Debug)]
pub struct Entry<'a> {
    /// The key, in its canonical spelling.
    pub name: String,
    /// The key as it was written.
    pub key: &'a Node,
    /// Its value.
    pub value: &'a Node,
}

/// Why a text was refused.
#[derive(Debug)]
pub struct YamlError {
    /// The line, where that is known.
    pub line: Option<usize>,
    /// The cause and the next step. It quotes no value, since that may be a secret.
    pub problem: String,
}

impl YamlError {
    /// A problem with one key or value.
    pub fn at(node: &Node, problem: impl fmt::Display) -> Self {
        Self { line: Some(line(node)), problem: problem.to_string() }
    }
}

/// The line where a node is written. For an alias, that is its anchor's.
pub fn line(node: &Node) -> usize {
    node.defined.line() as usize
}

/// A map's entries with its merge keys applied. Keys that `canonical` makes equal are one key.
///
/// # Errors
/// For a key that is there twice or is no name, and for a merge of something other than maps.
pub fn entries(map: &[(Node, Node)], canonical: fn(&str) -> String) -> Result<Vec<Entry<'_>>, YamlError> {
    let (mut found, mut lines) = (Vec::new(), BTreeMap::new());
    for (key, value) in map {
        let Value::Text(typed) = &key.value else {
            return Err(YamlError::at(key, "a key has to be a name; write `key: value`"));
        };
        let name = canonical(typed);
        if let Some(first) = lines.insert(name.clone(), line(key)) {
            return Err(YamlError::at(key, format_args!("duplicate key, first set at line {first}; keep one")));
        }
        found.push(Entry { name, key, value });
    }

    let Some(merge) = found.iter().position(|entry| entry.name == "<<") else { return Ok(found) };
    let merge = found.remove(merge);
    let sources = match &merge.value.value {
        Value::List(sources) => sources,
        _ => std::slice::from_ref(merge.value),
    };
    for source in sources {
        let Value::Map(source) = &source.value else {
            return Err(YamlError::at(merge.key, "only maps can be merged; write `<<: *anchor`"));
        };
        found.extend(entries(source, canonical)?.into_iter().filter(|it| lines.insert(it.name.clone(), 0).is_none()));
    }
    Ok(found)
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! scalars {
    ($($visit:ident($($name:tt: $type:ty)?) => $value:expr;)*) => {$(
        fn $visit<E>(self $(, $name: $type)?) -> Result<Value, E> {
            Ok($value)
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars! {
        visit_unit() => Value::Null;
        visit_none() => Value::Null;
        visit_str(text: &str) => Value::Text(text.into());
        visit_bool(_: bool) => Value::Text(CONVERTED.into());
        visit_i64(_: i64) => Value::Text(CONVERTED.into());
        visit_u64(_: u64) => Value::Text(CONVERTED.into());
        visit_i128(_: i128) => Value::Text(CONVERTED.into());
        visit_u128(_: u128) => Value::Text(CONVERTED.into());
        visit_f64(_: f64) => Value::Text(CONVERTED.into());
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Value::Map)
    }
}

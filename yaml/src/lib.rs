//! Reads settings as people write them, for actorscope's collector and its runtime. Those two depend on an exact version
//! of this crate, and nothing else should depend on it.

mod parse;
mod scalar;
mod tree;

#[doc(hidden)]
pub use parse::{MAX_BYTES, parse};
#[doc(hidden)]
pub use scalar::{duration, whole_number};
#[doc(hidden)]
pub use tree::{Entry, Node, Value, YamlError, entries, line};

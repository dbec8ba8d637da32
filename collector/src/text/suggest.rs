//! Finds the name that a mistyped one was meant to be.

use strsim::normalized_damerau_levenshtein;

/// Only this much of a typed name is compared. It may come from a URL, and the time grows with its length.
const COMPARED_CHARS: usize = 64;

/// A name in lower case, without `_` and `-`.
pub(crate) fn plain(name: &str) -> String {
    shortened(name).to_lowercase().replace(['_', '-'], "")
}

pub(crate) fn shortened(name: &str) -> String {
    name.chars().take(COMPARED_CHARS).collect()
}

/// The known name that is spelt most like `typed`, or that `typed` is a part of.
pub(crate) fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = plain(typed);
    let likeness = |name: &str| match plain(name) {
        name if typed.len() >= 4 && name.contains(&typed) => 0.9,
        name => normalized_damerau_levenshtein(&name, &typed),
    };
    known.into_iter().filter(|name| likeness(name) >= 0.6).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

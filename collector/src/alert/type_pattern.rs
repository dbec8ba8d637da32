//! A key of `alerts.actor_types`: an actor type's name, or a pattern in which `*` stands for any run of characters.
//!
//! No other character is special, and nothing is escaped. So every key matches the type that has just that name.

use std::cmp::{Ordering, Reverse};

const WILDCARD: char = '*';

/// Of two keys that match a type, the greater wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TypePattern(String);

impl TypePattern {
    pub(crate) fn new(key: &str) -> Self {
        Self(key.into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it matches one name only.
    pub(crate) fn is_name(&self) -> bool {
        !self.0.contains(WILDCARD)
    }

    /// The text before, between and after its wildcards.
    pub(crate) fn literals(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split(WILDCARD)
    }

    pub(crate) fn matches(&self, actor_type: &str) -> bool {
        let mut literals = self.literals();
        let Some(rest) = literals.next().and_then(|first| actor_type.strip_prefix(first)) else { return false };
        let Some(last) = literals.next_back() else { return rest.is_empty() };
        let middle = rest.strip_suffix(last);
        middle.and_then(|middle| literals.try_fold(middle, |rest, literal| Some(rest.split_once(literal)?.1))).is_some()
    }

    /// Whether it matches every type that `other` does. Only a wildcard can match a `*` in the other's text.
    pub(super) fn includes(&self, other: &Self) -> bool {
        self.matches(&other.0)
    }

    /// Whether some name would match both.
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        if self.is_name() || other.is_name() {
            return self.includes(other) || other.includes(self);
        }
        // The wildcards of each can take whatever the other has in its middle, so only the two ends can disagree.
        let [(start, end), (other_start, other_end)] =
            [self, other].map(|it| (it.literals().next().unwrap_or(""), it.literals().next_back().unwrap_or("")));
        (start.starts_with(other_start) || other_start.starts_with(start))
            && (end.ends_with(other_end) || other_end.ends_with(end))
    }
}

impl Ord for TypePattern {
    /// A name wins, then the pattern with more characters besides `*`, then that with fewer `*`, then the first in the
    /// alphabet. The order in the file plays no part, since tools that write YAML often sort its keys.
    fn cmp(&self, other: &Self) -> Ordering {
        let rank =
            |it: &Self| (it.is_name(), it.literals().flat_map(str::chars).count(), Reverse(it.literals().count()));
        rank(self).cmp(&rank(other)).then_with(|| other.0.cmp(&self.0))
    }
}

impl PartialOrd for TypePattern {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_is_any_run_of_characters_and_nothing_else_is_special() {
        for (key, matched, unmatched) in [
            ("conn", &["conn"][..], &["conn_1", "con", "Conn"][..]),
            ("conn_*", &["conn_", "conn_1", "conn_a\nb/c"], &["conn", "my_conn_1"]),
            ("a*a", &["aa", "aba"], &["a", "ab"]),
            ("*a*b*", &["ab", "注a注b注"], &["ba"]),
            ("Pool<*const [u8; 4]>?", &["Pool<*const [u8; 4]>?"], &["Pool<*const u>x"]),
        ] {
            let key = TypePattern::new(key);
            assert!(matched.iter().all(|name| key.matches(name)), "{key:?}");
            assert!(!unmatched.iter().any(|name| key.matches(name)), "{key:?}");
        }
    }
}

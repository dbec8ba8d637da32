//! Notices a reference to a variable, such as `$(HOST_IP)`, that nothing has expanded.
//!
//! Kubernetes leaves one as it is if the variable is defined later or not at all, and so do systemd's `Environment=` and
//! a shell's single quotes. It is only a warning, since a password may look the same. For that reason too, no message
//! quotes the name.

use std::collections::BTreeMap;

use super::{error::Origin, settings::Warning};

/// The warning for each setting whose value in force holds a reference.
#[derive(Default)]
pub(super) struct Unexpanded(BTreeMap<&'static str, Warning>);

impl Unexpanded {
    /// Looks at a value, or at one of a map's values.
    pub(super) fn check(&mut self, key: &'static str, origin: &Origin, value: &str) {
        let Some(problem) = describe(value) else { return };
        let next_step = match origin {
            Origin::File { .. } => "variables are not expanded in this file, so write the value itself",
            _ => {
                "if it is one, expand it where the value is set (Kubernetes expands only $(NAME), defined earlier in `env`)"
            }
        };
        self.0.insert(key, Warning { problem: origin.refuse(key, problem).to_string(), next_step });
    }

    /// The setting's value has been replaced.
    pub(super) fn forget(&mut self, key: &str) {
        self.0.remove(key);
    }

    pub(super) fn into_warnings(self) -> impl Iterator<Item = Warning> {
        self.0.into_values()
    }
}

/// Says which form of reference the value holds, if any.
pub(super) fn describe(value: &str) -> Option<String> {
    let form = value.match_indices('$').find_map(|(at, _)| form(&value[..at], &value[at + 1..]))?;
    Some(format!("the value looks as if it holds a variable that was not expanded, written like {form}"))
}

/// Looks at the text on both sides of a `$`.
fn form(before: &str, after: &str) -> Option<&'static str> {
    let inside = after.strip_prefix(['(', '{']).unwrap_or(after);
    let (name, rest) =
        inside.split_at(inside.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(inside.len()));
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        return None;
    }
    // In the middle of a word, as in `pa$word`, only a name in capitals counts.
    let starts_word = !before.ends_with(|c: char| c.is_alphanumeric() || c == '$');
    let is_in_capitals = name.len() > 1 && !name.contains(char::is_lowercase);
    match after.chars().next() {
        Some('(') => rest.starts_with(')').then_some("$(NAME)"),
        // This takes in `${NAME:-default}` and `${env:NAME}`.
        Some('{') => rest.contains('}').then_some("${NAME}"),
        _ => (starts_word || is_in_capitals).then_some("$NAME"),
    }
}

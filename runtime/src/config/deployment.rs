//! What whoever runs the app has set for particular actors.

use std::{collections::BTreeMap, string::String, vec::Vec};

use crate::info::ActorInfo;

/// How a pool chooses a worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RoutingKind {
    RoundRobin,
    SmallestMailbox,
    ByKey,
    Broadcast,
    SharedQueue,
}

pub(crate) fn check_pool_size(workers: usize) -> Result<(), String> {
    const MOST: usize = 100_000;
    if (1..=MOST).contains(&workers) {
        Ok(())
    } else {
        Err(std::format!("a pool cannot have {workers} workers; use 1 to {MOST}"))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Deployment {
    pub(super) mailbox: Option<String>,
    pub(super) dispatcher: Option<String>,
    pub(super) router: Option<RoutingKind>,
    pub(super) size: Option<usize>,
}

/// Each key is an actor's full name, a pattern for such names, or a type's name.
#[derive(Clone, Debug, Default)]
pub(super) struct Deployments(pub(super) BTreeMap<String, Deployment>);

impl Deployments {
    /// Those that apply to an actor, in the order in which they win: by name, by pattern, by type.
    pub(super) fn of(&self, actor: &ActorInfo) -> impl Iterator<Item = &Deployment> {
        let name = actor.name().unwrap_or_default();
        let mut by_name = Vec::from_iter(self.0.iter().filter(|(key, _)| !name.is_empty() && matches(key, name)));
        by_name.sort_by_cached_key(|(key, _)| (Vec::from_iter(parts(key).map(vagueness)), key.starts_with('/')));
        by_name.into_iter().map(|(_, deployment)| deployment).chain(self.0.get(actor.actor_type()))
    }
}

/// Pekko's keys start with a slash.
fn parts(key: &str) -> impl DoubleEndedIterator<Item = &str> {
    key.strip_prefix('/').unwrap_or(key).split('/')
}

fn vagueness(part: &str) -> usize {
    ["*", "**"].iter().position(|wildcard| *wildcard == part).map_or(0, |place| place + 1)
}

#[cfg(feature = "yaml")]
pub(super) fn check_key(key: &str) -> Result<(), String> {
    const WHOLE_PART: &str = "`*` stands for a whole part of a name; write it alone between slashes";
    if parts(key).rev().skip(1).any(|part| part == "**") {
        Err("`**` stands for the rest of a name, so it has to come last; use `*` for one part".into())
    } else if parts(key).all(|part| !part.contains('*') || vagueness(part) > 0) {
        Ok(())
    } else if key.starts_with('/') {
        Err(WHOLE_PART.into())
    } else {
        // Files with such a key have always been accepted, and a type's name may have a `*`.
        tracing::warn!(key, next_step = WHOLE_PART, "a deployment's key is taken as a name, and not as a pattern");
        Ok(())
    }
}

/// As in Pekko, `*` stands for one part of a name, and a last `**` for one or more.
fn matches(pattern: &str, name: &str) -> bool {
    let mut given = name.split('/');
    for wanted in parts(pattern) {
        match given.next() {
            Some(_) if wanted == "**" => return true,
            Some(part) if wanted == "*" || wanted == part => {}
            _ => return false,
        }
    }
    given.next().is_none()
}

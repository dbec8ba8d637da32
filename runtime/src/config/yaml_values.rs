//! The values of the YAML keys, with Pekko's names for them.

use std::{format, string::String};

use super::deployment::RoutingKind;
use crate::{
    dispatch::{CoordinatorKind, DispatcherDescriptor},
    mailbox::Overflow,
};

#[derive(Clone, Copy, Default)]
pub(super) struct MailboxType {
    /// `None` means that the mailbox is bounded if a capacity is given.
    pub(super) is_bounded: Option<bool>,
    pub(super) is_priority: bool,
    pub(super) overflow: Overflow,
}

pub(super) fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let with_prefix =
        |(prefix, radix)| u64::from_str_radix(text.trim_start_matches('+').strip_prefix(prefix)?, radix).ok();
    let number = actorscope_yaml::whole_number(text)
        .or_else(|| [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(with_prefix));
    number
        .and_then(|number| number.try_into().ok())
        .ok_or_else(|| format!("{text:?} is not allowed; write a whole number, such as 1000"))
}

/// Pekko's way to say "no limit" is a negative number.
pub(super) fn limit(text: &str) -> Result<Option<usize>, String> {
    let is_negative = text.strip_prefix('-').is_some_and(|size| number::<u64>(size).is_ok());
    if is_negative { Ok(None) } else { number(text).map(Some) }
}

pub(super) fn mailbox_type(text: &str) -> Result<MailboxType, String> {
    let name = text.to_ascii_lowercase();
    let class = name.strip_prefix("org.apache.pekko.dispatch.").or(name.strip_prefix("akka.dispatch."));
    let kind = |is_bounded, is_priority, overflow| Ok(MailboxType { is_bounded, is_priority, overflow });
    let plain = class.unwrap_or(&name);
    match plain.strip_suffix("mailbox").unwrap_or(plain) {
        "unbounded" | "singleconsumeronlyunbounded" | "unboundeddequebased" => kind(Some(false), false, Overflow::Wait),
        "bounded" | "boundeddequebased" => kind(Some(true), false, Overflow::Wait),
        "nonblockingbounded" => kind(Some(true), false, Overflow::DropNewest),
        "priority" => kind(None, true, Overflow::Wait),
        "unboundedpriority" | "unboundedstablepriority" => kind(Some(false), true, Overflow::Wait),
        "boundedpriority" | "boundedstablepriority" => kind(Some(true), true, Overflow::Wait),
        _ if plain.ends_with("mailbox") || plain.contains('.') => Err(format!(
            "{text:?} is a mailbox class that this runtime lacks; use unbounded, bounded, or priority with \
             Actor::priority"
        )),
        _ => Err(format!(
            "{text:?} is not supported; use unbounded, bounded, priority, or one of Pekko's mailbox classes"
        )),
    }
}

pub(super) fn overflow(text: &str) -> Result<Overflow, String> {
    use Overflow::{DropNewest, DropOldest, Grow, Reject, Wait};
    choose(
        text,
        &[("wait", Wait), ("reject", Reject), ("drop-newest", DropNewest), ("drop-oldest", DropOldest), ("grow", Grow)],
        &[],
    )
}

pub(super) fn executor(text: &str) -> Result<DispatcherDescriptor, String> {
    let (shared, blocking) = (DispatcherDescriptor::new(), DispatcherDescriptor::blocking());
    let pekkos = [("default-executor", shared), ("fork-join-executor", shared), ("thread-pool-executor", blocking)];
    choose(text, &[("async", shared), ("blocking", blocking)], &pekkos)
}

pub(super) fn dispatcher_type(text: &str) -> Result<(), String> {
    let lacking = "is a kind of dispatcher that this runtime lacks; leave `type` out, and set `executor: blocking` for \
                   workers with threads of their own";
    if text.eq_ignore_ascii_case("dispatcher") { Ok(()) } else { Err(format!("{text:?} {lacking}")) }
}

pub(super) fn coordinator(text: &str) -> Result<CoordinatorKind, String> {
    use CoordinatorKind::{Adaptive, LockFree, Locked};
    choose(text, &[("adaptive", Adaptive), ("locked", Locked), ("lock-free", LockFree)], &[])
}

pub(super) fn router(text: &str) -> Result<RoutingKind, String> {
    use RoutingKind::{Broadcast, ByKey, RoundRobin, SharedQueue, SmallestMailbox};
    let own = [
        ("round-robin", RoundRobin),
        ("smallest-mailbox", SmallestMailbox),
        ("by-key", ByKey),
        ("broadcast", Broadcast),
        ("shared-queue", SharedQueue),
    ];
    let pekkos = [
        ("round-robin-pool", RoundRobin),
        ("smallest-mailbox-pool", SmallestMailbox),
        ("consistent-hashing-pool", ByKey),
        ("broadcast-pool", Broadcast),
        ("balancing-pool", SharedQueue),
    ];
    choose(text, &own, &pekkos)
}

/// An error lists only our `own` names.
fn choose<T: Copy>(text: &str, own: &[(&str, T)], pekkos: &[(&str, T)]) -> Result<T, String> {
    let name = text.to_ascii_lowercase().replace('_', "-");
    own.iter().chain(pekkos).find(|choice| choice.0 == name).map(|choice| choice.1).ok_or_else(|| {
        let names = std::vec::Vec::from_iter(own.iter().map(|choice| choice.0));
        format!("{text:?} is not supported by this runtime; use one of: {}", names.join(", "))
    })
}

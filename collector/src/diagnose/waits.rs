//! Who waits on whom: follows each chain to its root, and tells a deadlock from waits that only seem to form a cycle.
//!
//! Slots are read one after another while the app runs on, so one poll can show a cycle that never was. A deadlock is a
//! cycle that two polls in a row have shown, and of which no member has taken a message lately.

use std::{collections::HashMap, mem, time::Duration};

use actorscope::{
    MailboxSyncHandle, QueueKind,
    read::{ProcessStatus, SlotSnapshot, WaitSnapshot},
};

use crate::aggregate::WaitObserver;

/// Its maps go by slot index.
#[derive(Debug, Default)]
pub(crate) struct WaitGraph {
    /// How long an actor has to stand still for its wait to be followed.
    pub(crate) standstill_after: Duration,
    /// This poll's actors that stand still and say that they wait.
    waiters: HashMap<usize, (SlotSnapshot, WaitSnapshot)>,
    /// The last poll's waits, with their actors' generations.
    earlier: HashMap<usize, (u64, WaitSnapshot)>,
    /// The actors that wait, and those that are waited on.
    nodes: HashMap<usize, Node>,
}

#[derive(Debug)]
struct Node {
    slot: SlotSnapshot,
    next: Option<usize>,
    /// It waited on the same actor at the last poll.
    is_confirmed: bool,
    root: Option<usize>,
    is_deadlocked: bool,
    is_for_reply: bool,
    /// How many waits lie between it and its root or cycle.
    depth: usize,
    /// For a root, the chains that end in it.
    behind: Behind,
}

/// What the root of a chain holds up: the other actors that wait, and the messages queued for them and for itself.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Behind {
    pub(crate) actors: u64,
    pub(crate) messages: u64,
}

/// Where one actor's wait leads.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) actor: &'a SlotSnapshot,
    pub(crate) on: &'a SlotSnapshot,
    /// The chain's end. For a cycle, and for what waits on one, it is the member in the lowest slot.
    pub(crate) root: &'a SlotSnapshot,
    pub(crate) is_deadlocked: bool,
    pub(crate) is_for_reply: bool,
}

impl WaitObserver for WaitGraph {
    #[inline]
    fn observe(&mut self, slot: &SlotSnapshot, stalled: Duration) {
        if let Some(wait) = slot.wait().filter(|_| stalled.max(standstill(slot)) >= self.standstill_after) {
            self.waiters.insert(slot.index(), (slot.clone(), wait));
        }
    }

    #[inline]
    fn held_up_by(&self, slot: &SlotSnapshot) -> u64 {
        if self.nodes.is_empty() {
            return 0;
        }
        self.find(slot).map_or(0, |node| node.behind.actors.max(node.is_deadlocked.into()))
    }
}

impl WaitGraph {
    pub(crate) fn new(standstill_after: Duration) -> Self {
        Self { standstill_after, ..Self::default() }
    }

    /// Ends a poll.
    pub(crate) fn resolve(&mut self, handle: &MailboxSyncHandle) {
        let waiters = mem::take(&mut self.waiters);
        // A dead process's slots no longer change, so one look at them is enough.
        let is_final = handle.status() != ProcessStatus::Running;
        self.nodes = HashMap::new();
        for (&index, (slot, wait)) in &waiters {
            let as_waiter = waiters.get(&wait.slot()).map(|(other, _)| other.clone());
            let stands_still = as_waiter.is_some();
            let Some(other) = as_waiter.or_else(|| handle.slot(wait.slot())) else { continue };
            let earlier = self.earlier.get(&index).copied().filter(|(generation, _)| *generation == slot.generation());
            // A long handler that makes many quick calls is its own cause.
            let lasts = earlier.is_some_and(|(_, earlier)| earlier == *wait)
                || stands_still
                || standstill(&other) >= self.standstill_after;
            if lasts && wait.is_up_to(&other) {
                self.node(&other);
                let is_confirmed = is_final || earlier.is_some_and(|(_, earlier)| earlier.slot() == wait.slot());
                let node = self.node(slot);
                (node.next, node.is_confirmed, node.is_for_reply) =
                    (Some(wait.slot()), is_confirmed, wait.is_for_reply());
            }
        }
        self.earlier = waiters.into_iter().map(|(index, (slot, wait))| (index, (slot.generation(), wait))).collect();
        for index in self.nodes.keys().copied().collect::<Vec<_>>() {
            self.follow(index);
        }
    }

    pub(crate) fn link(&self, slot: &SlotSnapshot) -> Option<Link<'_>> {
        let node = self.find(slot)?;
        let slot = |index: Option<usize>| Some(&self.nodes.get(&index?)?.slot);
        let (is_deadlocked, is_for_reply) = (node.is_deadlocked, node.is_for_reply);
        Some(Link { actor: &node.slot, on: slot(node.next)?, root: slot(node.root)?, is_deadlocked, is_for_reply })
    }

    /// Every wait, those nearest a root or in a cycle first.
    pub(crate) fn links(&self) -> impl Iterator<Item = Link<'_>> {
        let mut nodes: Vec<_> = self.nodes.values().collect();
        nodes.sort_unstable_by_key(|node| (node.depth, node.slot.index()));
        nodes.into_iter().filter_map(|node| self.link(&node.slot))
    }

    pub(crate) fn behind(&self, slot: &SlotSnapshot) -> Option<Behind> {
        self.find(slot).map(|node| node.behind).filter(|behind| behind.actors > 0)
    }

    /// Every actor that waits or is waited on.
    pub(crate) fn actors(&self) -> impl Iterator<Item = &SlotSnapshot> {
        self.nodes.values().map(|node| &node.slot)
    }

    #[inline]
    fn find(&self, slot: &SlotSnapshot) -> Option<&Node> {
        self.nodes.get(&slot.index()).filter(|node| node.slot.generation() == slot.generation())
    }

    fn node(&mut self, slot: &SlotSnapshot) -> &mut Node {
        let new = || Node {
            slot: slot.clone(),
            next: None,
            is_confirmed: false,
            root: None,
            is_deadlocked: false,
            is_for_reply: false,
            depth: 0,
            behind: Behind::default(),
        };
        self.nodes.entry(slot.index()).or_insert_with(new)
    }

    /// Gives a root to every node from `start` on that has none. Each is walked once in all.
    fn follow(&mut self, start: usize) {
        let (mut path, mut places) = (Vec::new(), HashMap::new());
        let mut index = start;
        // The walk ends at a root, a cycle or a node that has its root. `end` is that node's place on the path.
        let (root, end, depth) = loop {
            let node = &self.nodes[&index];
            if let Some(root) = node.root {
                break (root, path.len(), node.depth);
            }
            if let Some(&place) = places.get(&index) {
                let cycle: &[usize] = &path[place..];
                let is_deadlock = cycle.iter().all(|member| self.nodes[member].is_confirmed);
                for member in cycle {
                    self.nodes.entry(*member).and_modify(|node| node.is_deadlocked = is_deadlock);
                }
                break (cycle.iter().copied().min().unwrap_or(index), place, 0);
            }
            places.insert(index, path.len());
            path.push(index);
            match node.next {
                Some(next) => index = next,
                None => break (index, path.len() - 1, 0),
            }
        };
        for (place, &index) in path.iter().enumerate() {
            let Some(node) = self.nodes.get_mut(&index) else { continue };
            (node.root, node.depth) = (Some(root), depth + end.saturating_sub(place));
            let queued = node.slot.queue(QueueKind::User).length();
            self.nodes.entry(root).and_modify(|Node { behind, .. }| {
                behind.actors += u64::from(index != root);
                behind.messages = behind.messages.saturating_add(queued);
            });
        }
    }
}

/// How long the actor has taken no message, as far as its slot alone can tell.
fn standstill(slot: &SlotSnapshot) -> Duration {
    let busy = slot.handler().map(|(_, running)| running).max(slot.suspended());
    busy.unwrap_or_default().max(slot.queue(QueueKind::User).stalled())
}

//! Remembers deadlocks, to find those that a timeout breaks and that then form again.

use std::{collections::HashMap, time::Duration};

use actorscope::{
    MailboxSyncHandle,
    read::{SlotSnapshot, WaitSnapshot},
};

/// A deadlock recurs from this round on.
const ROUNDS_TO_RECUR: u64 = 3;

/// One member of a cycle, which waits on the next.
#[derive(Clone, Debug)]
pub(super) struct Member {
    pub(super) slot: SlotSnapshot,
    pub(super) wait: WaitSnapshot,
}

/// By the slot index of each cycle's root.
#[derive(Debug, Default)]
pub(super) struct Recurrences(HashMap<usize, Rounds>);

#[derive(Debug)]
struct Rounds {
    /// Those of the last round, the root first.
    members: Vec<Member>,
    count: u64,
    last_seen: Duration,
    /// The members' counts of asks that they had given up on, when the last round was first seen.
    give_ups: u64,
}

impl Recurrences {
    /// Takes note of a deadlock that this poll has found. Its root comes first.
    pub(super) fn observe(&mut self, members: Vec<Member>, handle: &MailboxSyncHandle) {
        let (root, now) = (&members[0], handle.now());
        let give_ups = members.iter().map(|member| handle.evidence(&member.slot).give_ups()).sum();
        let last = self.0.get_mut(&root.slot.index());
        let count = match last.filter(|last| last.members[0].slot.generation() == root.slot.generation()) {
            Some(last) if last.members[0].wait == root.wait && last.give_ups == give_ups => {
                return last.last_seen = now;
            }
            // A cycle of asks that ended with every reply in hand was no deadlock.
            Some(last) if last.give_ups != give_ups || last.members.iter().all(|it| !it.wait.is_for_reply()) => {
                last.count + 1
            }
            _ => 1,
        };
        self.0.insert(root.slot.index(), Rounds { members, count, last_seen: now, give_ups });
    }

    /// Forgets the cycles that have not formed again within `window`, or that have lost a member.
    pub(super) fn forget(&mut self, window: Duration, handle: &MailboxSyncHandle) {
        let lives = |it: &Member| {
            handle.slot(it.slot.index()).is_some_and(|now| now.is_live() && now.generation() == it.slot.generation())
        };
        self.0.retain(|_, rounds| rounds.last_seen + window >= handle.now() && rounds.members.iter().all(lives));
    }

    /// Each cycle that recurs, with how many times it has formed.
    pub(super) fn recurring(&self) -> impl Iterator<Item = (&[Member], u64)> {
        self.0
            .values()
            .filter(|rounds| rounds.count >= ROUNDS_TO_RECUR)
            .map(|rounds| (&rounds.members[..], rounds.count))
    }
}

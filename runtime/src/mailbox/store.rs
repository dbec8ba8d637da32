//! The order in which user messages wait: by arrival, or by priority and then arrival.

use alloc::{
    boxed::Box,
    collections::{BTreeMap, VecDeque},
};
use core::cmp::Reverse;

use super::envelope::Envelope;

pub(super) enum MessageStore<M> {
    Fifo(VecDeque<Envelope<M>>),
    Priority(Box<PriorityQueue<M>>),
}

pub(super) struct PriorityQueue<M> {
    /// One queue for each priority, in which each message has its arrival number. Empty queues are removed, except for
    /// the last one that was used.
    levels: BTreeMap<Reverse<i32>, VecDeque<(u64, Envelope<M>)>>,
    arrivals: u64,
    len: usize,
}

impl<M> MessageStore<M> {
    pub(super) fn new(is_priority: bool) -> Self {
        match is_priority {
            true => Self::Priority(Box::new(PriorityQueue { levels: BTreeMap::new(), arrivals: 0, len: 0 })),
            false => Self::Fifo(VecDeque::new()),
        }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Fifo(queue) => queue.len(),
            Self::Priority(by_priority) => by_priority.len,
        }
    }

    #[inline]
    pub(super) fn is_empty_and_smaller_than(&self, capacity: usize) -> bool {
        matches!(self, Self::Fifo(queue) if queue.is_empty() && queue.capacity() <= capacity)
    }

    #[inline]
    pub(super) fn push(&mut self, envelope: Envelope<M>, priority: i32) {
        match self {
            Self::Fifo(queue) => {
                // Allocate room for one message. `VecDeque` would start with four, and most actors never have two
                // waiting.
                if queue.capacity() == 0 {
                    queue.reserve_exact(1);
                }
                queue.push_back(envelope);
            }
            Self::Priority(by_priority) => by_priority.push(envelope, Reverse(priority)),
        }
    }

    #[inline]
    pub(super) fn pop_next(&mut self) -> Option<Envelope<M>> {
        match self {
            Self::Fifo(queue) => queue.pop_front(),
            Self::Priority(by_priority) => by_priority.pop(*by_priority.levels.first_key_value()?.0),
        }
    }

    pub(super) fn pop_oldest(&mut self) -> Option<Envelope<M>> {
        match self {
            Self::Fifo(queue) => queue.pop_front(),
            Self::Priority(by_priority) => {
                let heads = by_priority.levels.iter().filter_map(|(level, queue)| Some((queue.front()?.0, *level)));
                by_priority.pop(heads.min()?.1)
            }
        }
    }
}

impl<M> PriorityQueue<M> {
    #[inline(never)]
    fn push(&mut self, envelope: Envelope<M>, level: Reverse<i32>) {
        // An empty mailbox reuses its last queue, so that steady traffic does not allocate for each message.
        let spare = (self.len == 0).then(|| self.levels.pop_first()).flatten().map(|(_, queue)| queue);
        self.levels.entry(level).or_insert_with(|| spare.unwrap_or_default()).push_back((self.arrivals, envelope));
        self.arrivals += 1;
        self.len += 1;
    }

    fn pop(&mut self, level: Reverse<i32>) -> Option<Envelope<M>> {
        let queue = self.levels.get_mut(&level)?;
        let (_, envelope) = queue.pop_front()?;
        self.len -= 1;
        if queue.is_empty() && self.len > 0 {
            self.levels.remove(&level);
        }
        Some(envelope)
    }
}

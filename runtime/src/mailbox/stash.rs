//! The messages that an actor has set aside.

use super::{
    consumer::Consumer,
    control::Owner,
    envelope::{Envelope, Extras},
};
use crate::{error::StashError, telemetry::Stamp};

impl<M, O: Owner> Consumer<M, O> {
    pub(crate) fn stash(&mut self, message: M) -> Result<(), StashError<M>> {
        let capacity = self.mailbox.stash_capacity();
        if capacity.is_none_or(|capacity| self.stashed() >= capacity) {
            return Err(StashError::new(capacity, message));
        }
        #[cfg(feature = "std")]
        let extras = Extras::traced(
            crate::trace::Origin::current()
                .map(|origin| origin.stashed(&self.control().info, self.mailbox.name_of(&message))),
        );
        #[cfg(not(feature = "std"))]
        let extras = Extras::default();
        self.rare().stash.push_back(Envelope { message, stamp: Stamp::default(), extras });
        #[cfg(feature = "std")]
        {
            self.rare().returned += 1;
        }
        self.mailbox.control().telemetry.stashed();
        Ok(())
    }

    pub(crate) fn stashed(&self) -> usize {
        self.rare.as_ref().map_or(0, |rare| rare.stash.len())
    }

    /// Puts the oldest `most` of the stash at the front of the queue, in their order. Returns how many.
    pub(crate) fn unstash(&mut self, most: usize) -> usize {
        let count = most.min(self.stashed());
        let Some(rare) = self.rare.as_mut().filter(|_| count > 0) else { return 0 };
        self.owner.control().telemetry.unstashed(count);
        (0..count).map_while(|_| rare.stash.pop_front()).for_each(|envelope| self.prefetched.push_back(envelope));
        self.enqueue_at_front(count);
        count
    }

    /// Makes a message that was taken the next one again. It counts as another enqueue.
    #[cfg(feature = "std")]
    pub(crate) fn put_back(&mut self, envelope: Envelope<M>) {
        self.rare().returned += 1;
        self.prefetched.push_back(envelope);
        self.enqueue_at_front(1);
    }

    /// Moves the last `count` of the prefetched messages to the front, and counts them.
    fn enqueue_at_front(&mut self, count: usize) {
        let terminations = self.rare.iter_mut().flat_map(|rare| &mut rare.terminations);
        terminations.for_each(|(due, _)| *due += count as u64);
        let mailbox = &self.mailbox;
        self.prefetched.rotate_right(count);
        self.plain_left = 0;
        // The probe takes its enqueues one at a time, which is what the lock is for.
        mailbox.with_queue(|queue| {
            self.prefetched
                .iter_mut()
                .take(count)
                .for_each(|envelope| envelope.stamp = mailbox.control().telemetry.enqueued());
            mailbox.control().set_prefetched(self.prefetched.len());
            mailbox.end_consumers_wait();
            mailbox.update_pressure(queue);
        });
    }
}

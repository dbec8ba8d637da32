//! loom models of the state word, the system list and the workers' wake-up. They run the crate's own source files, with
//! loom's types in the place of `crate::sync`.

#![expect(dead_code, reason = "the models use only part of each file")]

extern crate alloc;

#[path = "../../src/dispatch/coordinator/idle_workers.rs"]
mod idle_workers;
#[path = "../../src/mailbox/state.rs"]
mod state;
#[path = "../../src/mailbox/system_list.rs"]
mod system_list;

mod sync {
    pub(crate) use loom::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, Ordering, fence};

    #[derive(Default)]
    pub(crate) struct Lock<T>(loom::sync::Mutex<T>);

    impl<T> Lock<T> {
        pub(crate) fn with<R>(&self, f: impl FnOnce(&mut T) -> R) -> R {
            f(&mut self.0.lock().unwrap())
        }
    }
}

use std::{
    sync::atomic as plain,
    task::{Context, Wake, Waker},
};

use idle_workers::IdleWorkers;
use loom::{cell::UnsafeCell, sync::Arc, thread};
use state::{MailboxState, ScheduleAction};
use sync::{AtomicUsize, Lock, Ordering::Relaxed};
use system_list::SystemList;

/// A mailbox as the runtime has it. The thread that is told to enqueue it runs it at once, as a worker would.
struct MailboxModel {
    state: MailboxState,
    signals: SystemList<u32>,
    /// The messages, and whether the consumer found none.
    queue: Lock<(u32, bool)>,
    /// What the actor has handled. loom fails the model if two turns overlap, or are not ordered.
    actor: UnsafeCell<Vec<u32>>,
}

// SAFETY: the state word lets only one turn at a time use the cell, which is what the models check.
unsafe impl Sync for MailboxModel {}

impl MailboxModel {
    fn idle() -> Arc<Self> {
        let mailbox = Self {
            state: MailboxState::new(),
            signals: SystemList::new(),
            queue: Lock::default(),
            actor: UnsafeCell::new(Vec::new()),
        };
        mailbox.run(ScheduleAction::Enqueue);
        Arc::new(mailbox)
    }

    fn run(&self, mut then: ScheduleAction) {
        while then == ScheduleAction::Enqueue {
            self.state.start();
            let mut handled = Vec::new();
            if !self.signals.is_empty() {
                handled.extend(self.signals.take());
            }
            // A consumer that leaves a message does not wait, so the next sender does not schedule it. One that takes
            // the last does not look again.
            let take = |(messages, is_waiting): &mut (u32, bool)| {
                let has_taken = *messages > 0;
                *messages -= u32::from(has_taken);
                *is_waiting = *messages == 0;
                (has_taken, !*is_waiting)
            };
            let is_suspended = self.state.load().suspensions() > 0;
            let (has_taken, has_more) = if is_suspended { (false, false) } else { self.queue.with(take) };
            handled.extend(has_taken.then_some(0));
            // SAFETY: loom checks it.
            self.actor.with_mut(|actor| unsafe { (*actor).extend(handled) });
            then = self.state.end_turn(has_more);
        }
    }

    fn tell(&self) -> ScheduleAction {
        let is_consumer_waiting = self.queue.with(|(messages, is_consumer_waiting)| {
            *messages += 1;
            *is_consumer_waiting
        });
        if is_consumer_waiting { self.state.schedule(true, false) } else { ScheduleAction::Nothing }
    }

    fn signal(&self, signal: u32) {
        self.signals.push(signal).unwrap();
        self.run(self.state.schedule(false, true));
    }

    fn handled(&self) -> Vec<u32> {
        let state = self.state.load();
        assert!(!state.is_scheduled() && !state.is_running());
        // SAFETY: loom checks it.
        let mut handled = self.actor.with(|actor| unsafe { (*actor).clone() });
        handled.sort_unstable();
        handled
    }
}

fn model(f: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(f);
}

fn race<T: Send + Sync + 'static>(shared: &Arc<T>, other: fn(&T), this: impl FnOnce(&T)) {
    let thread = thread::spawn({
        let shared = shared.clone();
        move || other(&shared)
    });
    this(shared);
    thread.join().unwrap();
}

#[test]
fn two_senders_never_run_a_mailbox_twice_at_once_or_strand_a_message() {
    model(|| {
        let mailbox = MailboxModel::idle();
        race(
            &mailbox,
            |mailbox| mailbox.run(mailbox.tell()),
            |mailbox| (0..2).for_each(|_| mailbox.run(mailbox.tell())),
        );
        assert_eq!(mailbox.handled(), [0; 3]);
    });
}

#[test]
fn a_system_message_that_races_a_turn_is_not_stranded() {
    model(|| {
        let mailbox = MailboxModel::idle();
        race(
            &mailbox,
            |mailbox| mailbox.signal(1),
            |mailbox| {
                mailbox.run(mailbox.tell());
                mailbox.signal(2);
            },
        );
        assert_eq!(mailbox.handled(), [0, 1, 2]);
    });
}

#[test]
fn a_message_sent_while_suspended_is_handled_after_the_resume() {
    model(|| {
        let mailbox = MailboxModel::idle();
        assert!(mailbox.state.suspend());
        race(
            &mailbox,
            |mailbox| mailbox.run(mailbox.tell()),
            |mailbox| {
                assert!(mailbox.state.resume());
                mailbox.run(mailbox.state.schedule(false, true));
            },
        );
        assert_eq!(mailbox.handled(), [0]);
    });
}

#[test]
fn a_rejected_execution_is_picked_up_once_by_the_next_send_or_the_retry() {
    model(|| {
        let mailbox = MailboxModel::idle();
        assert_eq!(mailbox.tell(), ScheduleAction::Enqueue);
        race(
            &mailbox,
            |mailbox| mailbox.run(mailbox.tell()),
            |mailbox| {
                assert!(mailbox.state.roll_back());
                mailbox.run(mailbox.state.retry());
            },
        );
        assert_eq!(mailbox.handled(), [0; 2]);
    });
}

#[test]
fn a_system_message_that_races_the_close_is_either_taken_or_handed_back_and_keeps_its_order() {
    /// A value that is written before its push and read after it is taken, so loom checks the list's orderings.
    struct Payload(UnsafeCell<u32>);

    impl Payload {
        fn read(self) -> u32 {
            // SAFETY: loom checks it.
            self.0.with(|value| unsafe { *value })
        }
    }

    model(|| {
        let list = Arc::new(SystemList::new());
        let sender = thread::spawn({
            let list = list.clone();
            move || {
                (1..=2)
                    .filter_map(|n| list.push(Payload(UnsafeCell::new(n))).err())
                    .map(Payload::read)
                    .collect::<Vec<_>>()
            }
        });
        let mut seen: Vec<_> = list.take().chain(list.close()).map(Payload::read).collect();
        seen.extend(sender.join().unwrap());
        assert_eq!(seen, [1, 2]);
        assert!(list.is_empty() && list.take().next().is_none());
    });
}

#[test]
fn a_worker_that_goes_to_sleep_as_work_comes_is_woken_or_sees_it() {
    #[derive(Default)]
    struct FlagWaker(plain::AtomicBool);

    impl Wake for FlagWaker {
        fn wake(self: std::sync::Arc<Self>) {
            self.0.store(true, plain::Ordering::SeqCst);
        }
    }

    model(|| {
        let shared = Arc::new((IdleWorkers::default(), AtomicUsize::new(0)));
        let (woken, mut has_seen) = (std::sync::Arc::new(FlagWaker::default()), false);
        let register = |(idle_workers, queue): &(IdleWorkers, AtomicUsize)| {
            queue.store(1, Relaxed);
            idle_workers.wake_one();
        };
        race(&shared, register, |(idle_workers, queue)| {
            let waker = Waker::from(woken.clone());
            has_seen =
                idle_workers.poll_wait(0, &mut Context::from_waker(&waker), || queue.load(Relaxed) > 0).is_ready();
        });
        assert!(has_seen || woken.0.load(plain::Ordering::SeqCst));
    });
}

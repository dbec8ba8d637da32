//! Models of the two parts that have no lock.

#![expect(clippy::duplicate_mod, reason = "the crate keeps these two private to their folders")]

#[path = "../../src/dispatch/coordinator/idle_workers.rs"]
mod idle_workers;
#[path = "../../src/mailbox/system_list.rs"]
mod system_list;

use std::{
    sync::atomic as plain,
    task::{Context, Wake, Waker},
};

use idle_workers::IdleWorkers;
use loom::{cell::UnsafeCell, sync::Arc, thread};
use system_list::SystemList;

use crate::sync::{AtomicUsize, Ordering::Relaxed};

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

//! The tests that every kind of coordinator has to pass.

use std::{
    boxed::Box,
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    thread,
    vec::Vec,
};

use super::{InvokeResult, MailboxIndex, ReadyQueueCoordinator, Rejected, coordinator};
use crate::{CoordinatorKind, DispatcherDescriptor};

fn for_each_kind(descriptor: DispatcherDescriptor, test: impl Fn(Box<dyn ReadyQueueCoordinator>)) {
    use CoordinatorKind::{Adaptive, LockFree, Locked};
    for (kind, workers) in [(Locked, 4), (LockFree, 1), (Adaptive, 1), (Adaptive, 4)] {
        std::println!("{kind:?} for {workers}");
        test(coordinator(&descriptor.coordinator(kind), workers));
    }
}

fn index(slot: u32) -> MailboxIndex {
    MailboxIndex { slot, generation: 0 }
}

fn drain(queue: &dyn ReadyQueueCoordinator) -> Vec<u32> {
    std::iter::from_fn(|| queue.drain_ready_cycle()).map(|index| index.slot).collect()
}

#[derive(Default)]
struct WakeCounter(AtomicUsize);

impl Wake for WakeCounter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn wait(queue: &dyn ReadyQueueCoordinator, worker: usize, wakes: &Arc<WakeCounter>) -> Poll<()> {
    queue.poll_wait_signal(worker, &mut Context::from_waker(&Waker::from(wakes.clone())))
}

#[test]
fn mailboxes_are_drained_once_each_and_in_order_however_many_there_are() {
    for_each_kind(DispatcherDescriptor::new().throughput(7), |queue| {
        (0..5000).for_each(|slot| queue.register_ready(index(slot)).unwrap());
        assert_eq!((queue.drain_ready_cycle(), queue.queued(), queue.throughput_hint()), (Some(index(0)), 4999, 7));
        queue.register_ready(index(5000)).unwrap();
        assert_eq!(drain(&*queue), Vec::from_iter(1..=5000));
    });
}

#[test]
fn only_a_turn_that_yielded_is_queued_again_and_at_the_back() {
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        queue.register_ready(index(0)).unwrap();
        let results = [InvokeResult::Completed, InvokeResult::Yielded, InvokeResult::Awaiting, InvokeResult::Stopped];
        (1..).zip(results).for_each(|(slot, result)| queue.handle_invoke_result(index(slot), result).unwrap());
        assert_eq!(drain(&*queue), [0, 2]);
    });
}

#[test]
fn unregistering_takes_out_that_generation_alone() {
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        (0..3000).for_each(|slot| queue.register_ready(index(slot)).unwrap());
        [index(1), index(2999), MailboxIndex { slot: 2, generation: 1 }]
            .into_iter()
            .for_each(|index| queue.unregister(index));
        assert_eq!(drain(&*queue), Vec::from_iter([0].into_iter().chain(2..2999)));
    });
}

#[test]
fn a_full_queue_rejects_until_it_has_room() {
    for capacity in [1, 3, 3000] {
        for_each_kind(DispatcherDescriptor::new().ready_queue_capacity(capacity), |queue| {
            (0..capacity as u32).for_each(|slot| queue.register_ready(index(slot)).unwrap());
            assert_eq!(queue.register_ready(index(9999)), Err(Rejected));
            assert_eq!(queue.handle_invoke_result(index(9999), InvokeResult::Yielded), Err(Rejected));
            queue.drain_ready_cycle().unwrap();
            assert_eq!(queue.register_ready(index(9999)), Ok(()));
        });
    }
}

#[test]
fn each_registration_wakes_another_worker_and_closing_wakes_the_rest() {
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        let workers: [Arc<WakeCounter>; 3] = Default::default();
        let woken = || workers.iter().map(|wakes| wakes.0.load(SeqCst)).collect::<Vec<_>>();
        for worker in [0, 1, 2, 2] {
            assert!(wait(&*queue, worker, &workers[worker]).is_pending());
        }
        (0..2).for_each(|slot| queue.register_ready(index(slot)).unwrap());
        assert_eq!(woken(), [0, 1, 1]);
        assert!(wait(&*queue, 1, &workers[1]).is_ready());

        drain(&*queue);
        queue.close();
        assert_eq!(woken(), [1, 1, 1]);
        assert!(wait(&*queue, 0, &workers[0]).is_ready());
    });
}

#[test]
fn a_worker_that_finds_work_by_itself_takes_no_wake_up_from_one_that_sleeps() {
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        let (sleeping, busy) = (Arc::default(), Arc::default());
        assert!(wait(&*queue, 0, &sleeping).is_pending() && wait(&*queue, 1, &busy).is_pending());
        queue.handle_invoke_result(index(0), InvokeResult::Yielded).unwrap();
        assert!(wait(&*queue, 1, &busy).is_ready());
        queue.register_ready(index(1)).unwrap();
        assert_eq!((sleeping.0.load(SeqCst), busy.0.load(SeqCst)), (1, 0));
    });
}

/// This test hangs if a wake-up is lost.
#[test]
fn racing_workers_that_sleep_when_idle_drain_every_registration_once() {
    const EACH: u32 = 20_000;
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        let (queue, left) = (&*queue, &AtomicUsize::new(2 * EACH as usize));
        let work = move |worker| {
            let mut drained = Vec::new();
            while left.load(SeqCst) > 0 {
                crate::handle::park::block_on(poll_fn(|cx| queue.poll_wait_signal(worker, cx)));
                let batch = drain(queue);
                if left.fetch_sub(batch.len(), SeqCst) == batch.len() {
                    queue.close();
                }
                drained.extend(batch);
            }
            drained
        };
        let mut drained = thread::scope(|scope| {
            let workers = [0, 1, 2].map(|worker| scope.spawn(move || work(worker)));
            for first in [0, EACH] {
                scope.spawn(move || (first..first + EACH).for_each(|slot| queue.register_ready(index(slot)).unwrap()));
            }
            workers.map(|worker| worker.join().unwrap()).concat()
        });
        drained.sort_unstable();
        assert_eq!(drained, Vec::from_iter(0..2 * EACH));
    });
}

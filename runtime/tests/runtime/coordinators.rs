//! The tests that every kind of coordinator has to pass.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    task::{Context, Poll, Wake, Waker},
    thread,
};

use actorscope_runtime::{
    CoordinatorKind, DispatcherDescriptor,
    internals::{ReadyQueueCoordinator, Rejected, coordinator},
};

type Queue = dyn ReadyQueueCoordinator<u32>;

fn for_each_kind(descriptor: DispatcherDescriptor, test: impl Fn(Box<Queue>)) {
    use CoordinatorKind::{Adaptive, LockFree, Locked};
    for (kind, workers) in [(Locked, 4), (LockFree, 1), (Adaptive, 1), (Adaptive, 4)] {
        println!("{kind:?} for {workers}");
        test(coordinator(&descriptor.coordinator(kind), workers));
    }
}

fn drain(queue: &Queue) -> Vec<u32> {
    std::iter::from_fn(|| queue.drain_ready_cycle()).collect()
}

#[derive(Default)]
struct WakeCounter(AtomicUsize);

impl Wake for WakeCounter {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn wait(queue: &Queue, worker: usize, wakes: &Arc<WakeCounter>) -> Poll<Option<u32>> {
    queue.poll_next(worker, true, &mut Context::from_waker(&Waker::from(wakes.clone())))
}

#[test]
fn mailboxes_are_drained_once_each_and_in_order_however_many_there_are() {
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        (0..5000).for_each(|slot| queue.register_ready(slot).unwrap());
        assert_eq!((queue.drain_ready_cycle(), queue.queued()), (Some(0), 4999));
        queue.register_ready(5000).unwrap();
        assert_eq!(drain(&*queue), Vec::from_iter(1..=5000));
    });
}

#[test]
fn a_job_that_yielded_goes_to_the_back_and_wakes_nobody() {
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        let wakes = Arc::default();
        assert!(wait(&*queue, 0, &wakes).is_pending());
        (0..2).for_each(|job| queue.requeue(job).unwrap());
        assert_eq!((drain(&*queue), wakes.0.load(SeqCst)), (vec![0, 1], 0));
    });
}

#[test]
fn a_closed_queue_keeps_no_job() {
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        (0..3000).for_each(|job| queue.register_ready(job).unwrap());
        queue.close();
        queue.register_ready(1).and(queue.requeue(2)).unwrap();
        assert_eq!(queue.queued(), 0);
    });
}

#[test]
fn a_full_queue_rejects_until_it_has_room() {
    for capacity in [1, 3, 3000] {
        for_each_kind(DispatcherDescriptor::new().ready_queue_capacity(capacity), |queue| {
            (0..capacity as u32).for_each(|slot| queue.register_ready(slot).unwrap());
            assert_eq!(queue.register_ready(9999), Err(Rejected(9999)));
            assert_eq!(queue.requeue(9999), Err(Rejected(9999)));
            queue.drain_ready_cycle().unwrap();
            assert_eq!(queue.register_ready(9999), Ok(()));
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
        (0..2).for_each(|slot| queue.register_ready(slot).unwrap());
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
        queue.requeue(0).unwrap();
        assert!(wait(&*queue, 1, &busy).is_ready());
        queue.register_ready(1).unwrap();
        assert_eq!((sleeping.0.load(SeqCst), busy.0.load(SeqCst)), (1, 0));
    });
}

#[test]
fn what_a_blocked_worker_has_taken_in_advance_is_run_by_one_that_is_idle_or_one_that_never_is() {
    for is_ever_idle in [true, false] {
        for_each_kind(DispatcherDescriptor::new(), |queue| {
            let next = |worker| wait(&*queue, worker, &Arc::default());
            (0..500).for_each(|job| queue.register_ready(job).unwrap());
            assert_eq!((next(0), queue.queued()), (Poll::Ready(Some(0)), 499));
            let mut run = Vec::new();
            // A turn for each job, and for a few batches of those that came later.
            for _ in 0..600 {
                if let Poll::Ready(job) = next(1) {
                    run.extend(job.filter(|&job| job < 500));
                }
                (!is_ever_idle).then(|| queue.requeue(500).unwrap());
            }
            run.sort_unstable();
            assert_eq!(run, Vec::from_iter(1..500));
        });
    }
}

/// This test hangs if a wake-up is lost.
#[test]
fn racing_workers_that_sleep_when_idle_drain_every_registration_once() {
    const EACH: u32 = 20_000;
    for_each_kind(DispatcherDescriptor::new(), |queue| {
        let (queue, left) = (&*queue, &AtomicUsize::new(2 * EACH as usize));
        let work = move |worker| {
            let (runtime, mut drained) = (tokio::runtime::Builder::new_current_thread().build().unwrap(), Vec::new());
            while let Some(job) = runtime.block_on(std::future::poll_fn(|cx| queue.poll_next(worker, true, cx))) {
                drained.push(job);
                if left.fetch_sub(1, SeqCst) == 1 {
                    queue.close();
                }
            }
            drained
        };
        let mut drained = thread::scope(|scope| {
            let workers = [0, 1, 2].map(|worker| scope.spawn(move || work(worker)));
            for first in [0, EACH] {
                scope.spawn(move || (first..first + EACH).for_each(|slot| queue.register_ready(slot).unwrap()));
            }
            workers.map(|worker| worker.join().unwrap()).concat()
        });
        drained.sort_unstable();
        assert_eq!(drained, Vec::from_iter(0..2 * EACH));
    });
}

//! tokio's, std's and crossbeam's channels, each with a task for its consumer.

use std::{
    sync::{Arc, Barrier},
    thread,
    time::Duration,
};

use actorscope::{crossbeam_channel_0_5 as crossbeam, mpsc, std_mpsc};
use actorscope_tests::wait_until;
use tokio::{
    sync::{Notify, oneshot},
    task::{AbortHandle, spawn_local},
};

use crate::{
    contract::{Subject, contract},
    rig::S,
    world::{self, Job, Pending, now, pass},
};

contract!(tokio_channel, Tokio: queue, instances, handlers, refusals, bounded, blocking);
contract!(std_channel, Blocking<Std>: queue, instances, handlers, refusals, bounded, blocking);
contract!(crossbeam_channel, Blocking<crossbeam::Sender<Job>>: queue, instances, handlers, refusals, bounded, blocking);

#[derive(Clone)]
struct Tokio(mpsc::Sender<Job>, AbortHandle);

impl Subject for Tokio {
    async fn spawn(name: (&str, &str), capacity: Option<usize>) -> Self {
        let (tx, mut rx) = mpsc::channel::<Job>(name, capacity.unwrap_or(1 << 20));
        let consumer = spawn_local(async move {
            while let Some(job) = rx.recv().await {
                let _handling = rx.handling();
                job.start().await;
            }
        });
        Self(tx, consumer.abort_handle())
    }

    fn try_send(&self, job: Job) -> bool {
        self.0.try_send(job).is_ok()
    }

    fn send(&self, job: Job) -> Pending {
        let tx = self.0.clone();
        Box::pin(async move { tx.send(job).await.unwrap() })
    }

    fn kill(&self) {
        self.1.abort();
    }
}

/// Takes a job, and marks it as being handled.
type Take = Box<dyn Fn() -> Option<(Job, actorscope::Handling)>>;

trait Sender: Clone + Send + Sync + 'static {
    fn open(name: (&str, &str), capacity: Option<usize>) -> (Self, Take);
    fn push(&self, job: Job, waits: bool) -> bool;
}

#[derive(Clone)]
enum Std {
    Bounded(std_mpsc::SyncSender<Job>),
    Unbounded(std_mpsc::Sender<Job>),
}

impl Sender for Std {
    fn open(name: (&str, &str), capacity: Option<usize>) -> (Self, Take) {
        let (tx, rx) = if let Some(capacity) = capacity {
            let (tx, rx) = std_mpsc::sync_channel(name, capacity);
            (Self::Bounded(tx), rx)
        } else {
            let (tx, rx) = std_mpsc::channel(name);
            (Self::Unbounded(tx), rx)
        };
        (tx, Box::new(move || Some((rx.try_recv().ok()?, rx.handling()))))
    }

    fn push(&self, job: Job, waits: bool) -> bool {
        match self {
            Self::Bounded(tx) if waits => tx.send(job).is_ok(),
            Self::Bounded(tx) => tx.try_send(job).is_ok(),
            Self::Unbounded(tx) => tx.send(job).is_ok(),
        }
    }
}

impl Sender for crossbeam::Sender<Job> {
    fn open(name: (&str, &str), capacity: Option<usize>) -> (Self, Take) {
        let (tx, rx) = capacity.map_or_else(|| crossbeam::unbounded(name), |most| crossbeam::bounded(name, most));
        (tx, Box::new(move || Some((rx.try_recv().ok()?, rx.handling()))))
    }

    fn push(&self, job: Job, waits: bool) -> bool {
        if waits { self.send(job).is_ok() } else { self.try_send(job).is_ok() }
    }
}

#[derive(Clone)]
struct Blocking<T>(T, Arc<Notify>, AbortHandle);

impl<T: Sender> Subject for Blocking<T> {
    async fn spawn(name: (&str, &str), capacity: Option<usize>) -> Self {
        let ((tx, take), bell) = (T::open(name, capacity), Arc::new(Notify::new()));
        let rung = bell.clone();
        let consumer = spawn_local(async move {
            loop {
                match take() {
                    Some((job, _handling)) => job.start().await,
                    None => rung.notified().await,
                }
            }
        });
        Self(tx, bell, consumer.abort_handle())
    }

    fn try_send(&self, job: Job) -> bool {
        (self.0.push(job, false), self.1.notify_one()).0
    }

    fn send(&self, job: Job) -> Pending {
        let (this, (done, sent)) = (self.clone(), oneshot::channel());
        thread::spawn(move || done.send((this.0.push(job, true), this.1.notify_one()).0));
        Box::pin(async { assert!(sent.await.unwrap()) })
    }

    fn kill(&self) {
        self.2.abort();
    }
}

#[test]
fn several_consumers_share_one_mailbox_that_lives_as_long_as_the_last() {
    world::run(64, async {
        let (tx, rx) = crossbeam::bounded::<u64>("jobs", 3);
        let consumers = [(); 3].map(|()| rx.clone()).map(|rx| thread::spawn(move || rx.iter().take(3000).sum::<u64>()));
        (0..9002).for_each(|number| tx.send(number).unwrap());
        assert_eq!(consumers.map(|it| it.join().unwrap()).iter().sum::<u64>(), (0..9000).sum::<u64>());
        assert_eq!(now(["mailbox_dequeued_total", "mailbox_queue_length", "mailboxes"]), [9000., 2., 1.]);

        ::crossbeam_channel::select! { recv(rx.selectable()) -> job => assert_eq!(rx.open(job), Ok(9000)) }
        drop(rx);
        assert_eq!(tx.send(7), Err(crossbeam::SendError(7)));
        assert_eq!(now(["mailbox_dropped_total", "mailbox_rejected_total reason=closed", "mailboxes"]), [1., 1., 0.]);
    });
}

#[test]
fn a_rendezvous_holds_nothing_and_a_timeout_hands_the_message_back() {
    world::run(1, async {
        let (tx, rx) = crossbeam::bounded("jobs", 0);
        assert_eq!(tx.send_timeout(1, Duration::ZERO), Err(crossbeam::SendTimeoutError::Timeout(1)));
        let sender = thread::spawn(move || tx.send(2));
        wait_until("the sender to block", || now(["mailbox_blocked_senders"]) == [1.]);
        pass(S);
        assert_eq!((rx.recv(), sender.join().unwrap()), (Ok(2), Ok(())));
        assert_eq!(
            now(["mailbox_enqueued_total", "mailbox_queue_length", "mailbox_rejected_total reason=timeout"]),
            [1., 0., 1.]
        );
        assert_eq!(world::seconds_in("mailbox_queue_dwell_duration_seconds"), 0.);
    });
}

#[test]
fn threads_that_fill_each_others_channels_are_deadlocked() {
    world::run(1, async {
        let [(to_a, a), (to_b, b)] = ["a", "b"].map(|pid| crossbeam::bounded(("worker", pid), 1));
        let both = Arc::new(Barrier::new(2));
        let threads = [(a, to_a.clone(), to_b.clone()), (b, to_b, to_a)].map(|(own, to_own, other)| {
            to_own.send(()).unwrap();
            let (both, spare) = (both.clone(), own.clone());
            let thread = thread::spawn(move || {
                own.recv().unwrap();
                both.wait();
                (0..2).for_each(|_| other.send(()).unwrap());
            });
            (thread, spare)
        });
        wait_until("both to block", || now(["mailbox_blocked_senders"]) == [2.]);
        wait_until("a deadlock", || world::rig(|rig| rig.pass(S).sum("stall_info cause=deadlock")) == 2.);
        threads.iter().for_each(|(_, spare)| spare.recv().unwrap());
        threads.iter().for_each(|(thread, _)| wait_until("a thread to end", || thread.is_finished()));
    });
}

//! One real mailbox, cell and dispatcher, whose workers are loom's threads. Only the actor's loop is the model's own.

use std::{
    future::poll_fn,
    panic::Location,
    pin::pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use actorscope::ObservabilityHub;
use loom::{
    cell::UnsafeCell,
    sync::{Notify, atomic::AtomicUsize},
    thread,
};

use crate::{
    cell::{ActorCell, ActorWatch, Consumer, ConsumerKind, Invoker, Mailbox},
    dispatch::{CoordinatorKind, Dispatcher, DispatcherDescriptor, WorkerExecutor},
    handle::{RuntimeHandle, Task},
    info::{ActorId, ActorInfo},
    mailbox::{Control, MailboxConfig, MessageAccessors, NextItem, Signal},
    reference::ActorRef,
    services::Services,
    sync::Ordering::{Acquire, Relaxed, Release},
    telemetry::Telemetry,
};

struct NotifyWaker(Notify);

impl Wake for NotifyWaker {
    fn wake(self: Arc<Self>) {
        self.0.notify();
    }
}

/// If its wake-up is lost, loom reports a deadlock.
pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    let (notify, mut future) = (Arc::new(NotifyWaker(Notify::new())), pin!(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&Waker::from(notify.clone()))) {
            Poll::Ready(output) => return output,
            Poll::Pending => notify.0.wait(),
        }
    }
}

#[derive(Clone, Default)]
struct Threads(Arc<Mutex<Vec<thread::JoinHandle<()>>>>);

impl RuntimeHandle for Threads {
    fn spawn(&self, task: Task) {
        let thread = thread::spawn(move || block_on(task));
        self.0.lock().unwrap().push(thread);
    }

    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn sleep_until(&self, _: Duration) -> Task {
        Box::pin(std::future::pending())
    }
}

pub(crate) struct World {
    pub(crate) actor: ActorRef<u32>,
    dispatcher: Arc<Dispatcher<ActorCell>>,
    threads: Threads,
    handled: Arc<Mutex<Vec<u32>>>,
    /// How many messages were handled. Unlike the list, loom sees this.
    count: Arc<AtomicUsize>,
}

/// The actor's state. loom fails the model if two turns use it at once, or are not ordered.
struct State(UnsafeCell<u32>, Consumer<u32>);

impl Drop for State {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
        self.1.end();
        self.1.owner.announce_stop();
    }
}

impl World {
    /// The actor stops when it is told to, when it is drained, or once it has handled `messages`.
    pub(crate) fn new(workers: usize, config: MailboxConfig, messages: usize) -> Self {
        let threads = Threads::default();
        let services = Services::new(Box::new(threads.clone()), ObservabilityHub::disabled());
        let descriptor = DispatcherDescriptor::new().workers(workers).coordinator(CoordinatorKind::Locked);
        let dispatcher = Arc::new(Dispatcher::new(descriptor, 1));
        let control =
            Control::new(ActorInfo::new(ActorId::new(), "Model", None), services.clone(), Telemetry::default());
        let kind = ConsumerKind::Worker { dispatcher: dispatcher.clone(), is_top_level: true, is_pool: false };
        let mailbox = Arc::new(Mailbox::new(ActorCell::new(control, kind), &config, MessageAccessors::NONE));

        let (mut state, handled) =
            (State(UnsafeCell::new(0), Consumer::new(mailbox.clone())), Arc::<Mutex<Vec<_>>>::default());
        let count = Arc::new(AtomicUsize::new(0));
        let (log, counter) = (handled.clone(), count.clone());
        let life = poll_fn(move |_| {
            let State(cell, consumer) = &mut state;
            cell.with_mut(|_| ());
            while log.lock().unwrap().len() < messages {
                match consumer.next() {
                    NextItem::User => {
                        let message = consumer.take().unwrap().message;
                        log.lock().unwrap().push(message);
                        counter.fetch_add(1, Acquire);
                    }
                    NextItem::Empty | NextItem::Suspended => return Poll::Pending,
                    NextItem::System if matches!(consumer.next_signal(), Some(Signal::Resume)) => {
                        log.lock().unwrap().push(0)
                    }
                    _ => break,
                }
            }
            Poll::Ready(())
        });
        let cell = &mailbox.owner;
        cell.launch(Invoker::new(Box::pin(life), ActorWatch::new(cell, Location::caller(), false)));
        WorkerExecutor::start(&dispatcher, &services, || || ());
        Self { actor: ActorRef(mailbox), dispatcher, threads, handled, count }
    }

    /// Runs `other` on a thread of its own.
    pub(crate) fn beside<T: Send + 'static>(&self, other: fn(&ActorRef<u32>) -> T) -> thread::JoinHandle<T> {
        let actor = self.actor.clone();
        thread::spawn(move || other(&actor))
    }

    /// Once the actor has handled one more message than this, it has seen all that the caller did before.
    pub(crate) fn handled_so_far(&self) -> usize {
        self.count.fetch_add(0, Release)
    }

    /// Waits until the actor has stopped. Returns what it handled, and how many dead letters there are.
    pub(crate) fn finish(self) -> (Vec<u32>, u64) {
        block_on(self.actor.stopped());
        self.dispatcher.close();
        let workers = std::mem::take(&mut *self.threads.0.lock().unwrap());
        workers.into_iter().for_each(|worker| worker.join().unwrap());
        let dead_letters = self.actor.cell().services.dead_letters.load(Relaxed);
        (std::mem::take(&mut self.handled.lock().unwrap()), dead_letters)
    }
}

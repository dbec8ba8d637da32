//! The actor that owns a pool's mailbox, and passes each message on.
//!
//! Each of its waits ends when it gets a signal, and it puts its message back. A worker that has escalated waits for the
//! router, so the router must not go on waiting for that worker.

use std::{
    future::poll_fn,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    pin::Pin,
    task::Poll,
};

use actorscope::DeadLetterReason;

use super::{
    props::{CopyOf, HashOf},
    shared_queue::{FreeOnDrop, wait_for_worker},
    workers::{Readiness, Worker, Workers, from_turn},
};
use crate::{
    actor::{Actor, Context},
    cell::{ActorCell, Consumer, LifecyclePhase},
    failure::Failure,
    mailbox::{Envelope, Sending},
    reference::Forwarding,
    sync::Arc,
    system_state::ShutdownStep,
    timer::Deadline,
};

pub(super) enum Routing<M> {
    RoundRobin,
    SmallestMailbox,
    ByKey(HashOf<M>),
    Broadcast(CopyOf<M>),
    SharedQueue,
}

pub(super) struct Router<A: Actor> {
    pub(super) workers: Arc<Workers<A::Message>>,
    pub(super) routing: Arc<Routing<A::Message>>,
    /// It is set in `started`.
    pub(super) cell: Option<ActorCell>,
    pub(super) routed: u64,
    /// The number of the last worker that has had the broadcast which was put back, or zero.
    pub(super) broadcast_to: u64,
}

impl<A: Actor> Actor for Router<A> {
    type Message = A::Message;

    async fn started(&mut self, cx: &mut Context<Self>) -> Result<(), Failure> {
        self.cell = Some(cx.cell().clone());
        Ok(self.workers.start(cx.child_group_or_create())?)
    }

    async fn handle(&mut self, message: A::Message, cx: &mut Context<Self>) -> Result<(), Failure> {
        self.routed += 1;
        let (workers, routed, attachment) = (&*self.workers, self.routed, cx.take_attachment());
        let (system, group) = (&*cx.system, cx.supervisor.as_ref());
        let gives_up = |on, router: &Consumer<_>| match on {
            // Neither a parent that stops nor a shutdown is going to resume it. Each wakes the router.
            Readiness::Suspended => {
                group.is_some_and(|it| it.is_parent_stopping()) || system.shutdown.has_reached(ShutdownStep::Draining)
            }
            // It may never start, and it stops trying only once it is drained itself.
            Readiness::BackingOff => router.mailbox.is_closed(),
            _ => false,
        };
        let (router, is_shared) = (&mut cx.consumer, matches!(*self.routing, Routing::SharedQueue));
        let mut held = Held { pool: self.cell.as_ref(), message_type: router.mailbox.name_of(&message) };
        let worker = match &*self.routing {
            Routing::RoundRobin => workers.choose(|list| list.get(routed as usize % list.len().max(1))),
            Routing::SmallestMailbox => workers.choose(|list| from_turn(list, routed).min_by_key(|it| load(it))),
            Routing::ByKey(hash) => {
                // Each worker draws a number for the key, and the highest wins. So a change moves only that worker's keys.
                let (key, hasher) = (hash(&message), BuildHasherDefault::<DefaultHasher>::new());
                workers.choose(|list| list.iter().max_by_key(|worker| hasher.hash_one((key, worker.number))))
            }
            Routing::Broadcast(copy) => {
                let (list, done) = (workers.list(), std::mem::take(&mut self.broadcast_to));
                let mut left = list.iter().filter(|worker| worker.number > done && !worker.actor.is_closed());
                let mut last = left.next_back().cloned();
                if last.is_none() && list.iter().any(|worker| worker.number <= done) {
                    // The workers that still lacked it have left.
                    held.release();
                    return Ok(());
                }
                for worker in left {
                    if pass_on(worker.actor.0.envelope(copy(&message)), worker, router, gives_up).await.is_err() {
                        (self.broadcast_to, last) = (worker.number - 1, None);
                        break;
                    }
                }
                last
            }
            Routing::SharedQueue => {
                let enough = |it, router: &_| it == Readiness::Free || gives_up(it, router);
                wait_for_worker(workers, router, routed, true, enough).await
            }
        };
        let Some(worker) = worker else {
            held.release();
            match router.has_signals() {
                true => router.put_back(router.mailbox.envelope(message).with_any(attachment)),
                false => router.mailbox.dead_letter(DeadLetterReason::Closed, &message),
            }
            return Ok(());
        };

        let asker = attachment.as_ref().and_then(|attachment| attachment.downcast_ref::<Forwarding>()).cloned();
        let envelope = match (is_shared, worker.actor.0.envelope(message)) {
            (true, envelope) => envelope.with((attachment, FreeOnDrop::new(&worker, routed, &router.owner))),
            (false, envelope) => envelope.with_any(attachment.filter(|_| asker.is_none())),
        };
        let passed = if is_shared {
            // The worker is free, or is not waited for any more. Its overflow policy must not shed the pool's queue.
            worker.actor.0.is_delivered(worker.actor.0.send_past_capacity(envelope));
            Ok(())
        } else {
            pass_on(envelope, &worker, router, gives_up).await
        };
        held.release();
        match passed {
            Ok(()) => asker.into_iter().for_each(|asker| asker.passed_to(worker.actor.cell())),
            Err(Envelope { message, .. }) => {
                self.broadcast_to = worker.number - 1;
                router.put_back(asker.into_iter().fold(router.mailbox.envelope(message), Envelope::with));
            }
        }
        drop(worker);
        if is_shared {
            // The next message stays in the mailbox until a worker is free for it.
            wait_for_worker(workers, router, routed, false, |it, _| !matches!(it, Readiness::Busy(_))).await;
        }
        Ok(())
    }

    fn type_name() -> &'static str {
        "Pool"
    }

    fn message_name(message: &A::Message) -> Option<&'static str> {
        A::message_name(message)
    }

    fn priority(message: &A::Message) -> i32 {
        A::priority(message)
    }
}

impl<A: Actor> Drop for Router<A> {
    fn drop(&mut self) {
        self.workers.end();
    }
}

/// The message that the router has taken, and not yet passed on. It is a dead letter if the router is killed, or panics.
struct Held<'a> {
    pool: Option<&'a ActorCell>,
    message_type: &'static str,
}

impl Held<'_> {
    fn release(&mut self) {
        self.pool = None;
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.pool.into_iter().for_each(|pool| pool.dead_letter(DeadLetterReason::Abandoned, self.message_type));
    }
}

/// Waits for room if that is the worker's policy, and hands the envelope back if a signal comes first. The sender is gone,
/// so a message that is refused is a dead letter. A worker that it `gives_up` waiting for gets the message even if it
/// is full.
async fn pass_on<M>(
    envelope: Envelope<M>,
    worker: &Worker<M>,
    router: &mut Consumer<M>,
    gives_up: impl Fn(Readiness, &Consumer<M>) -> bool,
) -> Result<(), Envelope<M>> {
    let (mailbox, mut sending) = (&worker.actor.0, Sending::new(&worker.actor.0, envelope, Deadline::NEVER));
    poll_fn(move |task| {
        let sent = match Pin::new(&mut sending).poll(task) {
            Poll::Ready(sent) => sent,
            Poll::Pending if router.has_signals() => return Poll::Ready(sending.withdraw().map_or(Ok(()), Err)),
            Poll::Pending if gives_up(Readiness::of(worker), router) => {
                sending.withdraw().map_or(Ok(()), |unsent| mailbox.send_past_capacity(unsent))
            }
            Poll::Pending => return Poll::Pending,
        };
        mailbox.is_delivered(sent);
        Poll::Ready(Ok(()))
    })
    .await
}

/// Whether a worker is suspended, and how much it has to do.
fn load<M>(worker: &Worker<M>) -> (bool, usize) {
    let cell = worker.actor.cell();
    let is_busy = cell.is_handling() || cell.turn_status.phase() != LifecyclePhase::Working;
    (cell.flags().is_suspended(), worker.actor.len() + usize::from(is_busy))
}

//! kameo, by each of its routes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use actorscope::kameo_0_22::{ObservedRef, mailbox as counted, observe};
use kameo::{error::Infallible, mailbox, prelude::*};
use kameo_metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use crate::{
    contract::{Askable, Subject, contract, fill},
    rig::S,
    world::{self, Job, Pending, handled, last, now, pass, seconds_in, settle},
};

contract!(envelope, ObservedRef<Worker>: queue, instances, handlers, failures, refusals, bounded, blocking, asks);
contract!(counters, Plain<true>: queue, instances, handlers, failures, no_refusals);
contract!(hooks_alone, Plain<false>: handlers, failures, no_queue);

#[derive(Clone)]
struct Worker;
observe!(impl Actor for Worker, with envelope);

impl Message<Job> for Worker {
    type Reply = ();

    async fn handle(&mut self, job: Job, _: &mut Context<Self, ()>) {
        job.start().await;
    }
}

impl Message<u32> for Worker {
    type Reply = Result<u32, String>;

    async fn handle(&mut self, number: u32, _: &mut Context<Self, Self::Reply>) -> Self::Reply {
        number.checked_sub(1).ok_or("zero".into())
    }
}

fn plain<A: Actor>(capacity: Option<usize>) -> (MailboxSender<A>, MailboxReceiver<A>) {
    capacity.map_or_else(mailbox::unbounded, mailbox::bounded)
}

impl Subject for ObservedRef<Worker> {
    async fn spawn(name: (&str, &str), capacity: Option<usize>) -> Self {
        Self::spawn_prepared(name, Worker::prepare_with_mailbox(plain(capacity)), Worker)
    }

    fn try_send(&self, job: Job) -> bool {
        self.tell(job).try_send().is_ok()
    }

    fn send(&self, job: Job) -> Pending {
        let this = self.clone();
        Box::pin(async move { assert!(this.tell(job).await.is_ok()) })
    }

    fn kill(&self) {
        ActorRef::kill(self);
    }
}

impl Askable for ObservedRef<Worker> {
    fn ask(&self, job: Job) -> Pending {
        let this = self.clone();
        Box::pin(async move { _ = ObservedRef::ask(&this, job).await })
    }
}

#[derive(Clone)]
struct Plain<const IS_COUNTED: bool>(ActorRef<Worker>);

impl<const IS_COUNTED: bool> Subject for Plain<IS_COUNTED> {
    async fn spawn(name: (&str, &str), capacity: Option<usize>) -> Self {
        let mailbox = match capacity {
            _ if !IS_COUNTED => plain(capacity),
            Some(capacity) => counted::bounded(name, capacity),
            None => counted::unbounded(name),
        };
        Self(Worker::spawn_with_mailbox(Worker, mailbox))
    }

    fn try_send(&self, job: Job) -> bool {
        self.0.tell(job).try_send().is_ok()
    }

    fn send(&self, job: Job) -> Pending {
        let recipient = self.0.clone().recipient();
        Box::pin(async move { assert!(recipient.tell(job).await.is_ok()) })
    }

    fn kill(&self) {
        self.0.kill();
    }
}

/// With `with_child`, kameo drains the mailbox before the restart, and puts the tells back.
async fn restart<A: Subject>(with_child: bool, spawn: impl AsyncFnOnce(&ActorRef<Worker>) -> (A, ActorRef<Worker>)) {
    let supervisor = Worker::spawn(Worker);
    let (actor, plain) = spawn(&supervisor).await;
    if with_child {
        Worker::supervise(&plain, Worker).spawn().await;
    }
    settle().await;
    actor.try_send(Job::new(async { panic!("as the test says") }));
    fill(&actor, 4);
    settle().await;
    settle().await;
    let of_worker = [
        "failures_total",
        "restarts_total",
        "mailbox_dequeued_total",
        "mailbox_dropped_total",
        "spawned_total",
        "mailboxes",
    ];
    assert_eq!((now(of_worker), handled()), ([1., 1., 5., 0., 1., 1.], 5));
    supervisor.kill();
    settle().await;
    settle().await;
    assert_eq!(now(["mailboxes"]), [0.]);
}

#[test]
fn a_supervised_restart_resets_no_counter_and_abandons_nothing() {
    for with_child in [false, true] {
        world::run(1, async {
            restart(with_child, async |supervisor| {
                let actor = Worker::supervise(supervisor, Worker).spawn().await;
                (ObservedRef::new("worker", actor.clone()), actor)
            })
            .await
        });
        world::run(1, async {
            restart(with_child, async |supervisor| {
                let actor =
                    Worker::supervise(supervisor, Worker).spawn_with_mailbox(counted::unbounded("worker")).await;
                (Plain::<true>(actor.clone()), actor)
            })
            .await
        });
    }
}

#[test]
fn an_actor_still_stops_with_its_last_reference() {
    world::run(1, async {
        let (actor, other) = (ObservedRef::new("worker", Worker::spawn(Worker)), Worker::spawn(Worker));
        // While kameo handles the death of a linked actor, the adapter briefly cannot observe this one.
        actor.link(&other).await;
        other.stop_gracefully().await.unwrap();
        settle().await;
        assert_eq!(ObservedRef::ask(&actor, 8).await, Ok(7));
        let weak = actor.downgrade();
        drop(actor);
        settle().await;
        assert!(weak.get_shutdown_result().is_some());
        assert_eq!(now(["mailboxes", "restarts_total"]), [0., 0.]);
    });
}

#[test]
fn replies_errors_and_timeouts_are_kameos_with_the_bare_message() {
    world::run(1, async {
        let actor = <ObservedRef<Worker> as Subject>::spawn(("worker", "w"), Some(1)).await;
        assert_eq!(ObservedRef::ask(&actor, 0).await, Err(SendError::HandlerError("zero".into())));
        let (gate, job) = Job::gated();
        actor.try_send(job);
        settle().await;
        let ask = |number: u32| ObservedRef::ask(&actor, number);
        assert_eq!(ask(1).reply_timeout(Duration::ZERO).await, Err(SendError::Timeout(None)));
        assert_eq!(ask(2).try_send().await, Err(SendError::MailboxFull(2)));
        assert_eq!(ask(3).mailbox_timeout(Duration::ZERO).await, Err(SendError::Timeout(Some(3))));
        assert_eq!(actor.tell(4).mailbox_timeout(Duration::ZERO).await, Err(SendError::Timeout(Some(4))));
        tokio::select! {
            _ = ask(5).send() => panic!("there is no room"),
            () = settle() => {}
        }
        let (answer, ()) = tokio::join!(ask(6).send(), async { (settle().await, drop(gate)).0 });
        assert_eq!(answer, Ok(5));
        let counts =
            ["mailbox_enqueued_total", "mailbox_dequeued_total", "mailbox_rejected_total", "mailbox_dropped_total"];
        assert_eq!((now(counts), now(["failures_total", "mailbox_blocked_senders"])), ([4., 4., 3., 0.], [0., 0.]));
    });
}

struct Forward(ActorRef<Worker>, u32);

impl Message<Forward> for Worker {
    type Reply = ForwardedReply<Forward, <Self as Message<u32>>::Reply>;

    async fn handle(&mut self, Forward(to, hops): Forward, context: &mut Context<Self, Self::Reply>) -> Self::Reply {
        let (_, reply) = context.reply_sender();
        let _ = to.ask(Forward(to.clone(), hops)).try_forward(reply.unwrap());
        ForwardedReply::from_ok(0)
    }
}

#[test]
fn a_forwarded_ask_that_bounces_is_an_error_as_in_kameo() {
    world::run(1, async {
        let (router, busy) = (ObservedRef::<Worker>::spawn("router", Worker), Worker::spawn(Worker));
        let (_gate, job) = Job::gated();
        busy.tell(job).await.ok().unwrap();
        // Let the actors start first, because kameo returns no message to its sender if it came before the start was
        // over.
        settle().await;
        let (answer, ()) = tokio::join!(ObservedRef::ask(&router, Forward(busy.clone(), 1)).send(), async {
            settle().await;
            busy.kill();
        });
        assert!(format!("{answer:?}").contains("ActorNotRunning"), "{answer:?}");
    });
}

#[test]
fn a_parent_with_a_stuck_child_still_stops_with_its_last_reference() {
    world::run(1, async {
        let (parent, (_gate, job)) = (Worker::spawn(Worker), Job::gated());
        Worker::supervise(&parent, Worker).spawn().await.tell(job).await.ok().unwrap();
        settle().await;
        parent.stop_gracefully().await.unwrap();
        settle().await;
        let weak = parent.downgrade();
        drop(parent);
        settle().await;
        assert!(weak.get_shutdown_result().is_some());
    });
}

#[test]
fn a_timer_message_is_nothing_until_it_is_delivered() {
    world::run(1, async {
        let actor = ObservedRef::<Worker>::spawn("worker", Worker);
        let _hour = actor.tell(Job::nothing()).send_after(3600 * S);
        assert!(actor.tell(Job::nothing()).send_after(Duration::ZERO).await.unwrap().is_ok());
        settle().await;
        pass(60 * S);
        assert_eq!(now(["mailbox_enqueued_total", "mailbox_oldest_message_age_seconds"]), [1., 0.]);
    });
}

struct Starter;

impl Actor for Starter {
    type Args = ();
    type Error = Infallible;

    async fn on_start((): (), own: ActorRef<Self>) -> Result<Self, Infallible> {
        own.tell(Warm).await.unwrap();
        Ok(Self)
    }

    observe!();
}

struct Warm;
struct Serve;

impl Message<Warm> for Starter {
    type Reply = ();

    async fn handle(&mut self, _: Warm, _: &mut Context<Self, ()>) {
        pass(S);
    }
}

impl Message<Serve> for Starter {
    type Reply = ();

    async fn handle(&mut self, _: Serve, _: &mut Context<Self, ()>) {
        pass(10 * S);
    }
}

#[test]
fn messages_that_kameo_reorders_at_the_start_keep_their_names() {
    world::run(1, async {
        let actor = Starter::spawn(());
        actor.tell(Serve).try_send().unwrap();
        actor.ask(Serve).await.unwrap();
        assert_eq!(last(["stall_info actor_type=Starter message_type=Serve"]), [1.]);
        assert_eq!(
            ["Warm", "Serve"].map(|it| seconds_in(&format!("handler_duration_seconds message_type={it}"))),
            [1., 20.]
        );
    });
}

#[derive(Actor)]
struct Derived;

impl Message<Job> for Derived {
    type Reply = ();

    async fn handle(&mut self, job: Job, _: &mut Context<Self, ()>) {
        job.start().await;
    }
}

/// Adds all of the counters of messages up.
struct Sum(Arc<AtomicU64>);

impl Recorder for Sum {
    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        if key.name().starts_with("kameo_messages_") { Counter::from_arc(self.0.clone()) } else { Counter::noop() }
    }

    fn register_gauge(&self, _: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::noop()
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }

    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
}

#[test]
fn a_counted_mailbox_needs_no_hooks_and_the_apps_recorder_keeps_its_counts() {
    world::run(1, async {
        let sum = Sum(Arc::default());
        let mailbox = kameo_metrics::with_local_recorder(&sum, || counted::bounded("worker", 8));
        let actor = Derived::spawn_with_mailbox(Derived, mailbox);
        (0..3).for_each(|_| assert!(actor.tell(Job::nothing()).try_send().is_ok()));
        pass(S);
        settle().await;
        assert_eq!((seconds_in("mailbox_queue_dwell_duration_seconds"), sum.0.load(Ordering::Relaxed)), (3., 6));
        world::assert_absent(&["handler_running_seconds", "failures_total", "restarts_total"]);
        drop(actor);
        settle().await;
        assert_eq!(now(["mailboxes"]), [0.]);
    });
}

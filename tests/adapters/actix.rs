//! actix, by type and by instance. A job that cannot end at once is given to `ctx.wait`.

use std::{
    sync::Arc,
    task::{self, Waker},
};

use actix::{fut::wrap_future, prelude::*};
use actorscope::actix_0_13::{self as observed, Launch, ObservedAddr, ObservedContext};
use tokio::sync::Notify;

use crate::{
    contract::{Askable, Subject, contract, fill},
    rig::S,
    world::{self, Job, Pending, handled, last, now, pass, seconds_in, settle},
};

contract!(by_instance, Handle<true>: queue, instances, handlers, failures, refusals, bounded, asks);
contract!(by_type, Handle<false>: queue, handlers, failures, no_refusals);

struct Worker(Arc<Notify>);

impl Actor for Worker {
    type Context = ObservedContext<Self>;
}

impl Supervised for Worker {}

impl Message for Job {
    type Result = ();
}

impl Handler<Job> for Worker {
    type Result = ();

    fn handle(&mut self, job: Job, ctx: &mut Self::Context) {
        let (mut work, killed) = (job.start(), self.0.clone());
        if work.as_mut().poll(&mut task::Context::from_waker(Waker::noop())).is_pending() {
            let is_killed = async move {
                tokio::select! {
                    () = work => false,
                    () = killed.notified() => true,
                }
            };
            ctx.wait(wrap_future::<_, Self>(is_killed).map(|is_killed, _, ctx| {
                if is_killed {
                    ctx.stop()
                }
            }));
        }
    }
}

#[derive(Clone)]
struct Handle<const IS_NAMED: bool>(ObservedAddr<Worker>, Arc<Notify>);

impl<const IS_NAMED: bool> Handle<IS_NAMED> {
    fn launch(launch: Launch<Worker>, capacity: Option<usize>) -> Self {
        let killed = Arc::new(Notify::new());
        let address = launch.create(|ctx| {
            ctx.set_mailbox_capacity(capacity.unwrap_or(0));
            let if_idle = killed.clone();
            ctx.spawn(wrap_future::<_, Worker>(async move { if_idle.notified().await }).map(|(), _, ctx| ctx.stop()));
            Worker(killed.clone())
        });
        Self(address, killed)
    }
}

impl<const IS_NAMED: bool> Subject for Handle<IS_NAMED> {
    async fn spawn(name: (&str, &str), capacity: Option<usize>) -> Self {
        Self::launch(if IS_NAMED { Launch::named(name) } else { Launch::new() }, capacity)
    }

    fn try_send(&self, job: Job) -> bool {
        if IS_NAMED { self.0.try_send(job) } else { Addr::try_send(&self.0, job) }.is_ok()
    }

    fn send(&self, job: Job) -> Pending {
        match IS_NAMED {
            true => self.0.do_send(job),
            false => Addr::clone(&self.0).recipient().do_send(job),
        }
        Box::pin(async {})
    }

    fn kill(&self) {
        self.1.notify_waiters();
    }
}

impl<const IS_NAMED: bool> Askable for Handle<IS_NAMED> {
    fn ask(&self, job: Job) -> Pending {
        let request = self.0.send(Asked(job));
        Box::pin(async { _ = request.await })
    }
}

/// A job whose reply waits for the whole job, and not only for the synchronous part.
struct Asked(Job);

impl Message for Asked {
    type Result = ();
}

impl Handler<Asked> for Worker {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, Asked(job): Asked, _: &mut Self::Context) -> Self::Result {
        AtomicResponse::new(Box::pin(wrap_future(job.start())))
    }
}

#[test]
fn a_wait_is_a_suspension_that_is_counted_timed_and_blamed() {
    world::run(1, async {
        let (actor, (gate, job)) = (Handle::<false>::spawn(("", ""), None).await, Job::gated());
        actor.try_send(job);
        fill(&actor, 1);
        settle().await;
        pass(10 * S);
        assert_eq!(
            last(["mailbox_suspension_state", "stall_info cause=suspended actor_type=Worker pid=all"]),
            [1., 1.]
        );
        drop(gate);
        settle().await;
        assert_eq!(now(["mailbox_suspension_state", "mailbox_resumes_total", "mailbox_queue_length"]), [0., 1., 0.]);
        assert_eq!(seconds_in("mailbox_suspension_duration_seconds"), 10.);
    });
}

#[test]
fn one_stuck_actor_shows_among_busy_ones_of_its_type() {
    world::run(1, async {
        let actors = [(); 3].map(|()| observed::start(Worker(Arc::default())));
        let (_gate, job) = Job::gated();
        actors[2].do_send(job);
        actors[2].do_send(Job::nothing());
        for _ in 0..10 {
            actors[..2].iter().for_each(|actor| actor.do_send(Job::lasting(S)));
            settle().await;
        }
        assert_eq!(now(["mailboxes", "mailbox_queue_length", "mailbox_suspension_state pid=Worker-2"]), [3., 1., 1.]);
        assert_eq!(last(["mailbox_suspension_state"]), [1.]);
    });
}

#[test]
fn asking_a_slow_actor_of_ones_own_type_is_no_deadlock() {
    world::run(1, async {
        let (first, second) =
            (Handle::<false>::spawn(("", ""), None).await, Handle::<false>::spawn(("", ""), None).await);
        let (_gate, job) = Job::gated();
        first.try_send(Job::new(async move { second.ask(job).await }));
        settle().await;
        pass(60 * S);
        assert_eq!(last(["mailbox_suspension_state"]), [2.]);
        world::assert_absent(&["stall_info cause=deadlock"]);
    });
}

#[test]
fn a_request_that_nobody_waits_for_is_skipped_and_counted() {
    world::run(1, async {
        let actor = Launch::named("worker").start(Worker(Arc::default()));
        drop(actor.send(Job::nothing()));
        actor.send(Job::nothing()).timeout(3600 * S).await.unwrap();
        assert_eq!(
            (now(["mailbox_dequeued_total", "mailbox_dropped_total reason=abandoned"]), handled()),
            ([1., 1.], 1)
        );
    });
}

#[test]
fn a_supervised_restart_resets_no_counter_and_abandons_nothing() {
    world::run(1, async {
        let (actor, (_gate, job)) = (Handle::<true>::launch(Launch::named("worker").supervised(), None), Job::gated());
        actor.try_send(job);
        fill(&actor, 4);
        settle().await;
        actor.kill();
        settle().await;
        let counts = [
            "restarts_total",
            "mailbox_dequeued_total",
            "mailbox_dropped_total",
            "spawned_total",
            "mailbox_suspension_state",
        ];
        assert_eq!((now(counts), handled()), ([1., 5., 0., 1., 0.], 5));
        drop(actor);
        settle().await;
        assert_eq!(now(["mailboxes"]), [0.]);
    });
}

//! ractor, with and without the envelope, and its factories.

use std::{marker::PhantomData, sync::Arc, time::Duration};

use actorscope::{
    name_message,
    ractor_0_16::{FactoryStats, Observed, ObservedRef, Stamped},
};
use ractor::{
    Actor, ActorProcessingErr, ActorRef, RpcReplyPort,
    factory::{self, queues::DefaultQueue, routing::QueuerRouting},
    rpc::CallResult,
};

use crate::{
    contract::{Askable, Subject, contract, fill},
    rig::S,
    world::{self, Job, Pending, handled, now, pass, seconds_in, settle},
};

contract!(envelope, ObservedRef<Job>: queue, instances, handlers, failures, refusals, asks);
contract!(wrapper_alone, ActorRef<Job>: handlers, failures, no_queue);

#[cfg(feature = "ractor-0_16-cluster")]
impl ractor::Message for Job {}

struct Worker<M>(fn(M) -> Job, PhantomData<fn(M)>);

#[cfg_attr(feature = "ractor-0_16-async-trait", ractor::async_trait)]
impl<M: ractor::Message> Actor for Worker<M> {
    type Msg = M;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<M>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(&self, _: ActorRef<M>, message: M, (): &mut ()) -> Result<(), ActorProcessingErr> {
        self.0(message).start().await;
        Ok(())
    }
}

fn answering(job: Job, reply: RpcReplyPort<u32>) -> Job {
    Job::new(async move {
        job.start().await;
        let _ = reply.send(7);
    })
}

impl Subject for ObservedRef<Job> {
    async fn spawn(name: (&str, &str), _: Option<usize>) -> Self {
        let worker = Observed::stamped(name, Worker(Stamped::into_inner, PhantomData));
        Self::new(Actor::spawn(None, worker, ()).await.unwrap().0)
    }

    fn try_send(&self, job: Job) -> bool {
        self.cast(job).is_ok()
    }

    fn kill(&self) {
        self.actor_ref().get_cell().kill();
    }
}

impl Askable for ObservedRef<Job> {
    fn ask(&self, job: Job) -> Pending {
        let this = self.clone();
        Box::pin(async move { _ = this.call(|reply| answering(job, reply), None).await })
    }
}

impl Subject for ActorRef<Job> {
    async fn spawn(name: (&str, &str), _: Option<usize>) -> Self {
        Actor::spawn(None, Observed::new(name, Worker(|job| job, PhantomData)), ()).await.unwrap().0
    }

    fn try_send(&self, job: Job) -> bool {
        self.cast(job).is_ok()
    }

    fn kill(&self) {
        self.get_cell().kill();
    }
}

#[test]
fn ractors_macros_timeouts_and_draining_work_through_the_reference() {
    world::run(1, async {
        let actor = <ObservedRef<Job>>::spawn(("worker", "w"), None).await;
        assert_eq!(ractor::call!(actor, answering, Job::nothing()).ok(), Some(7));
        let (gate, job) = Job::gated();
        let late = actor.call(|reply| answering(job, reply), Some(Duration::ZERO)).await;
        assert!(matches!(late, Ok(CallResult::Timeout)));
        fill(&actor, 2);
        assert!(actor.actor_ref().cast(Job::nothing().into()).is_ok());
        actor.drain().unwrap();
        assert!(ractor::cast!(actor, Job::nothing()).is_err());
        drop(gate);
        settle().await;
        let counts =
            ["mailbox_dequeued_total", "handler_duration_seconds", "mailbox_rejected_total", "mailbox_dropped_total"];
        assert_eq!((now(counts), now(["mailboxes"])), ([4., 5., 1., 0.], [0.]));
    });
}

#[test]
fn a_timer_message_is_nothing_until_it_is_delivered() {
    world::run(1, async {
        let actor = <ObservedRef<Job>>::spawn(("worker", "w"), None).await;
        let _hour = actor.send_after(3600 * S, Job::nothing);
        settle().await;
        pass(60 * S);
        assert_eq!(now(["mailbox_queue_length", "mailbox_oldest_message_age_seconds"]), [0., 0.]);
        assert!(actor.send_after(Duration::ZERO, Job::nothing).await.unwrap().is_ok());
        let ticker = actor.send_interval(Duration::from_millis(1), Job::nothing);
        while handled() < 3 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        Subject::kill(&actor);
        ticker.await.unwrap();
        assert_eq!(now(["mailbox_dequeued_total"]), [handled() as f64]);
    });
}

#[test]
fn a_reference_made_before_the_start_counts_from_then_on() {
    world::run(1, async {
        let worker = Observed::stamped("worker", Worker(Stamped::<Job>::into_inner, PhantomData));
        let actor = ObservedRef::new(ractor::ActorRuntime::spawn_instant(None, worker, ()).unwrap().0);
        settle().await;
        fill(&actor, 3);
        assert_eq!(now(["mailbox_queue_length"]), [3.]);
    });
}

#[test]
fn a_handler_can_name_its_message() {
    world::run(1, async {
        let actor = <ActorRef<Job>>::spawn(("worker", "w"), None).await;
        actor.try_send(Job::new(async { (name_message("Charge"), pass(10 * S)).1 }));
        settle().await;
        assert_eq!(world::last(["stall_info message_type=Charge", "handler_running_seconds"]), [1., 10.]);
        actor.try_send(Job::lasting(S));
        settle().await;
        assert_eq!(
            ["Charge", "Job"].map(|it| seconds_in(&format!("handler_duration_seconds message_type={it}"))),
            [10., 1.]
        );
    });
}

struct FactoryWorker;

#[cfg_attr(feature = "ractor-0_16-async-trait", ractor::async_trait)]
impl factory::Worker for FactoryWorker {
    type Key = u64;
    type Message = Job;
    type State = ();
    type Arguments = ();

    async fn pre_start(
        &self,
        _: factory::WorkerId,
        _: &ActorRef<factory::FactoryMessage<u64, Job>>,
        (): (),
    ) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: factory::WorkerId,
        _: &ActorRef<factory::FactoryMessage<u64, Job>>,
        job: factory::Job<u64, Job>,
        (): &mut (),
    ) -> Result<u64, ActorProcessingErr> {
        job.msg.start().await;
        Ok(job.key)
    }
}

impl factory::WorkerBuilder<FactoryWorker, ()> for FactoryWorker {
    fn build(&mut self, _: factory::WorkerId) -> (FactoryWorker, ()) {
        (FactoryWorker, ())
    }
}

/// Waits in real time for these values, because a factory reports to itself on a real timer.
async fn until<const N: usize>(selectors: [&str; N], values: [f64; N]) {
    for _ in 0..4500 {
        if now(selectors) == values {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("{selectors:?} are {:?}, not {values:?}", now(selectors));
}

#[test]
fn a_factory_is_one_mailbox_of_jobs_that_sheds_stalls_and_recovers() {
    world::run(1, async {
        let arguments = factory::FactoryArguments::builder()
            .worker_builder(Box::new(FactoryWorker))
            .num_initial_workers(2)
            .router(QueuerRouting::default())
            .queue(DefaultQueue::default())
            .discard_settings(factory::DiscardSettings::Static { limit: 5, mode: factory::DiscardMode::Oldest })
            .stats(Arc::new(FactoryStats::new("resize")))
            .build();
        let (factory, _) = Actor::spawn(None, factory::Factory::default(), arguments).await.unwrap();
        let ((first, hangs), (second, hangs_too)) = (Job::gated(), Job::gated());
        for (key, job) in (0..).zip([hangs, hangs_too].into_iter().chain((0..8).map(|_| Job::nothing()))) {
            assert!(factory.cast(factory::FactoryMessage::Dispatch(factory::Job::new(key, job))).is_ok());
        }
        let counts =
            ["mailbox_enqueued_total", "mailbox_dequeued_total", "mailbox_queue_length", "mailbox_dropped_total"];
        until(counts, [10., 2., 5., 3.]).await;
        pass(30 * S);
        assert_eq!(world::last(["stall_info cause=handler message_type=Job", "mailbox_stalled_seconds"]), [1., 30.]);

        drop((first, second));
        until(counts, [10., 7., 0., 3.]).await;
        until(["mailbox_queue_dwell_duration_seconds", "handler_duration_seconds"], [7., 7.]).await;
        assert!(seconds_in("mailbox_queue_dwell_duration_seconds") > 0., "five jobs waited for the factory's report");
    });
}

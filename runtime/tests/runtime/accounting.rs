//! Whatever is sent, stopped, failed or overflowed: each sender's order is kept, and each message has exactly one outcome.

use std::sync::{Arc, Mutex};

use actorscope::QueueKind;
use actorscope_runtime::{
    Actor, ActorSystem, Context, Directive, DispatcherDescriptor, Failure, MailboxConfig, Overflow, Props,
    RejectReason, Supervisor, TestRuntime, events::DeadLetter,
};
use proptest::{prelude::*, test_runner::RngSeed};

use crate::support::{MS, S, all, panic_quietly, private_hub};

const ACTORS: usize = 3;
const SENDERS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Handled,
    HandedBack,
    Dropped,
}

#[derive(Clone, Copy, Debug)]
enum Effect {
    Nothing,
    Await,
    Fail,
    Panic,
}

#[derive(Clone, Copy, Debug)]
enum Op {
    TryTell(Effect),
    Tell(Effect),
    Suspend,
    Resume,
    Stop,
    Drain,
    Kill,
    Pause,
}

type Outcomes = Arc<Mutex<Vec<(Outcome, Id)>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Id {
    actor: usize,
    sender: usize,
    number: usize,
}

/// A message that records its outcome when it is dropped, so each records exactly one.
struct TrackedMessage {
    id: Id,
    effect: Effect,
    outcome: Outcome,
    outcomes: Outcomes,
}

impl Drop for TrackedMessage {
    fn drop(&mut self) {
        self.outcomes.lock().unwrap().push((self.outcome, self.id));
    }
}

struct Worker;

impl Actor for Worker {
    type Message = TrackedMessage;

    async fn handle(&mut self, mut message: TrackedMessage, cx: &mut Context<Self>) -> Result<(), Failure> {
        message.outcome = Outcome::Handled;
        let effect = message.effect;
        drop(message);
        match effect {
            Effect::Nothing => {}
            Effect::Await => cx.sleep(MS).await,
            Effect::Fail => return Err(Failure::new("failed")),
            Effect::Panic => panic_quietly(),
        }
        Ok(())
    }

    fn message_name(_: &TrackedMessage) -> Option<&'static str> {
        Some("TrackedMessage")
    }
}

#[derive(Clone, Debug)]
struct Plan {
    mailboxes: [MailboxConfig; ACTORS],
    supervisor: Supervisor,
    dispatcher: DispatcherDescriptor,
    scripts: [Vec<(usize, Op)>; SENDERS],
}

fn plans() -> impl Strategy<Value = Plan> {
    use Overflow::{DropNewest, DropOldest, Grow, Reject, Wait};
    let bounded = (1..4_usize, prop::sample::select(vec![Wait, Wait, Reject, DropNewest, DropOldest, Grow]))
        .prop_map(|(capacity, overflow)| MailboxConfig::bounded(capacity).overflow(overflow).push_timeout(5 * MS));
    let mailbox = prop_oneof![
        Just(MailboxConfig::unbounded()),
        Just(MailboxConfig::unbounded().priority()),
        bounded.clone(),
        bounded
    ];
    let supervisor = prop::sample::select(vec![
        Supervisor::one_for_one(),
        Supervisor::one_for_one().decide(|_| Directive::Resume),
        Supervisor::one_for_one().max_restarts(2, 60 * S).backoff(MS, 2 * MS),
        Supervisor::all_for_one().max_restarts(4, 60 * S),
    ]);
    let dispatcher = (1..5_u32, 1..4_usize, 1..5_usize).prop_map(|(throughput, workers, room)| {
        DispatcherDescriptor::new().throughput(throughput).workers(workers).ready_queue_capacity(room)
    });
    let effect = || prop_oneof![12 => Just(Effect::Nothing), 2 => Just(Effect::Await), 1 => Just(Effect::Fail), 1 => Just(Effect::Panic)];
    let op = prop_oneof![
        40 => effect().prop_map(Op::TryTell),
        40 => effect().prop_map(Op::Tell),
        3 => Just(Op::Suspend),
        6 => Just(Op::Resume),
        6 => Just(Op::Pause),
        1 => prop::sample::select(vec![Op::Stop, Op::Drain, Op::Kill]),
    ];
    let scripts = prop::array::uniform(prop::collection::vec((0..ACTORS, op), 0..60));
    (prop::array::uniform(mailbox), supervisor, dispatcher, scripts)
        .prop_map(|(mailboxes, supervisor, dispatcher, scripts)| Plan { mailboxes, supervisor, dispatcher, scripts })
}

/// Each sender is a task of the system's executor.
async fn check(plan: &Plan, handle: impl actorscope_runtime::RuntimeHandle + Clone) {
    let (hub, outcomes) = (private_hub(), Outcomes::default());
    let builder =
        ActorSystem::builder().hub(&hub).guardian(plan.supervisor.clone()).dispatcher("default", plan.dispatcher);
    let system = builder.build_on(handle.clone());
    let mut dead = system.events().subscribe::<DeadLetter>();
    let actors = plan.mailboxes.map(|mailbox| system.spawn(Props::new(|| Worker).mailbox(mailbox)).unwrap());
    let (done, mut finished) = system.inbox();

    for (sender, script) in plan.scripts.clone().into_iter().enumerate() {
        let (system, actors, outcomes, done) = (system.clone(), actors.clone(), outcomes.clone(), done.clone());
        handle.spawn(Box::pin(async move {
            let mut refusals = Vec::new();
            for (number, (actor, op)) in script.into_iter().enumerate() {
                let message = |effect| TrackedMessage {
                    id: Id { actor, sender, number },
                    effect,
                    outcome: Outcome::Dropped,
                    outcomes: outcomes.clone(),
                };
                let mut sent = Ok(());
                match op {
                    Op::TryTell(effect) => sent = actors[actor].try_tell(message(effect)),
                    Op::Tell(effect) => sent = actors[actor].tell(message(effect)).await,
                    Op::Suspend => actors[actor].suspend(),
                    Op::Resume => actors[actor].resume(),
                    Op::Stop => actors[actor].stop(),
                    Op::Drain => actors[actor].drain(),
                    Op::Kill => actors[actor].kill(),
                    Op::Pause => system.sleep(MS).await,
                }
                if let Err(error) = sent {
                    refusals.push(error.reason());
                    error.into_message().outcome = Outcome::HandedBack;
                }
            }
            done.try_tell(refusals).unwrap();
        }));
    }
    let mut refusals = Vec::new();
    for _ in 0..SENDERS {
        refusals.extend(finished.recv().await.unwrap());
    }
    system.shutdown().await.unwrap();

    let outcomes = outcomes.lock().unwrap();
    let count = |wanted| outcomes.iter().filter(|(outcome, _)| *outcome == wanted).count();
    let sends = plan.scripts.iter().flatten().filter(|(_, op)| matches!(op, Op::Tell(_) | Op::TryTell(_))).count();
    assert_eq!((outcomes.len(), count(Outcome::HandedBack)), (sends, refusals.len()));

    let mut handled: Vec<_> =
        outcomes.iter().filter(|(outcome, _)| *outcome == Outcome::Handled).map(|(_, id)| *id).collect();
    handled.sort_by_key(|id| (id.actor, id.sender));
    assert!(handled.is_sorted(), "{handled:?}");

    let letters = all(&mut dead).iter().filter(|letter| letter.message_type == "TrackedMessage").count();
    assert_eq!(
        letters,
        count(Outcome::Dropped) + refusals.iter().filter(|&&reason| reason != RejectReason::Full).count()
    );

    let reader = hub.sync_handle().unwrap();
    let sum = |count: fn(actorscope::read::QueueSnapshot<'_>) -> u64| {
        reader
            .slots()
            .filter(|slot| reader.actor_type_name(slot.actor_type()) == "Worker")
            .map(|slot| count(slot.queue(QueueKind::User)))
            .sum::<u64>() as usize
    };
    assert_eq!(sum(|queue| queue.enqueued()), sends - refusals.len());
    assert_eq!(sum(|queue| queue.dequeued()), handled.len());
    assert_eq!(sum(|queue| queue.evicted() + queue.abandoned()), count(Outcome::Dropped));
}

fn cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(cases(500))]

    #[test]
    fn every_message_has_one_fate_on_the_test_handle(plan in plans()) {
        let runtime = TestRuntime::new();
        runtime.block_on(check(&plan, runtime.handle()));
    }
}

proptest! {
    #![proptest_config(cases(100))]

    #[test]
    fn every_message_has_one_fate_on_tokios_threads(plan in plans()) {
        let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_time().build().unwrap();
        tokio.block_on(check(&plan, actorscope_runtime::TokioHandle::new(tokio.handle().clone())));
    }
}

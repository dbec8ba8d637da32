//! Who waits on whom, among channels and the runtime's actors: chains, deadlocks, and what only looks like one.

use std::{future::pending, pin::Pin, time::Duration};

use actorscope::mpsc::{self, Receiver, Sender};
use actorscope_runtime::{Actor, ActorRef, ActorSystem, Context, Failure, MailboxConfig, Props, ReplyTo, TestRuntime};
use tokio::{runtime::Runtime, sync::oneshot};

use crate::rig::{POLL, Rig, S};

const FOR_EVER: Duration = Duration::from_secs(1_000_000);

/// A message that says what its handler does.
type Job = Pin<Box<dyn Future<Output = ()> + Send>>;

fn job(work: impl Future<Output = ()> + Send + 'static) -> Job {
    Box::pin(work)
}

fn nothing() -> Job {
    job(async {})
}

struct Worker;

impl Actor for Worker {
    type Message = Job;

    async fn handle(&mut self, job: Job, _: &mut Context<Self>) -> Result<(), Failure> {
        job.await;
        Ok(())
    }

    fn type_name() -> &'static str {
        "actor"
    }
}

struct WaitsRig {
    rig: Rig,
    actors: TestRuntime,
    system: ActorSystem,
    tasks: Runtime,
}

impl WaitsRig {
    fn new() -> Self {
        let actors = TestRuntime::new();
        let rig = Rig::on_clock(actors.clock(), "listing: {min_age: 0s}", |hub| hub);
        let system = ActorSystem::builder().hub(&rig.hub).build_on(actors.handle());
        Self { rig, actors, system, tasks: tokio::runtime::Builder::new_current_thread().build().unwrap() }
    }

    fn actor(&self, name: &str) -> ActorRef<Job> {
        self.system.spawn(Props::new(|| Worker).name(name).mailbox(MailboxConfig::bounded(2))).unwrap()
    }

    fn pair(&self, name: &str) -> (Sender<Job>, Receiver<Job>) {
        mpsc::channel_in(&self.rig.hub, ("channel", name), 2)
    }

    /// A channel with a task that runs its jobs.
    fn channel(&self, name: &str) -> Sender<Job> {
        let (tx, rx) = self.pair(name);
        self.tasks.spawn(consume(rx));
        tx
    }

    fn run(&mut self, seconds: u32) -> &Rig {
        for _ in 0..seconds * 4 {
            self.actors.advance(Duration::ZERO);
            (0..10).for_each(|_| self.tasks.block_on(tokio::task::yield_now()));
            self.actors.advance(POLL);
            self.rig.poll();
        }
        &self.rig
    }

    /// Each `stall_info` as `pid cause waiting_on root`, without the types' names.
    fn stalls(&mut self, seconds: u32) -> Vec<String> {
        let words = |series: &actorscope_collector::Series<'_>| {
            let labels = series.labels().filter(|(name, _)| ["pid", "cause", "waiting_on", "root"].contains(name));
            labels.map(|(_, value)| value.rsplit('/').next().unwrap()).collect::<Vec<_>>().join(" ")
        };
        let mut stalls: Vec<_> = self.run(seconds).select("stall_info").iter().map(words).collect();
        stalls.sort();
        stalls
    }
}

async fn consume(mut rx: Receiver<Job>) {
    while let Some(job) = rx.recv().await {
        let _handling = rx.handling_as("Job");
        job.await;
    }
}

/// Asks a question that is answered after `then`.
fn ask(other: &ActorRef<Job>, then: Job) -> Job {
    let other = other.clone();
    let answer = |reply: ReplyTo<()>| {
        job(async {
            then.await;
            reply.send(());
        })
    };
    job(async move { _ = other.ask(answer, FOR_EVER).await })
}

fn ask_channel(other: &Sender<Job>, then: Job) -> Job {
    let other = other.clone();
    let answer = |reply: oneshot::Sender<()>| {
        job(async {
            then.await;
            let _ = reply.send(());
        })
    };
    job(async move { _ = other.ask(answer).await })
}

fn flood(other: &Sender<Job>) -> Job {
    let other = other.clone();
    job(async move { while other.send(nothing()).await.is_ok() {} })
}

fn flood_actor(other: &ActorRef<Job>) -> Job {
    let other = other.clone();
    job(async move { while other.tell(nothing()).await.is_ok() {} })
}

#[test]
fn two_actors_that_ask_each_other_are_one_deadlock_and_a_third_only_waits_on_it() {
    let mut fixture = WaitsRig::new();
    let [a, b, c] = ["a", "b", "c"].map(|name| fixture.actor(name));
    a.try_tell(ask(&b, ask(&a, nothing()))).unwrap();
    c.try_tell(ask(&b, nothing())).unwrap();
    assert_eq!(fixture.stalls(2), ["a deadlock b a", "b deadlock a a"]);
    assert_eq!(fixture.stalls(4), ["a deadlock b a", "b deadlock a a", "c waiting_on_actor b a"]);
    assert_eq!(fixture.rig.labels("stall_info pid=c", "root"), ["actor/a"]);

    fixture.rig.restart_collector();
    assert_eq!(fixture.stalls(1).len(), 3, "a collector that starts late sees it too");
    a.kill();
    assert_eq!(fixture.stalls(1), [""; 0]);
}

#[test]
fn a_chain_of_asks_and_full_mailboxes_leads_to_the_handler_that_hangs() {
    let mut fixture = WaitsRig::new();
    let ([a, b], [c, d]) = (["a", "b"].map(|name| fixture.actor(name)), ["c", "d"].map(|name| fixture.channel(name)));
    c.try_send(ask_channel(&d, job(pending()))).unwrap();
    b.try_tell(flood(&c)).unwrap();
    a.try_tell(flood_actor(&b)).unwrap();
    let chain = ["a waiting_on_actor b d", "b waiting_on_actor c d", "c waiting_on_actor d d", "d handler d"];
    assert_eq!(fixture.stalls(6), chain);
}

#[test]
fn channels_that_fill_each_other_are_deadlocked_with_or_without_handler_guards() {
    let mut fixture = WaitsRig::new();
    let (a, (b, mut rx)) = (fixture.channel("a"), fixture.pair("b"));
    fixture.tasks.spawn(async move { rx.recv().await.unwrap().await });
    a.try_send(flood(&b)).unwrap();
    b.try_send(flood(&a)).unwrap();
    assert_eq!(fixture.stalls(3), ["a deadlock b a", "b deadlock a a"]);
}

#[test]
fn threads_that_fill_each_other_are_deadlocked() {
    let mut fixture = WaitsRig::new();
    let [(a, a_rx), (b, b_rx)] = ["a", "b"].map(|name| fixture.pair(name));
    // Each leaves its receiver here, so that dropping it ends the other's wait.
    let (leave, left) = std::sync::mpsc::channel();
    [&a, &b].iter().for_each(|own| own.try_send(nothing()).unwrap());
    let threads = [(a_rx, b), (b_rx, a)].map(|(mut rx, other)| {
        let leave = leave.clone();
        std::thread::spawn(move || {
            drop(rx.blocking_recv());
            leave.send(rx).unwrap();
            while other.blocking_send(nothing()).is_ok() {}
        })
    });
    let receivers = [left.recv().unwrap(), left.recv().unwrap()];
    while fixture.rig.poll().sum("mailbox_blocked_senders") < 2.0 {
        std::thread::yield_now();
    }
    let is_found = (0..1000).any(|_| fixture.stalls(1) == ["a deadlock b a", "b deadlock a a"]);
    drop(receivers);
    threads.into_iter().for_each(|thread| thread.join().unwrap());
    assert!(is_found);
}

#[test]
fn a_handler_that_waits_on_its_own_mailbox_is_deadlocked() {
    let mut fixture = WaitsRig::new();
    let (a, b) = (fixture.actor("a"), fixture.channel("b"));
    a.try_tell(ask(&a, nothing())).unwrap();
    b.try_send(flood(&b)).unwrap();
    assert_eq!(fixture.stalls(2), ["a deadlock a a", "b deadlock b b"]);
}

#[test]
fn a_producer_joined_with_its_hung_consumer_is_no_deadlock() {
    for consumer_starts in [true, false] {
        let mut fixture = WaitsRig::new();
        let (tx, rx) = fixture.pair("a");
        let producer = async move {
            if consumer_starts {
                tokio::task::yield_now().await;
            }
            tx.send(job(pending())).await.unwrap();
            tokio::task::yield_now().await;
            flood(&tx).await;
        };
        fixture.tasks.spawn(async { tokio::join!(producer, consume(rx)) });
        assert_eq!(fixture.stalls(10), ["a handler a"]);
    }
}

#[test]
fn a_question_that_was_passed_on_is_no_part_of_a_cycle() {
    let mut fixture = WaitsRig::new();
    let [a, b] = ["a", "b"].map(|name| fixture.actor(name));
    let (pass_on, passed) = std::sync::mpsc::channel();
    let router = b.clone();
    a.try_tell(job(async move {
        _ = router.ask(|reply: ReplyTo<()>| job(async move { pass_on.send(reply).unwrap() }), FOR_EVER).await
    }))
    .unwrap();
    fixture.run(1);
    b.try_tell(ask(&a, nothing())).unwrap();
    assert_eq!(fixture.stalls(10), ["a handler a", "b waiting_on_actor a a"]);
    passed.recv().unwrap().send(());
    assert_eq!(fixture.stalls(1), [""; 0]);
}

#[test]
fn a_cycle_that_a_timeout_soon_ends_is_never_a_deadlock() {
    let mut fixture = WaitsRig::new();
    let [a, b] = ["a", "b"].map(|name| fixture.actor(name));
    let (back, other) = (ask(&a, nothing()), b.clone());
    a.try_tell(job(async move {
        _ = other
            .ask(
                |reply: ReplyTo<()>| {
                    job(async {
                        back.await;
                        reply.send(())
                    })
                },
                S,
            )
            .await
    }))
    .unwrap();
    for _ in 0..12 {
        fixture.actors.advance(POLL);
        assert!(!fixture.rig.poll().has("stall_info"));
    }
}

#[test]
fn of_two_waits_at_once_the_one_that_lasts_shows() {
    for slow_one_first in [true, false] {
        let mut fixture = WaitsRig::new();
        let [a, slow, quick] = ["a", "slow", "quick"].map(|name| fixture.actor(name));
        let mut asks = [ask(&slow, job(pending())), ask(&quick, nothing())];
        asks.rotate_left(slow_one_first.into());
        let [first, second] = asks;
        a.try_tell(job(async { _ = tokio::join!(first, second) })).unwrap();
        assert_eq!(fixture.stalls(6), ["a waiting_on_actor slow slow", "slow handler slow"]);
    }
}

#[test]
fn a_wait_that_was_given_up_leaves_no_trace() {
    let mut fixture = WaitsRig::new();
    let [a, b] = ["a", "b"].map(|name| fixture.channel(name));
    let (give_up, given_up) = oneshot::channel::<()>();
    let asking = ask_channel(&b, job(pending()));
    a.try_send(job(async {
        tokio::select! { () = asking => {}, _ = given_up => {} }
        pending().await
    }))
    .unwrap();
    assert_eq!(fixture.stalls(6), ["a waiting_on_actor b b", "b handler b"]);
    drop(give_up);
    assert_eq!(fixture.stalls(1), ["a handler a", "b handler b"]);
}

#[test]
fn the_root_is_listed_among_a_hundred_that_stalled_before_it() {
    let mut fixture = WaitsRig::new();
    let crowd: Vec<_> = (0..100).map(|nth| fixture.actor(&format!("w-{nth}"))).collect();
    let (root, (start, started)) = (fixture.actor("root"), tokio::sync::watch::channel(false));
    for worker in &crowd {
        let (mut started, asking) = (started.clone(), ask(&root, job(pending())));
        worker
            .try_tell(job(async move {
                let _ = started.changed().await;
                asking.await;
            }))
            .unwrap();
        worker.try_tell(nothing()).unwrap();
    }
    assert_eq!(fixture.stalls(10).len(), 20);
    start.send_replace(true);
    let stalls = fixture.stalls(6);
    assert_eq!((stalls.len(), &*stalls[0]), (20, "root handler root"));
    assert!(stalls[1..].iter().all(|stall| stall.ends_with(" waiting_on_actor root root")), "{stalls:?}");
}

#[test]
fn an_actor_that_no_worker_runs_is_not_scheduled_and_a_bare_channel_is_unknown() {
    let mut fixture = WaitsRig::new();
    let (a, (b, _rx)) = (fixture.actor("a"), fixture.pair("b"));
    fixture.run(1);
    a.try_tell(nothing()).unwrap();
    b.try_send(nothing()).unwrap();
    assert_eq!(fixture.rig.pass(6 * S).labels("stall_info", "cause"), ["not_scheduled", "unknown"]);
}

//! The same cases for the actor runtime, with nothing instrumented by hand. The runtime's own tests show the same
//! behaviour with no hub.

use std::time::Duration;

use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, Context, Failure, MailboxConfig, Overflow, Props, ReplyTo, TestRuntime,
};

use crate::rig::{MS, POLL, Rig, S, US, assert_near};

const DWELL: &str = "mailbox_queue_dwell_duration_seconds queue_kind=user";
const LENGTH: &str = "mailbox_queue_length queue_kind=user";
const AGE: &str = "mailbox_oldest_message_age_seconds";

enum Job {
    Nothing,
    Charge(Duration),
    Panic,
    Stash,
    Unstash,
    Later(Duration),
    Ask(ActorRef<Job>),
    Answer(ReplyTo<()>),
}

#[derive(Default)]
struct Worker {
    has_stashed: bool,
}

impl Actor for Worker {
    type Message = Job;

    async fn handle(&mut self, job: Job, cx: &mut Context<Self>) -> Result<(), Failure> {
        match job {
            Job::Charge(time) => cx.sleep(time).await,
            Job::Panic => std::panic::resume_unwind(Box::new(())),
            Job::Stash if !std::mem::replace(&mut self.has_stashed, true) => cx.stash(job)?,
            Job::Unstash => {
                cx.unstash_all();
                cx.sleep(2 * MS).await;
            }
            Job::Later(delay) => _ = cx.send_after(delay, Job::Nothing),
            Job::Ask(other) => other.ask(Job::Answer, 3600 * S).await?,
            Job::Answer(reply) => reply.send(()),
            Job::Nothing | Job::Stash => {}
        }
        Ok(())
    }

    fn message_name(job: &Job) -> Option<&'static str> {
        matches!(job, Job::Charge(_)).then_some("Charge")
    }
}

struct RuntimeRig {
    rig: Rig,
    runtime: TestRuntime,
    system: ActorSystem,
}

impl RuntimeRig {
    fn new() -> Self {
        let runtime = TestRuntime::new();
        let rig = Rig::on_clock(runtime.clock(), "listing: {min_age: 0s}", |hub| hub);
        let system = ActorSystem::builder().hub(&rig.hub).build_on(runtime.handle());
        Self { rig, runtime, system }
    }

    fn spawn(&self, name: &str, mailbox: MailboxConfig) -> ActorRef<Job> {
        self.system.spawn(Props::new(Worker::default).name(name).mailbox(mailbox)).unwrap()
    }

    fn worker(&self, name: &str) -> ActorRef<Job> {
        self.spawn(name, MailboxConfig::unbounded())
    }

    /// Runs the actors for this long, with a poll every 250 ms and one at the end.
    fn run(&mut self, mut time: Duration) -> &Rig {
        loop {
            self.runtime.advance(time.min(POLL));
            self.rig.poll();
            time = time.saturating_sub(POLL);
            if time.is_zero() {
                return &self.rig;
            }
        }
    }
}

fn send(actor: &ActorRef<Job>, jobs: impl IntoIterator<Item = Job>) {
    jobs.into_iter().for_each(|job| actor.try_tell(job).unwrap());
}

fn nothing(count: usize) -> impl Iterator<Item = Job> {
    (0..count).map(|_| Job::Nothing)
}

#[test]
fn a_full_paused_mailbox_rejects() {
    let mut fixture = RuntimeRig::new();
    let actor = fixture.spawn("w", MailboxConfig::bounded(1));
    actor.suspend();
    nothing(100).for_each(|job| _ = actor.try_tell(job));
    let rig = fixture.run(6 * S);
    assert_eq!(
        [LENGTH, "mailbox_capacity", "mailbox_rejected_total reason=full"].map(|m| rig.get(m)),
        [1.0, 1.0, 99.0]
    );
    assert_eq!(
        ["mailbox_suspension_state", "stall_info cause=suspended pid=w actor_type=Worker"].map(|m| rig.get(m)),
        [1.0; 2]
    );
}

#[test]
fn drop_oldest_evicts_and_times_only_the_survivor() {
    let mut fixture = RuntimeRig::new();
    let actor = fixture.spawn("w", MailboxConfig::bounded(1).overflow(Overflow::DropOldest));
    actor.suspend();
    for _ in 0..100 {
        send(&actor, nothing(1));
        fixture.run(S);
    }
    actor.resume();
    let rig = fixture.run(MS);
    assert_eq!(
        ["mailbox_dropped_total reason=evicted", "dead_letters_total reason=overflow"].map(|m| rig.get(m)),
        [99.0; 2]
    );
    assert_eq!((rig.get(DWELL), rig.histogram(DWELL).sum_seconds()), (1.0, 1.0));
    assert_eq!(rig.histogram("mailbox_suspension_duration_seconds").sum_seconds(), 100.0);
}

#[test]
fn messages_count_before_the_actor_starts_and_while_no_worker_runs() {
    let mut fixture = RuntimeRig::new();
    send(&fixture.worker("w"), nothing(1000));
    assert_eq!(fixture.rig.poll().get(LENGTH), 1000.0);
    let rig = fixture.run(MS);
    assert_eq!(
        ["mailbox_enqueued_total queue_kind=user", "mailbox_dequeued_total queue_kind=user", LENGTH]
            .map(|m| rig.get(m)),
        [1000.0, 1000.0, 0.0]
    );
}

#[test]
fn a_killed_actors_messages_are_abandoned() {
    let mut fixture = RuntimeRig::new();
    let [first, _second] = [("first", 10), ("second", 5)].map(|(name, waiting)| {
        let actor = fixture.worker(name);
        send(&actor, [Job::Charge(3600 * S)].into_iter().chain(nothing(waiting)));
        actor
    });
    assert_eq!(fixture.run(MS).get("mailbox_queued_messages queue_kind=user"), 15.0);
    first.kill();
    let rig = fixture.run(MS);
    assert_eq!(
        ["mailbox_queued_messages queue_kind=user", "mailbox_dropped_total reason=abandoned"].map(|m| rig.get(m)),
        [5.0, 10.0]
    );
    assert_eq!(["dead_letters_total reason=abandoned", "stopped_total"].map(|m| rig.get(m)), [10.0, 1.0]);
}

#[test]
fn time_in_the_stash_is_no_dwell() {
    let mut fixture = RuntimeRig::new();
    let actor = fixture.worker("w");
    send(&actor, [Job::Stash]);
    fixture.rig.clock.advance(10 * MS);
    assert_eq!(fixture.run(5 * S).get("mailbox_stashed_messages"), 1.0);
    send(&actor, [Job::Unstash]);
    let rig = fixture.run(S);
    assert_eq!(
        (rig.get("mailbox_stashed_messages"), rig.get(DWELL), rig.histogram(DWELL).sum_seconds()),
        (0.0, 3.0, 0.012)
    );
}

#[test]
fn a_supervised_restart_resets_nothing() {
    let mut fixture = RuntimeRig::new();
    send(&fixture.worker("w"), [Job::Panic].into_iter().chain((0..4).map(|_| Job::Charge(MS))));
    let rig = fixture.run(S);
    assert_eq!(["failures_total", "restarts_total", "spawned_total"].map(|m| rig.get(m)), [1.0; 3]);
    assert_eq!(
        ["handler_duration_seconds message_type=Charge", "handler_duration_seconds message_type=Job"]
            .map(|m| rig.get(m)),
        [4.0, 1.0]
    );
    assert_eq!(
        ["mailbox_dequeued_total queue_kind=user", "mailbox_dropped_total reason=abandoned"].map(|m| rig.get(m)),
        [5.0, 0.0]
    );
}

#[test]
fn the_wait_for_room_is_blocked_time_and_not_dwell() {
    let mut fixture = RuntimeRig::new();
    let actor = fixture.spawn("w", MailboxConfig::bounded(1));
    send(&actor, [Job::Charge(200 * MS)]);
    fixture.runtime.run_until_idle();
    send(&actor, [Job::Charge(50 * MS)]);
    fixture.runtime.block_on(actor.tell(Job::Nothing)).unwrap();
    let rig = fixture.run(S);
    assert_eq!(rig.histogram("mailbox_send_blocked_seconds").sum_seconds(), 0.2);
    // The dwell is zero for the first message, 200 ms for the second, and 50 ms for the one whose sender was blocked.
    assert_eq!((rig.get(DWELL), rig.histogram(DWELL).sum_seconds()), (3.0, 0.25));
}

#[test]
fn an_actor_that_asks_a_stuck_one_is_stuck_too_and_each_names_its_message() {
    let mut fixture = RuntimeRig::new();
    let [asker, slow] = ["asker", "slow"].map(|name| fixture.worker(name));
    send(&slow, [Job::Charge(3600 * S)]);
    assert_eq!(fixture.run(60 * S).get("mailbox_queue_length pid=slow queue_kind=user"), 0.0);
    send(&asker, [Job::Ask(slow)]);
    let rig = fixture.run(60 * S);
    assert_eq!(
        ["handler_running_seconds pid=slow", "handler_running_seconds pid=asker"].map(|m| rig.get(m)),
        [120.0, 60.0]
    );
    assert_eq!(
        ["mailbox_stalled_seconds pid=slow", "stall_info pid=slow message_type=Charge"].map(|m| rig.get(m)),
        [60.0, 1.0]
    );
}

#[test]
fn a_timer_message_is_nothing_until_it_is_delivered() {
    let mut fixture = RuntimeRig::new();
    let actor = fixture.worker("w");
    send(&actor, [Job::Later(3600 * S)]);
    fixture.runtime.advance(3599 * S);
    actor.suspend();
    let rig = fixture.run(POLL);
    assert_eq!([LENGTH, AGE].map(|m| rig.get(m)), [0.0; 2]);
    let rig = fixture.run(2750 * MS);
    assert_eq!([LENGTH, AGE].map(|m| rig.get(m)), [1.0, 2.0]);
}

#[test]
fn bursts_of_64_give_their_true_p95_and_peak() {
    let mut fixture = RuntimeRig::new();
    let actor = fixture.worker("w");
    for burst in 0..2000 {
        send(&actor, (0..64).map(|_| Job::Charge(100 * US)));
        fixture.runtime.advance(6400 * US);
        if burst % 40 == 0 {
            fixture.rig.poll();
        }
    }
    let rig = fixture.run(2 * S);
    assert_near(rig.get("mailbox_queue_dwell_percentile_seconds queue_kind=user percentile=p95"), 0.006, 5.0);
    assert_eq!([LENGTH, "mailbox_queue_length_peak queue_kind=user"].map(|m| rig.get(m)), [0.0, 64.0]);
}

#[test]
fn twenty_thousand_short_lives_are_all_counted_in_ten_slots() {
    let mut fixture = RuntimeRig::new();
    for _ in 0..2000 {
        for actor in (0..10).map(|_| fixture.system.spawn(Worker::default).unwrap()) {
            send(&actor, nothing(5));
            actor.drain();
        }
        fixture.runtime.advance(MS);
    }
    let rig = fixture.run(MS);
    assert_eq!(
        ["mailboxes", "stopped_total", "mailbox_dequeued_total queue_kind=user"].map(|m| rig.get(m)),
        [0.0, 20_000.0, 100_000.0]
    );
    assert_near(rig.get(DWELL), 100_000.0, 5.0);
    assert_eq!(rig.hub.sync_handle().unwrap().slots().count(), 10);
}

#[test]
fn a_long_queue_that_moves_is_old_but_not_stalled_and_an_idle_hour_leaves_no_age() {
    let mut fixture = RuntimeRig::new();
    let actor = fixture.worker("w");
    send(&actor, (0..100_000).map(|_| Job::Charge(MS)));
    let rig = fixture.run(30 * S);
    assert_eq!([LENGTH, AGE, "mailbox_stalled_seconds"].map(|m| rig.get(m)), [69_999.0, 30.0, 0.0]);

    fixture.runtime.advance(3600 * S);
    actor.suspend();
    fixture.rig.poll();
    send(&actor, nothing(1));
    fixture.rig.poll();
    assert_eq!(fixture.run(2 * S).get(AGE), 2.0);
}

#[test]
fn a_clock_that_steps_back_gives_a_dwell_of_zero() {
    let mut fixture = RuntimeRig::new();
    send(&fixture.worker("w"), nothing(1));
    fixture.rig.clock.set(1000 * S - 5 * MS);
    let rig = fixture.run(MS);
    assert_eq!((rig.get(DWELL), rig.histogram(DWELL).sum_seconds()), (1.0, 0.0));
}

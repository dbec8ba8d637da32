//! The cases that every adapter is held to, in groups by what it can measure.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use actorscope_tests::wait_until;

use crate::{
    rig::{MS, S, US, assert_near},
    world::{self, Job, Pending, assert_absent, clock, handled, last, now, pass, seconds_in, settle},
};

/// The sending side of an actor that handles [`Job`]s.
pub(crate) trait Subject: Clone + Send + Sync + 'static {
    /// Spawns the actor. If its library allows, the actor has not run yet when this returns.
    async fn spawn(name: (&str, &str), capacity: Option<usize>) -> Self;

    fn try_send(&self, job: Job) -> bool;

    /// Waits for room.
    fn send(&self, job: Job) -> Pending {
        assert!(self.try_send(job));
        Box::pin(async {})
    }

    /// Ends the actor without handling the messages that are waiting.
    fn kill(&self);
}

/// A subject whose library supports asks.
pub(crate) trait Askable: Subject {
    /// Waits for the job to be done.
    fn ask(&self, job: Job) -> Pending;
}

/// Makes a module of tests for a subject, from the named groups.
macro_rules! contract {
    ($module:ident, $subject:ty: $($group:ident),*) => {
        mod $module {
            use super::*;
            $($crate::contract::contract!(@$group $subject);)*
        }
    };
    (@queue $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 =>
            messages_sent_before_it_starts_are_counted, a_killed_actors_messages_are_abandoned,
            a_clock_that_steps_back_gives_a_dwell_of_zero, a_message_that_is_never_taken_has_an_age_and_no_dwell,
            an_idle_hour_is_no_part_of_the_next_messages_age, messages_keep_their_order);
        $crate::contract::contract!(@cases $subject: 64 =>
            senders_race_the_consumer_and_the_collector, a_long_queue_that_moves_is_old_but_not_stalled,
            a_blocked_executor_hides_no_message, a_burst_between_two_polls_leaves_its_peak,
            a_steady_wait_reads_as_itself_and_is_forgotten_once_it_ends, bursts_of_64_give_their_true_p95,
            one_message_a_second_has_percentiles_within_seconds, short_lives_are_all_counted_and_reuse_their_slots);
    };
    (@instances $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 64 =>
            a_stall_is_listed_at_once_among_slow_actors, a_flood_does_not_hide_a_quiet_actors_wait);
    };
    (@handlers $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => a_hung_handler_shows_with_an_empty_queue);
    };
    (@failures $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => a_panic_is_a_failure_and_ends_the_mailbox);
    };
    (@refusals $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => a_send_to_a_dead_actor_is_rejected);
    };
    (@bounded $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => a_full_mailbox_rejects);
    };
    (@blocking $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => the_wait_for_room_is_blocked_time_and_not_dwell);
    };
    (@asks $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => two_that_ask_each_other_are_deadlocked, asking_a_slow_one_is_no_deadlock);
    };
    (@no_queue $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => the_queue_is_absent);
    };
    (@no_refusals $subject:ty) => {
        $crate::contract::contract!(@cases $subject: 1 => refusals_are_absent);
    };
    (@cases $subject:ty: $interval:literal => $($case:ident),*) => {$(
        #[test]
        fn $case() {
            $crate::world::run($interval, $crate::contract::$case::<$subject>());
        }
    )*};
}
pub(crate) use contract;

const DWELL: &str = "mailbox_queue_dwell_duration_seconds";
const P95: &str = "mailbox_queue_dwell_percentile_seconds percentile=p95";
const LENGTH: &str = "mailbox_queue_length";
const AGE: &str = "mailbox_oldest_message_age_seconds";
const STALLED: &str = "mailbox_stalled_seconds";
const IN: &str = "mailbox_enqueued_total";
const OUT: &str = "mailbox_dequeued_total";
const ABANDONED: &str = "mailbox_dropped_total reason=abandoned";

async fn started<A: Subject>(pid: &str, capacity: Option<usize>) -> A {
    let actor = A::spawn(("worker", pid), capacity).await;
    settle().await;
    actor
}

pub(crate) fn fill(actor: &impl Subject, count: usize) {
    assert!((0..count).all(|_| actor.try_send(Job::nothing())));
}

pub(crate) async fn a_full_mailbox_rejects<A: Subject>() {
    let actor = started::<A>("w", Some(1)).await;
    assert_eq!((0..100).filter(|_| actor.try_send(Job::nothing())).count(), 1);
    assert_eq!(
        now([LENGTH, "mailbox_capacity", IN, "mailbox_rejected_total reason=full", ABANDONED]),
        [1., 1., 1., 99., 0.]
    );
}

pub(crate) async fn a_send_to_a_dead_actor_is_rejected<A: Subject>() {
    let actor = started::<A>("w", None).await;
    actor.kill();
    settle().await;
    assert!(!actor.try_send(Job::nothing()));
    assert_eq!(now(["mailbox_rejected_total reason=closed", IN, ABANDONED, "mailboxes"]), [1., 0., 0., 0.]);
}

pub(crate) async fn messages_sent_before_it_starts_are_counted<A: Subject>() {
    let actor = A::spawn(("worker", "w"), None).await;
    fill(&actor, 3);
    assert_eq!(now([LENGTH]), [3.]);
    settle().await;
    assert_eq!((now([IN, OUT, LENGTH, DWELL, "mailboxes"]), handled()), ([3., 3., 0., 3., 1.], 3));
}

pub(crate) async fn messages_keep_their_order<A: Subject>() {
    let (actor, (done, order)) = (started::<A>("w", Some(4)).await, std::sync::mpsc::channel());
    for (number, done) in std::iter::repeat_n(done, 200).enumerate() {
        actor.send(Job::new(async move { done.send(number).unwrap() })).await;
    }
    settle().await;
    assert_eq!(Vec::from_iter(order.try_iter()), Vec::from_iter(0..200));
    assert_eq!(now([IN, OUT, ABANDONED]), [200., 200., 0.]);
}

pub(crate) async fn a_killed_actors_messages_are_abandoned<A: Subject>() {
    let (actors, mut gates) = ([started::<A>("a", None).await, started::<A>("b", None).await], Vec::new());
    for (actor, waiting) in actors.iter().zip([10, 5]) {
        let (gate, job) = Job::gated();
        gates.push(gate);
        actor.try_send(job);
        fill(actor, waiting);
    }
    settle().await;
    assert_eq!(now(["mailbox_queued_messages"]), [15.]);
    actors[0].kill();
    settle().await;
    assert_eq!(now(["mailbox_queued_messages", ABANDONED, IN, OUT]), [5., 10., 17., 2.]);
}

pub(crate) async fn senders_race_the_consumer_and_the_collector<A: Subject>() {
    const EACH: usize = 3000;
    let (actor, hub) = (started::<A>("w", Some(8)).await, world::rig(|rig| rig.hub.clone()));
    let accepted = std::sync::Arc::new(AtomicUsize::new(0));
    let senders = [(); 3].map(|()| {
        let (actor, hub, accepted) = (actor.clone(), hub.clone(), accepted.clone());
        thread::spawn(move || {
            let _hub = hub.enter();
            accepted.fetch_add((0..EACH).filter(|_| actor.try_send(Job::nothing())).count(), Ordering::Relaxed);
        })
    });
    let mut before = [0.; 2];
    while !senders.iter().all(thread::JoinHandle::is_finished) {
        tokio::task::yield_now().await;
        let [enqueued, dequeued, length] = now([IN, OUT, LENGTH]);
        assert!(before[0] <= enqueued && before[1] <= dequeued && dequeued + length <= enqueued);
        before = [enqueued, dequeued];
    }
    senders.into_iter().for_each(|sender| sender.join().unwrap());
    settle().await;
    let accepted = accepted.load(Ordering::Relaxed) as f64;
    assert_eq!((now([IN, OUT, LENGTH, ABANDONED]), handled() as f64), ([accepted, accepted, 0., 0.], accepted));
}

pub(crate) async fn a_clock_that_steps_back_gives_a_dwell_of_zero<A: Subject>() {
    fill(&started::<A>("w", None).await, 1);
    clock().set(1000 * S - 5 * MS);
    settle().await;
    assert_eq!((now([DWELL]), seconds_in(DWELL), handled()), ([1.], 0., 1));
}

pub(crate) async fn the_wait_for_room_is_blocked_time_and_not_dwell<A: Subject>() {
    let (actor, [(first, running), (second, waiting)]) =
        (started::<A>("w", Some(1)).await, [Job::gated(), Job::gated()]);
    actor.try_send(running);
    settle().await;
    actor.try_send(waiting);
    let sender = tokio::spawn(actor.send(Job::nothing()));
    settle().await;
    wait_until("the sender to block", || now(["mailbox_blocked_senders"]) == [1.]);
    pass(200 * MS);
    drop(first);
    sender.await.unwrap();
    assert_eq!(now([LENGTH, "mailbox_blocked_senders"]), [1., 0.]);
    pass(50 * MS);
    drop(second);
    settle().await;
    assert_eq!(
        ["mailbox_send_blocked_seconds", DWELL].map(seconds_in),
        [0.2, 0.25],
        "200 ms of the dwell is the second's"
    );
}

pub(crate) async fn a_message_that_is_never_taken_has_an_age_and_no_dwell<A: Subject>() {
    let actor = started::<A>("w", None).await;
    fill(&actor, 1);
    pass(60 * S);
    assert_eq!(last([AGE, STALLED, DWELL]), [60., 60., 0.]);
}

pub(crate) async fn a_long_queue_that_moves_is_old_but_not_stalled<A: Subject>() {
    let actor = started::<A>("w", None).await;
    assert!((0..60_000).all(|_| actor.try_send(Job::lasting(MS))));
    fill(&actor, 40_000);
    settle().await;
    let [age, stalled, length] = last([AGE, STALLED, LENGTH]);
    assert!((59.0..=60.0).contains(&age) && stalled <= 0.25 && length == 40_000., "{age} {stalled} {length}");
}

pub(crate) async fn an_idle_hour_is_no_part_of_the_next_messages_age<A: Subject>() {
    let actor = started::<A>("w", None).await;
    fill(&actor, 100);
    settle().await;
    clock().advance(3600 * S);
    now([]);
    fill(&actor, 1);
    pass(2 * S);
    assert_eq!(last([AGE, STALLED]), [2., 2.]);
}

pub(crate) async fn a_hung_handler_shows_with_an_empty_queue<A: Subject>() {
    let actor = started::<A>("w", None).await;
    actor.try_send(Job::lasting(120 * S));
    settle().await;
    assert_eq!(last(["handler_running_seconds", "stall_info cause=handler message_type=Job"]), [120., 1.]);
    assert_eq!(seconds_in("handler_duration_seconds message_type=Job"), 120.);
    assert_eq!(last(["handler_running_seconds"]), [0.]);
}

pub(crate) async fn a_panic_is_a_failure_and_ends_the_mailbox<A: Subject>() {
    let actor = started::<A>("w", None).await;
    actor.try_send(Job::new(async { panic!("as the test says") }));
    settle().await;
    assert_eq!(now(["failures_total", "mailboxes", "stopped_total"]), [1., 0., 1.]);
}

pub(crate) async fn a_blocked_executor_hides_no_message<A: Subject>() {
    let (actor, hub) = (started::<A>("w", None).await, world::rig(|rig| rig.hub.clone()));
    let send = || (hub.enter(), fill(&actor, 1000)).1;
    thread::scope(|scope| scope.spawn(send).join().unwrap());
    assert_eq!(now([LENGTH]), [1000.]);
}

pub(crate) async fn a_burst_between_two_polls_leaves_its_peak<A: Subject>() {
    let actor = started::<A>("w", None).await;
    now([]);
    fill(&actor, 5000);
    settle().await;
    let [length, peak] = now([LENGTH, "mailbox_queue_length_peak"]);
    assert!(length == 0. && (4984.0..=5000.0).contains(&peak), "{length} {peak}");
}

pub(crate) async fn a_stall_is_listed_at_once_among_slow_actors<A: Subject>() {
    let mut slow = Vec::new();
    for nth in 0..20 {
        slow.push(started::<A>(&format!("slow-{nth}"), None).await);
    }
    let (stuck, (_gate, job)) = (started::<A>("stuck", None).await, Job::gated());
    for second in 0..16 {
        slow.iter().for_each(|actor| fill(actor, 1));
        pass(S);
        settle().await;
        assert!(second != 9 || !world::rig(|rig| rig.poll().listed()).contains(&"stuck".into()));
    }
    stuck.try_send(job);
    fill(&stuck, 1);
    for _ in 0..6 {
        slow.iter().for_each(|actor| fill(actor, 1));
        settle().await;
        pass(S);
    }
    assert!((5.75..=6.0).contains(&last(["mailbox_stalled_seconds pid=stuck"])[0]));
}

pub(crate) async fn two_that_ask_each_other_are_deadlocked<A: Askable>() {
    let (a, b) = (started::<A>("a", None).await, started::<A>("b", None).await);
    let (a_again, b_again) = (a.clone(), b.clone());
    a.try_send(Job::new(async move { b_again.ask(Job::new(async move { a_again.ask(Job::nothing()).await })).await }));
    settle().await;
    pass(10 * S);
    assert_eq!(world::rig(|rig| rig.labels("stall_info cause=deadlock", "waiting_on")), ["worker/a", "worker/b"]);
}

pub(crate) async fn asking_a_slow_one_is_no_deadlock<A: Askable>() {
    let (a, b) = (started::<A>("a", None).await, started::<A>("b", None).await);
    let (gate, job) = Job::gated();
    b.try_send(Job::new(async { _ = job.start().await }));
    a.try_send(Job::new(async move { b.ask(Job::nothing()).await }));
    fill(&a, 1);
    settle().await;
    pass(10 * S);
    assert_eq!(
        last(["stall_info pid=a cause=waiting_on_actor root=worker/b", "stall_info pid=b root=worker/b"]),
        [1., 1.]
    );
    drop(gate);
    settle().await;
    assert_absent(&["stall_info"]);
}

pub(crate) async fn a_steady_wait_reads_as_itself_and_is_forgotten_once_it_ends<A: Subject>() {
    let actor = started::<A>("w", None).await;
    for (wait, rounds, pause) in [(30 * S, 3, Duration::ZERO), (11 * MS, 70, S), (100 * US, 70, S)] {
        for _ in 0..rounds {
            fill(&actor, 20);
            pass(wait);
            settle().await;
            pass(pause);
        }
        assert_near(now([P95])[0], wait.as_secs_f64(), 2.0);
    }
}

pub(crate) async fn bursts_of_64_give_their_true_p95<A: Subject>() {
    let actor = started::<A>("w", None).await;
    for _ in 0..1000 {
        assert!((0..64).all(|_| actor.try_send(Job::lasting(100 * US))));
        settle().await;
    }
    assert_near(now([P95])[0], 0.006, 5.0);
}

pub(crate) async fn one_message_a_second_has_percentiles_within_seconds<A: Subject>() {
    let actor = started::<A>("w", None).await;
    for _ in 0..5 {
        fill(&actor, 1);
        pass(2 * MS);
        settle().await;
        pass(S);
    }
    assert_eq!(now([DWELL]), [5.]);
    assert_near(last([P95])[0], 0.002, 2.0);
}

pub(crate) async fn a_flood_does_not_hide_a_quiet_actors_wait<A: Subject>() {
    let (flood, quiet) = (started::<A>("flood", None).await, started::<A>("quiet", None).await);
    for _ in 0..20 {
        fill(&quiet, 1);
        pass(50 * MS);
        fill(&flood, 5000);
        pass(US);
        settle().await;
    }
    assert_near(now([&format!("{P95} pid=quiet")])[0], 0.05, 2.0);
    assert_near(last([DWELL])[0], 100_020., 10.0);
}

pub(crate) async fn short_lives_are_all_counted_and_reuse_their_slots<A: Subject>() {
    for _ in 0..1000 {
        let mut actors = Vec::new();
        for nth in 0..10 {
            actors.push(A::spawn(("worker", &nth.to_string()), None).await);
            fill(&actors[nth], 5);
        }
        settle().await;
        actors.drain(..).for_each(|actor| actor.kill());
        settle().await;
        pass(10 * MS);
    }
    assert_eq!(now([IN, OUT, "mailboxes"]), [50_000., 50_000., 0.]);
    assert_near(last([DWELL])[0], 50_000., 5.0);
    let slots = world::rig(|rig| rig.hub.sync_handle().unwrap().slots().count());
    assert!(slots <= 12, "{slots} slots");
}

pub(crate) async fn the_queue_is_absent<A: Subject>() {
    let actor = started::<A>("w", None).await;
    fill(&actor, 3);
    settle().await;
    assert_eq!(now(["handler_duration_seconds", "mailboxes"]), [3., 1.]);
    assert_absent(&[
        LENGTH,
        AGE,
        STALLED,
        IN,
        OUT,
        DWELL,
        ABANDONED,
        "mailbox_queued_messages",
        "mailbox_rejected_total",
    ]);
}

pub(crate) async fn refusals_are_absent<A: Subject>() {
    let actor = started::<A>("w", Some(1)).await;
    assert_eq!((0..3).filter(|_| actor.try_send(Job::nothing())).count(), 1);
    assert_eq!(now([LENGTH, IN]), [1., 1.]);
    assert_absent(&["mailbox_rejected_total", "mailbox_blocked_senders"]);
}

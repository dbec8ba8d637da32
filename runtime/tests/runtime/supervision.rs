//! Failures, and what guardians and parents do about them.

use actorscope_runtime::{
    ActorRef, ActorState, Directive, Props, StopReason, Supervisor, SuspendReason, events::ActorFailed,
};

use crate::support::{
    Command, Env, MS, S, ScriptedActor, SendCommands, all, on_every_executor, on_every_executor_with, on_fake_clocks,
    panic_quietly,
};

fn always(directive: Directive) -> Supervisor {
    Supervisor::one_for_one().decide(move |_| directive)
}

async fn under<const N: usize>(env: &Env, supervisor: Supervisor, labels: [&'static str; N]) -> [ActorRef<Command>; N] {
    let guardian = env.system.guardian(supervisor);
    let actors = labels.map(|label| guardian.spawn(env.props(label)).unwrap());
    for actor in &actors {
        actor.log_numbers([1]);
        actor.count().await;
    }
    env.log.take();
    actors
}

#[test]
fn a_panic_restarts_that_actor_alone_and_its_waiting_messages_survive() {
    on_every_executor(async |env| {
        let [actor, other] = under(&env, Supervisor::default(), ["a", "b"]).await;
        let mut failures = env.system.events().subscribe::<ActorFailed>();
        actor.suspend();
        actor.send(Command::Panic);
        actor.log_numbers(2..=5);
        actor.resume();
        assert_eq!([actor.count().await, other.count().await], [4, 1]);
        assert_eq!(env.log.take(), ["a restarting", "a started", "a 2", "a 3", "a 4", "a 5"]);

        let [failed] = &all(&mut failures)[..] else { panic!("not one failure") };
        assert_eq!(
            (&failed.actor, failed.failure.is_panic(), failed.directive),
            (actor.info(), true, Directive::Restart)
        );
        env.assert_counts([11, 11, 0, 0]);
        env.with_hub(|reader| {
            assert_eq!(reader.actor_types().map(|of| (of.failures(), of.restarts())).next(), Some((1, 1)))
        });
    });
}

#[test]
fn the_directive_can_depend_on_the_failure() {
    on_every_executor(async |env| {
        let decide = |failure: &actorscope_runtime::Failure| match failure.downcast_ref::<std::fmt::Error>() {
            Some(_) => Directive::Resume,
            None => Directive::Stop,
        };
        let [actor] = under(&env, Supervisor::one_for_one().decide(decide), ["a"]).await;
        actor.send(Command::Fail);
        assert_eq!(actor.count().await, 1, "its state is kept");
        actor.send(Command::Panic);
        assert!(matches!(actor.stopped().await, StopReason::Failed(failure) if failure.is_panic()));
        assert_eq!(env.log.take(), ["a failed"]);
    });
}

#[test]
fn all_for_one_restarts_and_then_stops_the_siblings_on_one_count() {
    on_every_executor(async |env| {
        let [a, b] = under(&env, Supervisor::all_for_one().max_restarts(1, 3600 * S), ["a", "b"]).await;
        let stranger = env.spawn("c");
        a.send(Command::Fail);
        assert_eq!([a.count().await, b.count().await], [0, 0]);
        b.send(Command::Fail);
        for actor in [a, b] {
            assert!(matches!(actor.stopped().await, StopReason::Failed(_)));
        }
        assert!(!stranger.is_closed());
    });
}

#[test]
fn restarts_are_limited_within_a_sliding_window() {
    on_fake_clocks(async |env| {
        let [actor] = under(&env, Supervisor::one_for_one().max_restarts(2, 10 * S), ["a"]).await;
        for _ in 0..5 {
            actor.send(Command::Fail);
            env.system.sleep(6 * S).await;
        }
        assert!(!actor.is_closed());
        (0..2).for_each(|_| actor.send(Command::Fail));
        assert!(matches!(actor.stopped().await, StopReason::Failed(_)));
        assert_eq!(env.log.take().iter().filter(|line| *line == "a started").count(), 6);
    });
}

#[test]
fn backoff_doubles_up_to_its_limit_and_starts_over_after_a_healthy_spell() {
    on_fake_clocks(async |env| {
        let [actor] = under(&env, Supervisor::one_for_one().backoff(S, 5 * S), ["a"]).await;
        let delay = async || {
            let start = env.system.now();
            actor.send(Command::Fail);
            actor.count().await;
            (env.system.now() - start).as_secs()
        };
        assert_eq!([delay().await, delay().await, delay().await, delay().await, delay().await], [1, 2, 4, 5, 5]);
        env.system.sleep(5 * S).await;
        assert_eq!(delay().await, 1);
    });
}

#[test]
fn an_actor_in_backoff_is_suspended_cannot_be_resumed_early_and_can_be_stopped() {
    on_fake_clocks(async |env| {
        let [actor] = under(&env, Supervisor::one_for_one().backoff(60 * S, 60 * S), ["a"]).await;
        actor.send(Command::Fail);
        actor.log_numbers([2]);
        env.system.sleep(S).await;
        actor.resume();
        env.system.sleep(S).await;
        let state = env.system.dump()[0].mailboxes[0].state;
        assert!(matches!(state, ActorState::Suspended { reason: SuspendReason::Backoff, .. }), "{state:?}");
        env.with_hub(|reader| assert!(reader.slots().next().unwrap().suspended().is_some()));

        actor.stop();
        actor.stopped().await;
        assert_eq!((env.system.now(), env.log.take()), (2 * S, vec!["a restarting".into()]));
    });
}

#[test]
fn a_failed_start_stops_the_actor_unless_restarts_have_a_brake() {
    on_every_executor(async |env| {
        env.spawn("broken").stopped().await;
        assert_eq!(env.log.take(), ["broken started", "broken failed"]);

        let limited = env.system.guardian(Supervisor::one_for_one().max_restarts(2, 3600 * S));
        limited.spawn(env.props("broken")).unwrap().stopped().await;
        assert_eq!(env.log.take().iter().filter(|line| *line == "broken started").count(), 3);

        let endless =
            env.system.guardian(Supervisor::one_for_one().backoff(MS, MS)).spawn(env.props("broken")).unwrap();
        env.until(|| env.log.has("broken restarting")).await;
        endless.stop();
        assert!(matches!(endless.stopped().await, StopReason::Normal));

        let unmade = env.system.spawn(|| -> ScriptedActor { panic_quietly() }).unwrap();
        assert!(matches!(unmade.stopped().await, StopReason::Failed(_)));
    });
}

#[test]
fn an_actor_that_cannot_be_made_again_stops_instead() {
    on_every_executor(async |env| {
        let actor = env.system.spawn(Props::once(ScriptedActor::new("a", &env.log))).unwrap();
        actor.send(Command::Fail);
        actor.stopped().await;
        assert_eq!(env.log.take(), ["a started", "a failed"]);
    });
}

#[test]
fn a_restart_stops_the_children_cancels_the_timers_and_unstashes() {
    on_fake_clocks(async |env| {
        let parent = env.spawn("parent");
        parent.child("child").await;
        env.log.take();
        parent.send(Command::run(|scripted, cx| {
            scripted.is_stashing = true;
            cx.send_after(S, Command::LogNumber(9));
        }));
        parent.log_numbers([1, 2]);
        parent.send(Command::Fail);
        parent.log_numbers([3]);
        env.system.sleep(2 * S).await;
        assert_eq!(
            env.log.take(),
            ["parent restarting", "child stopped", "parent started", "parent 1", "parent 2", "parent 3"]
        );
        parent.child("child").await;
    });
}

#[test]
fn a_child_restarts_even_while_its_parent_awaits_it() {
    on_every_executor(async |env| {
        let parent = env.spawn("parent");
        let child = parent.child("child").await;
        parent.send(Command::Await(Box::pin(async move {
            child.send(Command::Fail);
            child.count().await;
        })));
        assert_eq!(parent.count().await, 0);
        assert!(env.log.has("child restarting") && !env.log.has("parent restarting"));
    });
}

#[test]
fn an_escalated_failure_gives_the_child_its_parents_fate() {
    for (directive, expected) in [
        (Directive::Resume, &["grandchild 2"][..]),
        (Directive::Restart, &["top restarting", "grandchild failed", "child failed", "top started"]),
        (Directive::Stop, &["grandchild failed", "child failed", "top failed"]),
    ] {
        on_every_executor(async |env| {
            let [top] = under(&env, always(directive), ["top"]).await;
            let child = top.child("child").await;
            let grandchild = child.child("grandchild").await;
            for parent in [&top, &child] {
                parent.inside(|_, cx| cx.supervise(always(Directive::Escalate))).await;
            }
            env.log.take();
            grandchild.suspend();
            grandchild.send(Command::Fail);
            grandchild.log_numbers([2]);
            grandchild.resume();
            env.until(|| env.log.has(expected[expected.len() - 1])).await;
            assert_eq!(env.log.take(), expected);
        });
    }
}

#[test]
fn a_guardian_that_escalates_shuts_the_system_down_and_says_why() {
    on_every_executor_with(
        |builder| builder.guardian(always(Directive::Escalate)),
        async |env| {
            let (actor, other) = (env.spawn("a"), env.spawn("b"));
            other.log_numbers([1]);
            actor.send(Command::Panic);
            let error = env.system.ended().await.unwrap_err();
            assert!(error.escalated().unwrap().is_panic() && error.killed().is_empty());
            assert!(env.log.has("b 1") && env.log.has("b stopped"));
        },
    );
}

//! Stopping, watching and shutting down.

use actorscope_runtime::{
    ActorSystem, DeadLetterReason, Directive, SpawnError, StopReason, Supervisor, TestRuntime, events::DeadLetter,
};

use crate::support::{
    Command, Log, MS, S, ScriptedActor, SendCommands, all, on_every_executor, on_fake_clocks, on_fake_clocks_with,
    panic_quietly,
};

#[test]
fn a_stop_goes_ahead_of_waiting_messages_and_each_becomes_a_dead_letter() {
    on_every_executor(async |env| {
        let (actor, mut dead) = (env.spawn("a"), env.system.events().subscribe::<DeadLetter>());
        actor.suspend();
        actor.log_numbers([1]);
        actor.send(Command::run(|_, cx| cx.stop()));
        actor.log_numbers([2, 3]);
        actor.resume();
        assert!(matches!(actor.stopped().await, StopReason::Normal));
        assert!(actor.try_tell(Command::LogNumber(4)).is_err());
        actor.stop();

        use DeadLetterReason::{Abandoned, Closed};
        let letters: Vec<_> = all(&mut dead).iter().map(|letter| (letter.reason, letter.message_type)).collect();
        assert_eq!(
            letters,
            [(Abandoned, "LogNumber"), (Abandoned, "LogNumber"), (Closed, "LogNumber"), (Closed, "system: stop")]
        );
        assert_eq!(env.log.take(), ["a started", "a 1", "a stopped"]);
        env.assert_counts([4, 2, 0, 2]);
    });
}

#[test]
fn children_stop_before_their_parent_and_drain_if_it_did() {
    on_fake_clocks(async |env| {
        for (drains, expected) in [
            (false, vec!["child stopped", "parent stopped"]),
            (true, vec!["child 1", "child stopped", "parent stopped"]),
        ] {
            let parent = env.spawn("parent");
            let child = parent.child("child").await;
            assert_eq!(parent.inside(|_, cx| cx.children()).await, [child.info().clone()]);
            env.log.take();
            child.send(Command::Await(Box::pin(env.system.sleep(S))));
            child.log_numbers([1]);
            if drains {
                parent.drain()
            } else {
                parent.stop()
            }
            parent.stopped().await;
            assert_eq!(env.log.take(), expected);
        }
    });
}

#[test]
fn a_kill_ends_a_hung_handler_and_its_children_with_no_hook() {
    on_every_executor(async |env| {
        let parent = env.spawn("parent");
        let child = parent.child("child").await;
        env.log.take();
        parent.send(Command::hang());
        parent.log_numbers([1]);
        env.until(|| parent.len() == 1).await;
        parent.kill();
        for actor in [parent, child] {
            assert!(matches!(actor.stopped().await, StopReason::Killed));
        }
        assert_eq!((env.log.take(), env.system.dead_letters()), (vec![], 1));
    });
}

#[test]
fn a_watcher_hears_once_of_each_end_but_not_of_a_restart_or_after_an_unwatch() {
    on_every_executor(async |env| {
        let watcher = env.spawn("w");
        let [first, second, gone] =
            ["first", "second", "gone"].map(|name| env.system.spawn(env.props("x").name(name)).unwrap());
        gone.kill();
        gone.stopped().await;
        let watched = [first.clone(), first.clone(), second.clone(), gone];
        watcher.inside(move |_, cx| watched.iter().for_each(|actor| cx.watch(actor))).await;
        first.send(Command::Fail);
        first.count().await;

        let unwatched = second.clone();
        watcher.inside(move |_, cx| cx.unwatch(&unwatched)).await;
        for actor in [second, first] {
            actor.stop();
            actor.stopped().await;
        }
        env.until(|| env.log.has("w saw first end: Normal")).await;
        let seen: Vec<_> = env.log.take().into_iter().filter(|line| line.contains("saw")).collect();
        assert_eq!(seen, ["w saw gone end: Killed", "w saw first end: Normal"]);
    });
}

#[test]
fn a_shutdown_lets_a_pipeline_finish_whatever_the_order_of_its_spawns() {
    on_every_executor(async |env| {
        let [first, last, middle] = ["first", "last", "middle"].map(|label| env.spawn(label));
        for n in 0..20 {
            let (middle, last, pause) = (middle.clone(), last.clone(), env.system.clone());
            first.send(Command::Await(Box::pin(async move {
                pause.sleep(MS).await;
                middle.send(Command::run(move |_, _| last.log_numbers([n])));
            })));
        }
        env.system.shutdown().await.unwrap();
        assert!(["first", "middle", "last"].iter().all(|label| env.log.has(&format!("{label} stopped"))));
        assert_eq!((env.log.logged_numbers(), env.system.dead_letters()), (Vec::from_iter(0..20), 0));
        assert_eq!(env.system.spawn(env.props("late")).unwrap_err(), SpawnError::ShuttingDown);
        env.system.shutdown().await.unwrap();
        env.settle().await;
    });
}

#[test]
fn a_shutdown_does_not_wait_for_a_suspended_actor_or_a_ticking_timer() {
    on_fake_clocks(async |env| {
        let (suspended, ticking) = (env.spawn("a"), env.spawn("b"));
        ticking.inside(|_, cx| cx.send_every(100 * MS, || Command::LogNumber(0))).await;
        suspended.suspend();
        suspended.log_numbers([1]);
        env.system.shutdown().await.unwrap();
        assert!(env.system.now() < S && env.log.has("a stopped"));
        assert_eq!(env.system.dead_letters(), 1);
    });
}

#[test]
fn a_shutdown_kills_and_names_what_has_not_finished_in_time() {
    on_fake_clocks_with(
        |builder| builder.shutdown_timeout(10 * S),
        async |env| {
            let (hung, _healthy) = (env.system.spawn(env.props("a").name("hung")).unwrap(), env.spawn("b"));
            hung.send(Command::hang());
            let error = env.system.shutdown().await.unwrap_err();
            assert_eq!((error.killed(), env.system.now().as_secs()), (&[hung.info().clone()][..], 10));
            assert!(error.to_string().contains("killed ScriptedActor/hung;") && env.log.has("b stopped"));
        },
    );
}

#[test]
fn an_executor_that_goes_away_takes_its_actors_and_counts_their_messages() {
    let runtime = TestRuntime::new();
    let system = ActorSystem::builder().build_on(runtime.handle());
    let (log, held) = (Log::default(), std::sync::Arc::new(()));
    let actor = system.spawn(ScriptedActor::props("a", &log)).unwrap();
    let in_message = held.clone();
    actor.send(Command::run(move |_, _| drop(in_message)));
    drop(runtime);
    assert_eq!((actor.is_closed(), system.dead_letters(), std::sync::Arc::strong_count(&held)), (true, 1, 1));
}

#[test]
fn a_message_whose_drop_panics_harms_no_other() {
    struct PanicsOnDrop;

    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            panic_quietly()
        }
    }

    on_every_executor(async |env| {
        let (actor, other) = (env.spawn("a"), env.spawn("b"));
        actor.suspend();
        for message in [PanicsOnDrop, PanicsOnDrop] {
            actor.send(Command::run(move |_, _| drop(message)));
        }
        actor.stop();
        actor.stopped().await;
        assert_eq!((other.count().await, env.system.dead_letters()), (0, 2));
    });
}

#[test]
fn a_wait_for_the_end_gives_its_waker_back_when_it_is_dropped() {
    struct NoopWaker;
    impl std::task::Wake for NoopWaker {
        fn wake(self: std::sync::Arc<Self>) {
            panic!("nobody is waiting any more");
        }
    }
    on_every_executor(async |env| {
        let (task, mut ended) = (std::sync::Arc::new(NoopWaker), Box::pin(env.system.ended()));
        assert!(ended.as_mut().poll(&mut std::task::Context::from_waker(&task.clone().into())).is_pending());
        assert_eq!(std::sync::Arc::strong_count(&task), 2);
        drop(ended);
        assert_eq!(std::sync::Arc::strong_count(&task), 1);
    });
}

#[test]
fn a_killed_actor_whose_handler_then_fails_runs_no_hook_and_is_not_supervised() {
    for directive in [Directive::Restart, Directive::Stop, Directive::Escalate] {
        on_every_executor(async |env| {
            let guardian = env.system.guardian(Supervisor::one_for_one().decide(move |_| directive));
            let actor = guardian.spawn(env.props("a")).unwrap();
            actor.send(Command::run(|_, cx| {
                cx.myself().kill();
                panic_quietly()
            }));
            assert!(matches!(actor.stopped().await, StopReason::Killed));
            assert_eq!(env.log.take(), ["a started"]);
            assert_eq!(env.spawn("b").count().await, 0);
        });
    }
}

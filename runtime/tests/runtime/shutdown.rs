//! Shutdowns that are short of time, and many waiters.

use std::{
    pin::pin,
    sync::{Arc, Barrier},
    task::{Context, Waker},
};

use actorscope_runtime::{ActorRef, ActorSystem, MailboxConfig, RejectReason, TestRuntime};
use futures_util::{StreamExt, stream::FuturesUnordered};

use crate::support::{Command, Env, LONG, Log, MS, S, ScriptedActor, SendCommands, on_fake_clocks_with};

/// Two stages, of which the first needs 20 s for its 200 messages.
fn start_pipeline(env: &Env) -> ActorRef<Command> {
    let (first, second) = (env.spawn("first"), env.spawn("second"));
    for number in 0..200 {
        let (system, second) = (env.system.clone(), second.clone());
        first.send(Command::wait_for(async move {
            system.sleep(100 * MS).await;
            _ = second.tell(Command::LogNumber(number)).await;
        }));
    }
    first
}

#[test]
fn a_pipeline_that_fits_the_timeout_is_handled_whole() {
    on_fake_clocks_with(
        |builder| builder,
        async |env| {
            start_pipeline(&env);
            env.system.shutdown().await.unwrap();
            assert_eq!((env.log.logged_numbers().len(), env.system.dead_letters()), (200, 0));
        },
    );
}

#[test]
fn a_pipeline_that_does_not_fit_says_how_many_messages_were_not_handled() {
    // With 21 s the first stage finishes, but after the second has stopped. With 10 s it is killed.
    for (timeout, killed) in [(21 * S, 0), (10 * S + 50 * MS, 1)] {
        on_fake_clocks_with(
            |builder| builder.shutdown_timeout(timeout),
            async |env| {
                start_pipeline(&env);
                let error = env.system.shutdown().await.unwrap_err();
                let missing = 200 - env.log.logged_numbers().len() as u64;
                assert_eq!((error.unhandled(), error.killed().len()), (missing, killed));
                assert!(
                    missing > 0 && error.to_string().contains(&format!("with {missing} of the messages")),
                    "{error}"
                );
            },
        );
    }
}

#[test]
fn stashed_and_suspended_messages_are_no_error_even_beside_a_slow_handler() {
    on_fake_clocks_with(
        |builder| builder,
        async |env| {
            let [stashing, suspended, slow] = ["a", "b", "c"].map(|label| env.spawn(label));
            stashing.inside(|scripted, _| scripted.is_stashing = true).await;
            suspended.suspend();
            [stashing, suspended].iter().for_each(|actor| actor.log_numbers([1]));
            slow.send(Command::wait_for(env.system.sleep(16 * S)));
            env.system.shutdown().await.unwrap();
            assert_eq!(env.system.dead_letters(), 2);
        },
    );
}

#[test]
fn a_shutdown_ends_and_names_the_handlers_that_block_every_thread() {
    let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap();
    let system = tokio.block_on(async { ActorSystem::builder().shutdown_timeout(200 * MS).build() });
    let spawn = |name| system.spawn(ScriptedActor::props(name, &Log::default()).name(name)).unwrap();
    let (idle, blocked, released) = (spawn("idle"), Arc::new(Barrier::new(3)), Arc::new(Barrier::new(3)));
    tokio.block_on(idle.count());
    for name in ["one", "two"] {
        let barriers = [blocked.clone(), released.clone()];
        let actor = spawn(name);
        actor.send(Command::run(move |_, _| barriers.iter().for_each(|barrier| _ = barrier.wait())));
        actor.log_numbers(0..3);
    }
    blocked.wait();

    // The handlers are released only afterwards, so this hangs if the shutdown needs one of their threads.
    let error = tokio.block_on(system.shutdown()).unwrap_err();
    released.wait();
    let mut names = Vec::from_iter(error.killed().iter().map(|actor| actor.name().unwrap()));
    names[..2].sort_unstable();
    assert_eq!((names, error.unhandled()), (vec!["one", "two", "idle"], 8));
}

// In quadratic time, each of the next two would take longer than the whole suite.

#[test]
fn a_hundred_thousand_waits_for_the_end_can_leave_or_be_woken() {
    let runtime = TestRuntime::new();
    let system = ActorSystem::builder().build_on(runtime.handle());
    let mut waits = Vec::from_iter((0..200_000).map(|_| Box::pin(system.ended())));
    let cx = &mut Context::from_waker(Waker::noop());
    assert!(waits.iter_mut().all(|wait| wait.as_mut().poll(cx).is_pending()));
    let staying = FuturesUnordered::from_iter(waits.into_iter().step_by(2));
    system.begin_shutdown();
    assert_eq!(runtime.block_on(staying.filter(|ended| std::future::ready(ended.is_ok())).count()), 100_000);
}

#[test]
fn two_hundred_thousand_blocked_tells_give_up_in_any_order_and_the_rest_keep_theirs() {
    const TELLS: usize = 200_000;
    let runtime = TestRuntime::new();
    let system = ActorSystem::builder().build_on(runtime.handle());
    let (actor, mut inbox) = system.inbox_with(MailboxConfig::bounded(1).push_timeout(LONG)).unwrap();
    actor.try_tell(TELLS).unwrap();
    let cx = &mut Context::from_waker(Waker::noop());
    let mut tells = Vec::from_iter((0..TELLS).map(|number| Some(actor.tell(number))));
    assert!(tells.iter_mut().flatten().all(|tell| pin!(tell).poll(cx).is_pending()));

    // A step that has no factor in common with the count visits each once.
    (0..TELLS).map(|turn| turn * 77_777 % TELLS).filter(|at| at % 50_000 != 7).for_each(|at| tells[at] = None);
    assert_eq!(actor.try_tell(0).unwrap_err().reason(), RejectReason::Full);
    let left = tells.into_iter().flatten().map(|tell| (inbox.try_recv().unwrap(), runtime.block_on(tell).unwrap()).0);
    assert_eq!(Vec::from_iter(left), [TELLS, 7, 50_007, 100_007]);
}

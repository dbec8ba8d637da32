//! Telling, asking, suspending, and the middleware around it.

use std::{pin::pin, task::Poll};

use actorscope::read::SampleKind;
use actorscope_runtime::{
    AskError, DeadLetterReason, Failure, Invocation, Middleware, RejectReason,
    events::{DeadLetter, MailboxMetricsEvent, MailboxMetricsKind},
};

use crate::support::{Command, LONG, Log, MS, S, SendCommands, all, on_every_executor, on_fake_clocks, panic_quietly};

#[test]
fn one_actor_handles_a_thousand_messages_in_order() {
    on_every_executor(async |env| {
        let actor = env.spawn("a");
        for n in 0..1000 {
            actor.tell(Command::LogNumber(n)).await.unwrap();
        }
        assert_eq!(actor.count().await, 1000);
        assert_eq!(env.log.logged_numbers(), Vec::from_iter(0..1000));
        env.assert_counts([1001, 1001, 0, 0]);
    });
}

#[test]
fn a_hundred_actors_handle_ten_thousand_messages() {
    on_every_executor(async |env| {
        let actors: Vec<_> = (0..100).map(|_| env.spawn("a")).collect();
        (0..10_000).for_each(|n| actors[n as usize % 100].log_numbers([n]));
        for actor in &actors {
            assert_eq!(actor.count().await, 100);
        }
        env.assert_counts([10_100, 10_100, 0, 0]);
    });
}

#[test]
fn a_spike_of_a_thousand_actors_comes_and_goes_without_a_trace() {
    on_every_executor(async |env| {
        let actors: Vec<_> = (0..1000).map(|_| env.spawn("a")).collect();
        for actor in &actors {
            actor.log_numbers(0..10);
            actor.drain();
        }
        env.until(|| env.system.dump()[0].mailboxes.is_empty()).await;
        assert_eq!((env.log.logged_numbers().len(), env.system.dead_letters()), (10_000, 0));
        env.assert_counts([10_000, 10_000, 0, 0]);
    });
}

#[test]
fn ten_suspensions_hold_messages_back_and_are_measured() {
    on_fake_clocks(async |env| {
        let (actor, mut events) = (env.spawn("a"), env.system.events().subscribe::<MailboxMetricsEvent>());
        for cycle in 0..10 {
            actor.suspend();
            actor.log_numbers([cycle]);
            env.system.sleep(S).await;
            assert_eq!((actor.len(), env.log.logged_numbers()), (1, vec![]));
            env.with_hub(|reader| assert!(reader.slots().next().unwrap().suspended().is_some()));
            actor.resume();
            assert_eq!((actor.count().await, env.log.logged_numbers()), (cycle + 1, vec![cycle]));
        }
        let kinds = all(&mut events)
            .into_iter()
            .map(|event| event.kind)
            .filter(|kind| !matches!(kind, MailboxMetricsKind::Dequeued(_)));
        assert_eq!(Vec::from_iter(kinds), [MailboxMetricsKind::Suspended, MailboxMetricsKind::Resumed(S)].repeat(10));
        env.with_hub(|reader| {
            assert_eq!(reader.actor_types().next().unwrap().resumes(), 10);
            let mut samples = Vec::new();
            reader.read_samples(&mut samples, 1000).unwrap();
            assert_eq!(samples.iter().filter(|sample| sample.kind() == SampleKind::Suspension).count(), 10);
        });
    });
}

#[test]
fn suspensions_nest_and_a_stop_gets_through_them() {
    on_every_executor(async |env| {
        let actor = env.spawn("a");
        actor.resume();
        (0..2).for_each(|_| actor.suspend());
        actor.log_numbers([1]);
        actor.resume();
        env.system.sleep(5 * MS).await;
        actor.stop();
        actor.stopped().await;
        assert_eq!(env.log.take(), ["a started", "a stopped"]);
        env.assert_counts([1, 0, 0, 1]);
    });
}

#[test]
fn dequeues_are_published_with_their_dwell_if_a_hub_timed_them() {
    on_every_executor(async |env| {
        let (actor, mut events) = (env.spawn("a"), env.system.events().subscribe::<MailboxMetricsEvent>());
        actor.log_numbers(0..128);
        actor.count().await;
        let timed: Vec<_> =
            all(&mut events).iter().map(|event| event.kind != MailboxMetricsKind::Dequeued(None)).collect();
        let mut expected = vec![false; 3];
        env.with_hub(|_| expected = vec![true; 129]);
        assert_eq!(timed, expected);
    });
}

#[test]
fn an_ask_that_times_out_makes_its_late_reply_a_dead_letter() {
    on_fake_clocks(async |env| {
        let (actor, mut dead) = (env.spawn("a"), env.system.events().subscribe::<DeadLetter>());
        actor.send(Command::Await(Box::pin(env.system.sleep(5 * S))));
        let start = env.system.now();
        assert!(matches!(actor.ask(Command::Count, 2 * S).await, Err(AskError::Timeout)));
        assert_eq!(env.system.now() - start, 2 * S);
        let letter = dead.recv().await;
        assert_eq!((letter.reason, letter.message_type), (DeadLetterReason::Timeout, "u32"));
    });
}

#[test]
fn an_ask_fails_at_once_if_it_is_dropped_unanswered_or_cannot_be_sent() {
    on_every_executor(async |env| {
        let actor = env.spawn("a");
        let panics = |reply: actorscope_runtime::ReplyTo<()>| {
            Command::run(move |_, _| {
                assert!(!reply.is_closed());
                panic_quietly()
            })
        };
        assert!(matches!(actor.ask(panics, LONG).await, Err(AskError::NoReply)));

        actor.suspend();
        let mut waiting = pin!(actor.ask(Command::Count, LONG));
        assert!(std::future::poll_fn(|cx| Poll::Ready(waiting.as_mut().poll(cx))).await.is_pending());
        actor.stop();
        assert!(matches!(waiting.await, Err(AskError::NoReply)));
        let Err(AskError::NotSent(error)) = actor.ask(Command::Count, LONG).await else { panic!("it was sent") };
        assert_eq!(error.reason(), RejectReason::Closed);
        assert!(matches!(error.into_message(), Command::Count(_)));
    });
}

#[test]
fn an_actor_is_found_by_its_name_and_message_type_until_it_stops() {
    on_every_executor(async |env| {
        let parent = env.system.spawn(env.props("a").name("shop")).unwrap();
        let child = parent.child("till").await;
        assert_eq!(env.system.lookup("shop/till"), Some(child.clone()));
        assert_eq!(child.info().to_string(), "ScriptedActor/shop/till");
        assert!(env.system.lookup::<u32>("shop").is_none() && env.system.lookup::<Command>("till").is_none());
        let refusal = |name| env.system.spawn(env.props("b").name(name)).unwrap_err().to_string();
        assert!(
            refusal("shop").contains("is alive")
                && refusal("a/b").contains("no slash")
                && refusal("").contains("not empty")
        );
        env.with_hub(|reader| {
            assert_eq!(Vec::from_iter(reader.slots().filter_map(|slot| reader.pid(&slot))), ["shop", "shop/till"])
        });

        parent.stop();
        parent.stopped().await;
        assert!(env.system.lookup::<Command>("shop/till").is_none());
        assert_ne!(env.system.spawn(env.props("b").name("shop")).unwrap(), parent);
    });
}

#[test]
fn an_inbox_receives_like_an_actor_until_it_is_drained() {
    on_every_executor(async |env| {
        let (to_inbox, mut inbox) = env.system.inbox();
        assert_eq!(inbox.try_recv(), None);
        let reference = to_inbox.clone();
        env.spawn("a").send(Command::run(move |_, _| {
            (1..=2).for_each(|n| reference.try_tell(n).unwrap());
            reference.drain();
        }));
        assert_eq!([inbox.recv().await, inbox.recv().await, inbox.recv().await], [Some(1), Some(2), None]);
        to_inbox.stopped().await;
    });
}

#[test]
fn a_subscriber_that_falls_behind_misses_the_oldest_events_and_is_told() {
    on_every_executor(async |env| {
        let (mut numbers, mut words) =
            (env.system.events().subscribe::<u32>(), env.system.events().subscribe::<&str>());
        (0..1030_u32).for_each(|n| env.system.events().publish(n));
        assert_eq!((numbers.missed(), numbers.recv().await, words.try_recv()), (6, 6, None));
    });
}

/// Logs its calls, refuses 26, and doubles any other number.
struct LoggingMiddleware(&'static str, Log);

impl Middleware<Command> for LoggingMiddleware {
    fn before(&mut self, invocation: &Invocation<'_>, message: &mut Command) -> Result<(), Failure> {
        self.1.push(format!("{} before {}", self.0, invocation.message_type.rsplit("::").next().unwrap()));
        match message {
            Command::LogNumber(26) => return Err(Failure::new("unlucky")),
            Command::LogNumber(n) => *n *= 2,
            _ => {}
        }
        Ok(())
    }

    fn after(&mut self, _: &Invocation<'_>, outcome: &Result<(), Failure>) {
        self.1.push(format!("{} after {}", self.0, outcome.as_ref().map_or_else(Failure::to_string, |()| "ok".into())));
    }
}

#[test]
fn middleware_nests_around_each_handler_and_sees_every_outcome() {
    on_every_executor(async |env| {
        let props = env
            .props("a")
            .middleware(LoggingMiddleware("outer", env.log.clone()))
            .middleware(LoggingMiddleware("inner", env.log.clone()));
        let actor = env.system.spawn(props).unwrap();
        actor.log_numbers([1, 13]);
        actor.send(Command::Panic);
        actor.drain();
        actor.stopped().await;
        let expected = "a started, outer before LogNumber, inner before LogNumber, a 4, inner after ok, outer after ok, \
            outer before LogNumber, inner before LogNumber, outer after unlucky, a restarting, a started, \
            outer before Command, inner before Command, inner after panicked: boom, outer after panicked: boom, \
            a restarting, a started, a stopped";
        assert_eq!(env.log.take().join(", "), expected);
    });
}

//! Middleware around a handler's future.

use actorscope_runtime::{ActorSystem, Failure, HandlerFuture, Invocation, Middleware, WrapHandler};
use futures_util::future::{Either, select};

use crate::support::{Command, Log, S, SendCommands, on_every_executor, on_fake_clocks};

struct Note(&'static str, Log);

impl WrapHandler for Note {
    async fn wrap(&mut self, invocation: Invocation<'_>, handler: HandlerFuture<'_>) -> Result<(), Failure> {
        self.1.push(format!("{} enters {}", self.0, invocation.message_type));
        let outcome = handler.await;
        self.1.push(format!("{} leaves", self.0));
        outcome
    }
}

impl Middleware<Command> for Note {
    fn before(&mut self, _: &Invocation<'_>, _: &mut Command) -> Result<(), Failure> {
        self.1.push("before");
        Ok(())
    }

    fn after(&mut self, _: &Invocation<'_>, outcome: &Result<(), Failure>) {
        self.1.push(format!("after {}", outcome.is_ok()));
    }
}

#[test]
fn wrappers_nest_inside_middleware_which_sees_a_panic() {
    on_every_executor(async |env| {
        let note = |name| Note(name, env.log.clone());
        let actor =
            env.system.spawn(env.props("a").wrap(note("outer")).middleware(note("")).wrap(note("inner"))).unwrap();
        actor.log_numbers([1]);
        actor.send(Command::Panic);
        env.until(|| env.log.count("a started") == 2).await;
        let log = env.log.take();
        let first =
            ["before", "outer enters LogNumber", "inner enters LogNumber", "a 1", "inner leaves", "outer leaves"];
        assert_eq!(log[1..7], first);
        assert_eq!([&log[7], &log[11], &log[12]], ["after true", "after false", "a restarting"]);
    });
}

struct Timeout(ActorSystem);

impl WrapHandler for Timeout {
    async fn wrap(&mut self, _: Invocation<'_>, handler: HandlerFuture<'_>) -> Result<(), Failure> {
        match select(handler, self.0.sleep(S)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(_) => Err(Failure::new("too slow")),
        }
    }
}

#[test]
fn a_wrapper_can_end_a_handler_that_hangs() {
    on_fake_clocks(async |env| {
        let actor = env.system.spawn(env.props("a").wrap(Timeout(env.system.clone()))).unwrap();
        actor.send(Command::hang());
        assert_eq!(actor.count().await, 0);
        assert_eq!(env.log.take(), ["a started", "a restarting", "a started"]);
    });
}

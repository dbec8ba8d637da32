//! What an asker learns when no reply comes, and which errors a handler can fail with.

use actorscope_runtime::{
    Actor, ActorRef, ActorSystem, AskError, Context, Failure, HandlerFuture, Invocation, Props, ReplyTo, WrapHandler,
};
use futures_util::future::{join, join3};

use crate::support::{LONG, MS, on_every_executor, on_fake_clocks, panic_quietly};

#[derive(Default)]
struct Clerk(Vec<ReplyTo<()>>);

#[derive(Clone, Copy, Debug)]
enum Act {
    Reply,
    Drop,
    Keep,
    Anyhow,
    Boxed,
    Panic,
    PipeAndPanic,
    PipeAndFail,
}

impl Actor for Clerk {
    type Message = (Act, ReplyTo<()>);

    async fn handle(&mut self, (act, reply): Self::Message, cx: &mut Context<Self>) -> Result<(), Failure> {
        let boxed: Result<(), Box<dyn std::error::Error + Send + Sync>> = Err("boxed".into());
        match act {
            Act::Reply => reply.send(()),
            Act::Drop => {}
            Act::Keep => self.0.push(reply),
            Act::Anyhow => anyhow::Result::Err(anyhow::anyhow!("anyhow")).map_err(Failure::new)?,
            Act::Boxed => boxed.map_err(Failure::new)?,
            Act::Panic => panic_quietly(),
            Act::PipeAndPanic => {
                _ = cx.pipe(async {
                    let _held = reply;
                    panic_quietly()
                })
            }
            Act::PipeAndFail => {
                cx.pipe(async { (reply, std::future::pending().await).1 });
                boxed.map_err(Failure::new)?;
            }
        }
        Ok(())
    }
}

async fn outcome(clerk: &ActorRef<(Act, ReplyTo<()>)>, act: Act) -> String {
    match clerk.ask_with_cause(|reply| (act, reply), LONG).await {
        Ok(()) => "replied".into(),
        Err(AskError::Failed(failure)) => failure.to_string(),
        Err(other) => format!("{other:?}"),
    }
}

#[test]
fn a_failure_is_told_from_a_dropped_reply_also_through_a_pool() {
    on_every_executor(async |env| {
        let pool = env.system.spawn_pool(actorscope_runtime::PoolProps::new(1, Clerk::default).shared_queue()).unwrap();
        for clerk in [env.system.spawn(Clerk::default).unwrap(), pool.into()] {
            for (act, expected) in [
                (Act::Reply, "replied"),
                (Act::Drop, "NoReply"),
                (Act::Anyhow, "anyhow"),
                (Act::Boxed, "boxed"),
                (Act::Panic, "panicked: boom"),
            ] {
                assert_eq!(outcome(&clerk, act).await, expected);
            }
            assert!(matches!(clerk.ask(|reply| (Act::Boxed, reply), LONG).await, Err(AskError::NoReply)));
        }
    });
}

#[test]
fn a_failure_is_blamed_only_for_the_questions_that_it_ended() {
    on_every_executor(async |env| {
        let clerk = env.system.spawn(Clerk::default).unwrap();
        let outcomes = join3(outcome(&clerk, Act::Keep), outcome(&clerk, Act::Drop), outcome(&clerk, Act::Boxed)).await;
        assert_eq!(outcomes, ("boxed".into(), "NoReply".into(), "boxed".into()));
        assert_eq!(join(outcome(&clerk, Act::Keep), async { clerk.drain() }).await.0, "NoReply");
    });
}

#[test]
fn the_cause_passes_a_wrapper_that_awaits_and_reaches_the_askers_of_piped_futures() {
    struct Rollback(ActorSystem);

    impl WrapHandler for Rollback {
        async fn wrap(&mut self, _: Invocation<'_>, handler: HandlerFuture<'_>) -> Result<(), Failure> {
            (handler.await, self.0.sleep(MS).await).0
        }
    }

    on_fake_clocks(async |env| {
        let wrapped = env.system.spawn(Props::new(Clerk::default).wrap(Rollback(env.system.clone()))).unwrap();
        assert_eq!(outcome(&wrapped, Act::Boxed).await, "boxed");
        assert_eq!(outcome(&wrapped, Act::PipeAndPanic).await, "panicked: boom");
        let stops = env.system.spawn(Props::once(Clerk::default())).unwrap();
        assert_eq!(outcome(&stops, Act::PipeAndFail).await, "boxed");
    });
}

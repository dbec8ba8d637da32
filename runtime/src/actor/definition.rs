//! The trait that makes a struct an actor, and the context that its methods get. Each names the other.

use alloc::boxed::Box;

use super::resources::Resources;
use crate::{
    cell::Consumer,
    failure::Failure,
    info::short_type_name,
    mailbox::RequiresMessageQueue,
    stop::{StopReason, Terminated},
    sync::Arc,
    system_state::{LiveSlot, SupervisionGroup, SystemState},
};

/// State that is reached only through messages, one at a time. Write its methods as `async fn`.
///
/// While a method awaits, the actor takes no other message, and holds no worker.
///
/// ```
/// use actorscope_runtime::{Actor, Context, Failure, ReplyTo};
///
/// struct Greeter;
///
/// impl Actor for Greeter {
///     type Message = (&'static str, ReplyTo<String>);
///
///     async fn handle(&mut self, (name, reply): Self::Message, _: &mut Context<Self>) -> Result<(), Failure> {
///         reply.send(format!("Hello, {name}"));
///         Ok(())
///     }
/// }
///
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// let greeter = system.spawn(|| Greeter).unwrap();
/// let greeting = greeter.ask(|reply| ("Ada", reply), Duration::from_secs(5)).await;
/// assert_eq!(greeting.unwrap(), "Hello, Ada");
/// # });
/// ```
pub trait Actor: Send + Sized + 'static {
    /// What it receives, usually an enum.
    type Message: Send + 'static;

    /// The kind of mailbox that the actor needs. A spawn with any other kind fails.
    const REQUIRES: RequiresMessageQueue = RequiresMessageQueue::ANY;

    /// Handles one message.
    ///
    /// An error or a panic is a failure. By default the actor is then made anew, and goes on with the next message.
    fn handle(
        &mut self,
        message: Self::Message,
        cx: &mut Context<Self>,
    ) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Runs before the first message, and again on each new instance after a restart.
    ///
    /// A failure here stops the actor, unless its supervisor has a back-off or a limit on restarts, or escalates.
    fn started(&mut self, cx: &mut Context<Self>) -> impl Future<Output = Result<(), Failure>> + Send {
        let _ = cx;
        async { Ok(()) }
    }

    /// Runs on the old instance before a restart drops it. After that its children are stopped; its timers, streams,
    /// futures and watches cancelled; and its stash put back in the mailbox.
    fn restarting(&mut self, failure: &Failure, cx: &mut Context<Self>) -> impl Future<Output = ()> + Send {
        let _ = (failure, cx);
        async {}
    }

    /// Runs last, after the actor's children have stopped. It does not run if the actor is killed, or is stopped
    /// between two instances during a restart.
    fn stopped(&mut self, reason: &StopReason, cx: &mut Context<Self>) -> impl Future<Output = ()> + Send {
        let _ = (reason, cx);
        async {}
    }

    /// Runs when a [watched](Context::watch) actor has stopped. It runs after the messages that were waiting by then,
    /// so everything that the watched actor sent is handled first.
    fn terminated(
        &mut self,
        watched: Terminated,
        cx: &mut Context<Self>,
    ) -> impl Future<Output = Result<(), Failure>> + Send {
        let _ = (watched, cx);
        async { Ok(()) }
    }

    /// The `actor_type` label. By default, the struct's name.
    fn type_name() -> &'static str {
        short_type_name::<Self>()
    }

    /// The `message_type` label, such as a variant's name. By default, the name of the message's type.
    fn message_name(message: &Self::Message) -> Option<&'static str> {
        let _ = message;
        None
    }

    /// A message's rank in a [priority mailbox](crate::MailboxConfig::priority). Higher goes first; equals keep their order.
    fn priority(message: &Self::Message) -> i32 {
        let _ = message;
        0
    }
}

/// An actor's view of itself and its system, handed to each of its methods.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// # runtime.block_on(async {
/// struct Countdown;
///
/// impl Actor for Countdown {
///     type Message = u32;
///
///     async fn handle(&mut self, left: u32, cx: &mut Context<Self>) -> Result<(), Failure> {
///         match left {
///             0 => cx.stop(),
///             _ => cx.myself().try_tell(left - 1)?,
///         }
///         Ok(())
///     }
/// }
///
/// let countdown = system.spawn(|| Countdown).unwrap();
/// countdown.tell(3).await.unwrap();
/// assert!(matches!(countdown.stopped().await, StopReason::Normal));
/// # });
/// ```
pub struct Context<A: Actor> {
    pub(crate) consumer: Consumer<A::Message>,
    pub(crate) system: Arc<SystemState>,
    /// The supervision group that this actor is a member of, unless that is the system's own.
    pub(crate) supervisor: Option<Arc<SupervisionGroup>>,
    /// The group's generation when the present instance started.
    pub(super) generation: u32,
    pub(super) slot: LiveSlot,
    pub(super) resources: Option<Box<Resources>>,
}

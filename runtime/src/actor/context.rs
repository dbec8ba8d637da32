//! What an actor can do from inside with itself, its children, its watches and its stash.

use alloc::vec::Vec;
use core::fmt;

use super::{
    definition::{Actor, Context},
    resources::Resources,
};
use crate::{
    cell::ActorCell,
    error::StashError,
    info::{ActorId, ActorInfo},
    mailbox::Signal,
    reference::ActorRef,
    stop::{StopReason, Terminated},
    supervision::Supervisor,
    sync::Arc,
    system_state::{SupervisionGroup, SystemState},
};

impl<A: Actor> Context<A> {
    /// A reference to this actor. It must not `ask` itself, nor `tell` itself if its mailbox may be full.
    pub fn myself(&self) -> ActorRef<A::Message> {
        ActorRef(self.consumer.mailbox.clone())
    }

    /// This actor's id, type and name.
    pub fn info(&self) -> &ActorInfo {
        &self.cell().info
    }

    /// Stops this actor once the present method returns. If it is being drained, its children are drained too.
    pub fn stop(&self) {
        let is_draining = self.cell().flags().is_closed();
        self.cell().signal(if is_draining { Signal::EndDrain } else { Signal::Stop(StopReason::Normal) });
    }

    /// Sets the strategy for this actor's children, including those that it already has.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Shop;
    ///
    /// impl Actor for Shop {
    ///     type Message = ReplyTo<ActorRef<Command>>;
    ///
    ///     async fn handle(&mut self, reply: Self::Message, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.supervise(Supervisor::one_for_one().decide(|_| Directive::Stop));
    ///         reply.send(cx.spawn(|| Counter(0))?);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let shop = system.spawn(|| Shop).unwrap();
    /// let child = shop.ask(|reply| reply, Duration::from_secs(5)).await.unwrap();
    /// child.tell(Command::Fail).await.unwrap();
    /// assert!(matches!(child.stopped().await, StopReason::Failed(_)));
    /// # });
    /// ```
    pub fn supervise(&mut self, supervisor: Supervisor) {
        self.child_group_or_create().supervise(supervisor);
    }

    /// This actor's live children, oldest first.
    pub fn children(&self) -> Vec<ActorInfo> {
        self.child_group().iter().flat_map(|group| group.members()).map(|child| child.cell().info.clone()).collect()
    }

    /// Watches another actor: [`Actor::terminated`] runs once when it has stopped, even if it has stopped already.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// /// Stops when the actor that it is sent has stopped.
    /// struct Follower;
    ///
    /// impl Actor for Follower {
    ///     type Message = ActorRef<Command>;
    ///
    ///     async fn handle(&mut self, other: Self::Message, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.watch(&other);
    ///         Ok(())
    ///     }
    ///
    ///     async fn terminated(&mut self, _: Terminated, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.stop();
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let (follower, counter) = (system.spawn(|| Follower).unwrap(), system.spawn(|| Counter(0)).unwrap());
    /// follower.tell(counter.clone()).await.unwrap();
    /// counter.stop();
    /// assert!(matches!(follower.stopped().await, StopReason::Normal));
    /// # });
    /// ```
    pub fn watch<M>(&mut self, actor: &ActorRef<M>) {
        let (own, other) = (self.cell().clone(), actor.cell());
        if self.resources().watched.insert(other.info.id(), other.clone()).is_none()
            && let Some(reason) = other.watch(&own)
        {
            own.signal(Signal::Terminated(Terminated { actor: other.info.clone(), reason }));
        }
    }

    /// Ends a watch. `terminated` does not run for that actor afterwards, even if it has stopped already.
    pub fn unwatch<M>(&mut self, actor: &ActorRef<M>) {
        self.forget_watch(actor.info().id());
        actor.cell().unwatch(self.info().id());
    }

    /// Sets a message aside until it is unstashed. A restart unstashes everything; a stop sends it to dead letters.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// /// Holds orders back until it is told "open".
    /// struct Shop {
    ///     is_open: bool,
    ///     done: ActorRef<&'static str>,
    /// }
    ///
    /// impl Actor for Shop {
    ///     type Message = &'static str;
    ///
    ///     async fn handle(&mut self, message: &'static str, cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         match message {
    ///             "open" => {
    ///                 self.is_open = true;
    ///                 cx.unstash_all();
    ///             }
    ///             order if self.is_open => self.done.tell(order).await?,
    ///             order => cx.stash(order)?,
    ///         }
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let (done, mut inbox) = system.inbox();
    /// let shop = system.spawn(Props::once(Shop { is_open: false, done })).unwrap();
    /// for message in ["socks", "open", "hat"] {
    ///     shop.tell(message).await.unwrap();
    /// }
    /// assert_eq!([inbox.recv().await, inbox.recv().await], [Some("socks"), Some("hat")]);
    /// # });
    /// ```
    ///
    /// # Errors
    /// Hands the message back if the stash is full, or the mailbox goes by priority.
    pub fn stash(&mut self, message: A::Message) -> Result<(), StashError<A::Message>> {
        self.consumer.stash(message)
    }

    /// Puts the oldest stashed message at the front of the mailbox. Returns whether there was one.
    pub fn unstash(&mut self) -> bool {
        self.consumer.unstash(1) == 1
    }

    /// Puts every stashed message at the front of the mailbox, oldest first, even if it is full. Returns how many.
    pub fn unstash_all(&mut self) -> usize {
        self.consumer.unstash(usize::MAX)
    }

    /// How many messages are stashed.
    pub fn stashed(&self) -> usize {
        self.consumer.stashed()
    }

    #[inline]
    pub(crate) fn cell(&self) -> &ActorCell {
        &self.consumer.owner
    }

    pub(super) fn supervisor(&self) -> &SupervisionGroup {
        self.supervisor.as_ref().unwrap_or(&self.system.root)
    }

    /// The supervision group of this actor's children, if it has ever had any.
    pub(super) fn child_group(&self) -> Option<&Arc<SupervisionGroup>> {
        self.resources.as_ref()?.children.as_ref()
    }

    pub(crate) fn child_group_or_create(&mut self) -> &Arc<SupervisionGroup> {
        let children = &mut self.resources.get_or_insert_default().children;
        children.get_or_insert_with(|| SupervisionGroup::new(Some(self.consumer.owner.clone()), Supervisor::default()))
    }

    /// Takes what the sender attached to the present message.
    #[cfg(feature = "std")]
    pub(crate) fn take_attachment(&mut self) -> Option<crate::mailbox::Attachment> {
        self.resources.as_mut()?.attachment.take()
    }

    /// Drops the attachment, unless a signal comes first, which may mean that the actor takes no further message.
    #[cfg(feature = "std")]
    pub(super) fn release_attachment(&mut self) {
        if !self.consumer.has_signals() {
            drop(self.take_attachment());
        }
    }

    /// Returns whether the actor was being watched.
    pub(super) fn forget_watch(&mut self, id: ActorId) -> bool {
        self.resources.as_mut().is_some_and(|resources| resources.watched.remove(&id).is_some())
    }

    pub(super) fn cancel_resources(&mut self) {
        self.resources.iter_mut().for_each(|resources| resources.cancel(&self.consumer.owner));
    }

    pub(super) fn resources(&mut self) -> &mut Resources {
        self.resources.get_or_insert_default()
    }
}

/// This cleans up after the actor. It runs however the actor ends, including when it is killed.
impl<A: Actor> Drop for Context<A> {
    fn drop(&mut self) {
        self.consumer.end();
        // Children are left only if the actor was killed, or spawned them while it was stopping.
        self.child_group().into_iter().for_each(|children| kill_all(children, &self.system));
        self.cancel_resources();
        self.system.names.release(self.info());
        let reason = self.cell().announce_stop();
        self.supervisor().leave(self.info().id(), &reason);
        self.system.actors.remove(self.slot);
    }
}

fn kill_all(children: &SupervisionGroup, system: &SystemState) {
    for child in children.members() {
        system.names.release_with_descendants(&child.cell().info);
        child.cell().kill();
    }
}

impl<A: Actor> fmt::Debug for Context<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Context({})", self.info())
    }
}

//! What an actor is doing, as a dump shows it.

/// What an actor is doing.
///
/// [`ActorSystem::dump`](crate::ActorSystem::dump) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ActorState {
    /// It is being made, or is in `started`.
    Starting,
    /// It has no message.
    Idle,
    /// It waits for a worker.
    Scheduled,
    /// A worker is running it.
    Running,
    /// Its handler awaits something.
    Awaiting,
    /// It takes no user messages.
    #[non_exhaustive]
    Suspended {
        /// Why the mailbox is suspended.
        reason: SuspendReason,
        /// What will end the suspension.
        resume_on: ResumeCondition,
    },
    /// It is in `restarting`, or waits for its children to stop.
    Restarting,
    /// It waits for its children to stop, or is in `stopped`.
    Stopping,
}

/// Why a mailbox is suspended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SuspendReason {
    /// [`ActorRef::suspend`](crate::ActorRef::suspend) was called.
    Requested,
    /// It failed, and its restart is delayed.
    Backoff,
    /// It failed, and that was passed to its parent.
    Escalated,
}

/// What ends a suspension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResumeCondition {
    /// [`ActorRef::resume`](crate::ActorRef::resume).
    Resume,
    /// The end of the delay.
    Timer,
    /// The decision of its parent's supervisor.
    Supervisor,
}

//! A snapshot of a dispatcher's workers and mailboxes, for debugging.

use alloc::{string::String, vec::Vec};
use core::fmt;

use crate::ActorInfo;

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

/// One dispatcher, from [`ActorSystem::dump`](crate::ActorSystem::dump). Its parts are read one after another while it runs.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// system.spawn(Props::new(|| Counter(0)).name("sales")).unwrap();
/// runtime.run_until_idle();
/// assert!(system.dump()[0].to_string().contains("Counter/sales: Idle, 0 waiting"));
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DispatcherDump {
    /// The dispatcher's id.
    pub id: String,
    /// The actor that each worker is running, if any. Spare workers, which replace blocked ones, come last.
    pub workers: Vec<Option<ActorInfo>>,
    /// The length of the ready queue. Its mailboxes are those that are [`Scheduled`](ActorState::Scheduled).
    pub ready: usize,
    /// Every mailbox, oldest first.
    pub mailboxes: Vec<MailboxDump>,
}

/// One mailbox of a [`DispatcherDump`].
///
/// [`ActorSystem::dump`](crate::ActorSystem::dump) has an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MailboxDump {
    /// The actor that owns the mailbox.
    pub actor: ActorInfo,
    /// What the actor is doing.
    pub state: ActorState,
    /// The user messages waiting.
    pub length: usize,
    /// The senders waiting for room.
    pub blocked_senders: usize,
}

impl fmt::Display for DispatcherDump {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let busy = self.workers.iter().flatten().count();
        writeln!(f, "dispatcher {}: {busy} of {} workers busy, {} ready", self.id, self.workers.len(), self.ready)?;
        for (number, actor) in
            self.workers.iter().enumerate().filter_map(|(number, actor)| Some((number, actor.as_ref()?)))
        {
            writeln!(f, "  worker {number}: {actor}")?;
        }
        for MailboxDump { actor, state, length, blocked_senders } in &self.mailboxes {
            writeln!(f, "  {actor}: {state:?}, {length} waiting, {blocked_senders} senders blocked")?;
        }
        Ok(())
    }
}

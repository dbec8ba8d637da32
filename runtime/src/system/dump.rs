//! A snapshot of a dispatcher's workers and mailboxes, for debugging.

use alloc::{string::String, vec::Vec};
use core::fmt;

use crate::{
    cell::{ActorState, AnyMailbox, ConsumerKind},
    info::ActorInfo,
    sync::Arc,
    system_state::SystemState,
};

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

/// Describes each dispatcher that has had an actor.
pub(super) fn dump(system: &SystemState) -> Vec<DispatcherDump> {
    let mut actors = system.actors.all();
    actors.sort_unstable_by_key(|actor| actor.cell().info.id());
    let describe = |actor: &AnyMailbox| {
        let (cell, (length, blocked_senders)) = (actor.cell(), actor.lengths());
        MailboxDump { actor: cell.info.clone(), state: cell.actor_state(), length, blocked_senders }
    };
    let running = |id| {
        let place = actors.binary_search_by_key(&id, |actor| actor.cell().info.id().0).ok()?;
        Some(actors[place].cell().info.clone())
    };
    let dispatchers = system.config.descriptors().zip(&system.dispatchers).filter(|(_, it)| it.is_started());
    let dumps = dispatchers.map(|((id, _), dispatcher)| {
        let is_on_it = |actor: &&AnyMailbox| match &actor.cell().consumer_kind {
            ConsumerKind::Worker { dispatcher: own, .. } => Arc::ptr_eq(own, dispatcher),
            ConsumerKind::Task(_) => false,
        };
        DispatcherDump {
            id: id.into(),
            workers: dispatcher.running().map(running).collect(),
            ready: dispatcher.queued(),
            mailboxes: actors.iter().filter(is_on_it).map(describe).collect(),
        }
    });
    dumps.collect()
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

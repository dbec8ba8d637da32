//! Makes an actor from its props, and hands it to its dispatcher.

use alloc::{boxed::Box, format, string::String};
use core::panic::Location;

use super::{
    definition::{Actor, Context},
    life::ActorLoop,
    lifecycle::Lifecycle,
    props::{Factory, Layers, Props},
};
use crate::{
    cell::{ActorCell, ActorWatch, AnyMailbox, Consumer, ConsumerKind, Invoker, Mailbox, TurnBudget},
    error::SpawnError,
    info::{ActorId, ActorInfo},
    mailbox::{Control, MessageAccessors},
    reference::ActorRef,
    sync::Arc,
    system_state::{SupervisionGroup, SystemState},
    telemetry::Telemetry,
};

impl<A: Actor> Context<A> {
    /// Spawns a child, which is stopped before this actor stops or restarts.
    ///
    /// ```
    /// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
    /// # let (runtime, system) = test_system();
    /// # runtime.block_on(async {
    /// struct Shop;
    ///
    /// impl Actor for Shop {
    ///     type Message = ();
    ///
    ///     async fn handle(&mut self, (): (), cx: &mut Context<Self>) -> Result<(), Failure> {
    ///         cx.spawn(Props::new(|| Counter(0)).name("sales"))?;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let shop = system.spawn(Props::new(|| Shop).name("shop")).unwrap();
    /// shop.tell(()).await.unwrap();
    /// system.sleep(Duration::from_secs(1)).await;
    /// let sales = system.lookup::<Command>("shop/sales").unwrap();
    ///
    /// shop.stop();
    /// shop.stopped().await;
    /// assert!(sales.is_closed());
    /// # });
    /// ```
    ///
    /// # Errors
    /// As for [`ActorSystem::spawn`](crate::ActorSystem::spawn).
    #[cfg_attr(feature = "tasks", track_caller)]
    pub fn spawn<C: Actor>(&mut self, props: impl Into<Props<C>>) -> Result<ActorRef<C::Message>, SpawnError> {
        let group = self.child_group_or_create().clone();
        spawn(&self.system, Some(group), props.into())
    }
}

/// With no `group`, the actor is a top-level one under the system's own guardian.
#[cfg_attr(feature = "tasks", track_caller)]
#[inline]
pub(crate) fn spawn<A: Actor>(
    system: &Arc<SystemState>,
    group: Option<Arc<SupervisionGroup>>,
    props: Props<A>,
) -> Result<ActorRef<A::Message>, SpawnError> {
    Ok(prepare(system, group, props, Role::Actor)?.launch_from(Location::caller()))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Actor,
    #[cfg(feature = "std")]
    Pool,
}

/// An actor that has its name and its mailbox, and does not run yet. Dropping it undoes that.
pub(crate) struct Prepared<A: Actor> {
    factory: Factory<A>,
    layers: Option<Box<Layers<A::Message>>>,
    dispatcher: usize,
    pub(crate) cx: Context<A>,
}

#[inline]
pub(crate) fn prepare<A: Actor>(
    system: &Arc<SystemState>,
    supervisor: Option<Arc<SupervisionGroup>>,
    props: Props<A>,
    role: Role,
) -> Result<Prepared<A>, SpawnError> {
    let Props { factory, name, mailbox, dispatcher, layers } = props;
    let group = supervisor.as_ref().unwrap_or(&system.root);
    let parent = group.parent.as_ref().map(|parent| &parent.info);
    let info = ActorInfo::new(ActorId::new(), A::type_name(), name.map(|name| full_name(parent, name)).transpose()?);
    #[cfg(feature = "std")]
    let defaults = system.defaults.filter(|_| mailbox.is_none() && dispatcher.is_none());
    #[cfg(not(feature = "std"))]
    let defaults = None;
    let resolve = || system.config.resolve(&info, mailbox, dispatcher.as_deref(), role != Role::Actor);
    let (config, number) = defaults.map_or_else(resolve, Ok).map_err(SpawnError::Invalid)?;
    if !A::REQUIRES.is_met_by(config.produces()) {
        let (needed, given) = (A::REQUIRES, config.produces());
        let problem = format!(
            "{} requires a mailbox that is {needed:?}, but this one is {given:?}; give it another",
            A::type_name()
        );
        return Err(SpawnError::Invalid(problem));
    }
    let is_admitted = || system.admits(parent.is_some());
    if !is_admitted() {
        return Err(SpawnError::ShuttingDown);
    }
    system.names.reserve(&info)?;

    let consumer_kind = ConsumerKind::Worker {
        dispatcher: SystemState::started_dispatcher(system, number).clone(),
        is_top_level: parent.is_none(),
        #[cfg(feature = "std")]
        is_pool: role == Role::Pool,
    };
    let (id, services) = (info.id(), system.services.clone());
    let telemetry = Telemetry::open(&services.hub, &info, config.intent, config.limit(), true);
    let cell = ActorCell::new(Control::new(info, services, telemetry), consumer_kind);
    let mailbox =
        Arc::new(Mailbox::new(cell, &config, MessageAccessors { name: A::message_name, priority: A::priority }));
    let Some(slot) = system.actors.add(AnyMailbox::new(mailbox.clone()), is_admitted) else {
        system.names.release(&mailbox.owner.info);
        mailbox.owner.telemetry.closed();
        return Err(SpawnError::ShuttingDown);
    };

    // No later step needs its own cleanup, because dropping the context does that.
    group.join(id, || AnyMailbox::new(mailbox.clone()));
    let (generation, system, consumer) = (group.generation().0, system.clone(), Consumer::new(mailbox));
    let cx = Context { consumer, system, supervisor, generation, slot, resources: None };
    Ok(Prepared { factory, layers, dispatcher: number, cx })
}

impl<A: Actor> Prepared<A> {
    /// `site` is where an alert says that the actor was spawned.
    #[inline]
    pub(crate) fn launch_from(self, site: &'static Location<'static>) -> ActorRef<A::Message> {
        let Self { factory, layers, dispatcher, cx } = self;
        let (reference, descriptor) = (cx.myself(), cx.system.dispatchers[dispatcher].descriptor);
        cx.system.names.publish(&reference);
        let life = Lifecycle { actor: None, factory, cx };
        let actor_loop = ActorLoop { layers, run: None, turn: TurnBudget::new(&descriptor), life };
        let cell = reference.cell();
        cell.launch(Invoker::new(
            Box::pin(actor_loop.run_to_end()),
            ActorWatch::new(cell, site, descriptor.is_blocking),
        ));
        reference
    }
}

/// A child's name is its parent's, a slash and its own, so that two parents' children never clash.
fn full_name(parent: Option<&ActorInfo>, name: String) -> Result<String, SpawnError> {
    if name.is_empty() || name.contains('/') {
        return Err(SpawnError::Invalid(format!(
            "{name:?} cannot be an actor's name; use one that is not empty and has no slash"
        )));
    }
    Ok(match parent {
        None => name,
        Some(parent) => parent.name().map_or_else(|| format!("{parent}/{name}"), |parent| format!("{parent}/{name}")),
    })
}

//! Spawns a pool, at the top level or as a child.

use std::{boxed::Box, format, panic::Location, string::ToString, sync::OnceLock};

use super::{
    handle::Pool,
    props::PoolProps,
    router::{Router, Routing},
    workers::Workers,
};
use crate::{
    actor::{Actor, Context, Props, Role, prepare},
    config::RoutingKind,
    error::SpawnError,
    sync::Arc,
    system::{ActorSystem, Guardian},
    system_state::{SupervisionGroup, SystemState},
};

impl ActorSystem {
    /// Spawns a top-level [`Pool`] with its workers.
    ///
    /// # Errors
    /// As for [`spawn`](Self::spawn), for the pool or a worker; and if its size or its deployment's router cannot be used.
    #[cfg_attr(feature = "tasks", track_caller)]
    pub fn spawn_pool<A: Actor>(&self, props: PoolProps<A>) -> Result<Pool<A::Message>, SpawnError> {
        spawn_pool(&self.0, None, props)
    }
}

impl Guardian {
    /// Spawns a [`Pool`] under this guardian, which decides on the failures that the pool's own supervisor escalates.
    ///
    /// # Errors
    /// As for [`ActorSystem::spawn_pool`].
    #[cfg_attr(feature = "tasks", track_caller)]
    pub fn spawn_pool<A: Actor>(&self, props: PoolProps<A>) -> Result<Pool<A::Message>, SpawnError> {
        spawn_pool(&self.system.0, Some(self.group.clone()), props)
    }
}

impl<P: Actor> Context<P> {
    /// Spawns a [`Pool`] as a child of this actor.
    ///
    /// # Errors
    /// As for [`ActorSystem::spawn_pool`].
    #[cfg_attr(feature = "tasks", track_caller)]
    pub fn spawn_pool<A: Actor>(&mut self, props: PoolProps<A>) -> Result<Pool<A::Message>, SpawnError> {
        let group = self.child_group_or_create().clone();
        spawn_pool(&self.system, Some(group), props)
    }
}

#[cfg_attr(feature = "tasks", track_caller)]
fn spawn_pool<A: Actor>(
    system: &Arc<SystemState>,
    group: Option<Arc<SupervisionGroup>>,
    props: PoolProps<A>,
) -> Result<Pool<A::Message>, SpawnError> {
    let PoolProps { size, worker, routing, hash, copy, supervisor, name, mailbox } = props;
    let (site, is_named, owned) = (Location::caller(), name.is_some(), system.clone());
    let spawn_worker = Box::new(move |group: &Arc<SupervisionGroup>, number: u64| {
        let mut props = worker();
        props.name = is_named.then(|| number.to_string());
        Ok(prepare(&owned, Some(group.clone()), props, Role::Actor)?.launch_from(site))
    });

    // The routing may depend on the pool's full name, which it has only once it is prepared.
    let (workers, chosen) = (Arc::new(Workers::new(spawn_worker)), Arc::new(OnceLock::new()));
    let shared = (workers.clone(), chosen.clone());
    let mut router = Props::new(move || Router::<A> {
        workers: shared.0.clone(),
        routing: Arc::clone(shared.1.wait()),
        cell: None,
        routed: 0,
        broadcast_to: 0,
    });
    (router.name, router.mailbox) = (name, mailbox);
    let mut router = prepare(system, group, router, Role::Pool)?;

    let (deployed_routing, deployed_size) = system.config.resolve_pool(router.cx.info());
    let lacks = |method| {
        let pool = router.cx.info();
        SpawnError::Invalid(format!(
            "the deployment of {pool} sets a router that needs PoolProps::{method}; call that, or set another"
        ))
    };
    _ = chosen.set(Arc::new(match deployed_routing.unwrap_or(routing) {
        RoutingKind::RoundRobin => Routing::RoundRobin,
        RoutingKind::SmallestMailbox => Routing::SmallestMailbox,
        RoutingKind::ByKey => Routing::ByKey(hash.ok_or_else(|| lacks("by_key"))?),
        RoutingKind::Broadcast => Routing::Broadcast(copy.ok_or_else(|| lacks("broadcast"))?),
        RoutingKind::SharedQueue => Routing::SharedQueue,
    }));
    router.cx.supervise(supervisor);
    workers.resize(deployed_size.unwrap_or(size))?;
    workers.start(router.cx.child_group_or_create())?;
    Ok(Pool { router: router.launch_from(site), workers })
}

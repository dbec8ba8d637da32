//! The mailboxes and dispatchers that a system knows by id, and which actors get which.

use alloc::{collections::BTreeMap, format, string::String, vec::Vec};

#[cfg(feature = "std")]
use super::deployment::{Deployments, RoutingKind};
use crate::{dispatch::DispatcherDescriptor, info::ActorInfo, mailbox::MailboxConfig};

pub(super) const DEFAULT: &str = "default";

#[derive(Clone, Debug)]
pub(crate) enum MailboxChoice {
    Id(String),
    Config(MailboxConfig),
}

/// Kinds of mailbox by id. `default` is always there, and starts out unbounded.
///
/// ```
/// use actorscope_runtime::{MailboxConfig, SystemConfig};
///
/// let mut config = SystemConfig::new();
/// config.mailboxes().register("orders", MailboxConfig::bounded(100));
/// assert_eq!(config.mailboxes().get("orders"), Some(MailboxConfig::bounded(100)));
/// assert_eq!(config.mailboxes().get("default"), Some(MailboxConfig::unbounded()));
/// ```
#[derive(Clone, Debug)]
pub struct Mailboxes(pub(super) BTreeMap<String, MailboxConfig>);

impl Mailboxes {
    /// Adds a kind of mailbox, or replaces the one with this id.
    pub fn register(&mut self, id: &str, mailbox: MailboxConfig) {
        self.0.insert(id.into(), mailbox);
    }

    /// The kind of mailbox with this id.
    pub fn get(&self, id: &str) -> Option<MailboxConfig> {
        self.0.get(id).copied()
    }
}

/// Dispatchers by id. `default` and `blocking` are always there.
///
/// ```
/// use actorscope_runtime::{DispatcherDescriptor, SystemConfig};
///
/// let mut config = SystemConfig::new();
/// let database = DispatcherDescriptor::blocking().workers(4);
/// config.dispatchers().register("database", database);
/// assert_eq!(config.dispatchers().get("database"), Some(database));
/// ```
#[derive(Clone, Debug)]
pub struct Dispatchers(pub(super) BTreeMap<String, DispatcherDescriptor>);

impl Dispatchers {
    /// Adds a dispatcher, or replaces the one with this id.
    pub fn register(&mut self, id: &str, descriptor: DispatcherDescriptor) {
        self.0.insert(id.into(), descriptor);
    }

    /// The dispatcher with this id.
    pub fn get(&self, id: &str) -> Option<DispatcherDescriptor> {
        self.0.get(id).copied()
    }
}

/// A system's [`Mailboxes`] and [`Dispatchers`], built in code or read from YAML.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// let mut config = SystemConfig::new();
/// config.mailboxes().register("default", MailboxConfig::bounded(1));
///
/// let runtime = TestRuntime::new();
/// let system = ActorSystem::builder().config(config).build_on(runtime.handle());
/// let counter = system.spawn(|| Counter(0)).unwrap();
/// assert!(counter.try_tell(Command::Add(1)).is_ok());
/// assert!(counter.try_tell(Command::Add(1)).is_err());
/// ```
#[derive(Clone, Debug)]
pub struct SystemConfig {
    mailboxes: Mailboxes,
    dispatchers: Dispatchers,
    #[cfg(feature = "std")]
    pub(super) deployments: Deployments,
}

impl SystemConfig {
    /// A configuration with only the built-in mailbox and dispatchers.
    pub fn new() -> Self {
        let dispatchers = [(DEFAULT, DispatcherDescriptor::new()), ("blocking", DispatcherDescriptor::blocking())];
        Self {
            mailboxes: Mailboxes([(DEFAULT.into(), MailboxConfig::unbounded())].into()),
            dispatchers: Dispatchers(dispatchers.map(|(id, descriptor)| (id.into(), descriptor)).into()),
            #[cfg(feature = "std")]
            deployments: Deployments::default(),
        }
    }

    /// The kinds of mailbox, to read or change.
    pub fn mailboxes(&mut self) -> &mut Mailboxes {
        &mut self.mailboxes
    }

    /// The dispatchers, to read or change.
    pub fn dispatchers(&mut self) -> &mut Dispatchers {
        &mut self.dispatchers
    }

    pub(crate) fn descriptors(&self) -> impl Iterator<Item = (&str, DispatcherDescriptor)> {
        self.dispatchers.0.iter().map(|(id, descriptor)| (id.as_str(), *descriptor))
    }

    /// Chooses an actor's mailbox and its dispatcher, which is given as an index into the
    /// [`descriptors`](Self::descriptors).
    ///
    /// As in Pekko, a deployment beats the props, so that whoever runs the app can tune it without a new build.
    pub(crate) fn resolve(
        &self,
        actor: &ActorInfo,
        mailbox: Option<MailboxChoice>,
        dispatcher: Option<&str>,
        _is_pool: bool,
    ) -> Result<(MailboxConfig, usize), String> {
        #[cfg_attr(not(feature = "std"), expect(unused_mut))]
        let (mut deployed_mailbox, mut deployed_dispatcher) = (None, None);
        #[cfg(feature = "std")]
        for deployment in self.deployments.of(actor) {
            if !_is_pool && (deployment.router.is_some() || deployment.size.is_some()) {
                return Err(format!(
                    "the deployment of {actor} sets a router or nr-of-instances, but that is no pool; use a pool's name \
                     as the key, or spawn it with spawn_pool"
                ));
            }
            deployed_mailbox = deployed_mailbox.or(deployment.mailbox.as_deref());
            deployed_dispatcher = deployed_dispatcher.or(deployment.dispatcher.as_deref());
        }
        let stated = if let Some(MailboxChoice::Config(own)) = &mailbox { Some(own.intent) } else { None };
        let mailbox = match (deployed_mailbox, &mailbox) {
            (None, Some(MailboxChoice::Config(mailbox))) => mailbox,
            (None, Some(MailboxChoice::Id(id))) => find("mailbox", &self.mailboxes.0, id)?.1,
            (id, _) => find("mailbox", &self.mailboxes.0, id.unwrap_or(DEFAULT))?.1,
        };
        mailbox.check().map_err(|problem| format!("the mailbox of {}: {problem}", actor.actor_type()))?;

        let id = deployed_dispatcher.or(dispatcher).unwrap_or(DEFAULT);
        let (number, descriptor) = find("dispatcher", &self.dispatchers.0, id)?;
        descriptor.check().map_err(|problem| format!("the dispatcher {id:?}: {problem}"))?;
        Ok((mailbox.intent(stated.unwrap_or(mailbox.intent)), number))
    }

    /// What [`resolve`](Self::resolve) gives every actor that chooses nothing, if that is the same for all of them.
    #[cfg(feature = "std")]
    pub(crate) fn resolve_default(&self) -> Option<(MailboxConfig, usize)> {
        let resolve = || self.resolve(&ActorInfo::new(crate::info::ActorId(0), "", None), None, None, false).ok();
        self.deployments.0.is_empty().then(resolve).flatten()
    }

    /// A pool's routing and size, as far as a deployment sets them.
    #[cfg(feature = "std")]
    pub(crate) fn resolve_pool(&self, pool: &ActorInfo) -> (Option<RoutingKind>, Option<usize>) {
        (self.deployments.of(pool).find_map(|it| it.router), self.deployments.of(pool).find_map(|it| it.size))
    }
}

impl Default for SystemConfig {
    fn default() -> Self {
        Self::new()
    }
}

pub(super) fn find<'a, T>(what: &str, known: &'a BTreeMap<String, T>, id: &str) -> Result<(usize, &'a T), String> {
    known.iter().enumerate().find(|(_, (known, _))| *known == id).map(|(place, (_, found))| (place, found)).ok_or_else(
        || {
            let ids: Vec<_> = known.keys().map(String::as_str).collect();
            format!("there is no {what} {id:?}; register it, or use one of: {}", ids.join(", "))
        },
    )
}

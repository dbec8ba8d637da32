//! How an actor is named.

use alloc::string::String;
use core::fmt;

use portable_atomic::{AtomicU64, Ordering::Relaxed};

use crate::sync::Arc;

/// Identifies one actor among all that the process has had or will have. It stays the same across restarts.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let [first, second] = [(); 2].map(|()| system.spawn(|| Counter(0)).unwrap());
/// assert_ne!(first.info().id(), second.info().id());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActorId(pub(crate) u64);

impl ActorId {
    pub(crate) fn new() -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        Self(LAST.fetch_add(1, Relaxed) + 1)
    }
}

impl fmt::Display for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An actor's id, type and name. It displays as `Payments/p-3`, or as `Payments#17` if the actor has no name.
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/counter.rs")); } use setup::*;
/// # let (runtime, system) = test_system();
/// let counter = system.spawn(Props::new(|| Counter(0)).name("sales")).unwrap();
/// assert_eq!(counter.info().actor_type(), "Counter");
/// assert_eq!(counter.info().to_string(), "Counter/sales");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActorInfo {
    id: ActorId,
    actor_type: &'static str,
    name: Option<Arc<String>>,
}

impl ActorInfo {
    pub(crate) fn new(id: ActorId, actor_type: &'static str, name: Option<String>) -> Self {
        Self { id, actor_type, name: name.map(Arc::new) }
    }

    /// The actor's id.
    pub fn id(&self) -> ActorId {
        self.id
    }

    /// The [name of the actor's type](crate::Actor::type_name).
    pub fn actor_type(&self) -> &'static str {
        self.actor_type
    }

    /// The actor's full name, if it was given one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_ref().map(|name| name.as_str())
    }
}

impl fmt::Display for ActorInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "{}/{name}", self.actor_type),
            None => write!(f, "{}#{}", self.actor_type, self.id),
        }
    }
}

/// A Rust type's name with no path and no parameters.
pub(crate) fn short_type_name<T: ?Sized>() -> &'static str {
    shorten(core::any::type_name::<T>())
}

fn shorten(name: &str) -> &str {
    // Most types have no parameters, and then only the last few bytes are read.
    let end = name.ends_with('>').then(|| name.bytes().position(|byte| byte == b'<')).flatten().unwrap_or(name.len());
    &name[name[..end].bytes().rposition(|byte| byte == b':').map_or(0, |colon| colon + 1)..end]
}

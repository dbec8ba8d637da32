//! Finds the queue that a message is counted in. That takes a lookup, because actix gives only the actor's type when it
//! packs a message.

use core::{
    any::TypeId,
    cell::{Cell, RefCell},
};
use std::{
    collections::BTreeMap,
    string::String,
    sync::{Arc, Mutex, OnceLock, Weak},
    vec::Vec,
};

use portable_atomic::{AtomicBool, Ordering::Relaxed};

use crate::{
    MailboxProbe, Measures, ObservabilityHub,
    adapters::{lock, message_guard::MessageGuard},
    hub::short_type_name,
};

/// What each actor's own probe measures.
pub(super) fn actor_measures() -> Measures {
    Measures::SUSPENSION | Measures::FAILURES | Measures::RESTARTS
}

/// What the actors of one Rust type share.
#[derive(Debug)]
pub(super) struct TypeState {
    pub(super) name: String,
    hub: ObservabilityHub,
    /// The shared queue's probe. It is opened on first use, since named actors that are sent to through an
    /// `ObservedAddr` do not need it.
    queue: OnceLock<MailboxProbe>,
    /// Whether an actor shows its handlers on the shared queue. One at a time does, so that a type with one actor
    /// appears as one mailbox.
    pub(super) is_queue_claimed: AtomicBool,
    is_closed: AtomicBool,
}

/// Keeps a [`TypeState`] open. Each actor of the type holds a reference to it.
#[derive(Debug)]
pub(super) struct TypeHandle(pub(super) Arc<TypeState>);

/// The live types, keyed by their hub's address and their id. The address cannot be reused while one of the hub's types
/// is alive.
static TYPES: Mutex<BTreeMap<(usize, TypeId), Weak<TypeHandle>>> = Mutex::new(BTreeMap::new());

std::thread_local! {
    /// This thread's cache of `TYPES`, which spares a sender the lock.
    static TYPE_CACHE: RefCell<Vec<(TypeId, Arc<TypeState>)>> = const { RefCell::new(Vec::new()) };
    /// The probe of the `ObservedAddr` that is sending further up this thread's stack. It is cleared when the message
    /// is packed.
    static TARGET: Cell<Option<(TypeId, *const MailboxProbe)>> = const { Cell::new(None) };
}

fn key(hub: &ObservabilityHub, actor: TypeId) -> (usize, TypeId) {
    (hub.0.as_ref().map_or(0, |hub| core::ptr::from_ref(&**hub).addr()), actor)
}

impl TypeHandle {
    pub(super) fn of<A: 'static>() -> Arc<Self> {
        let hub = ObservabilityHub::installed();
        let mut types = lock(&TYPES);
        let key = key(&hub, TypeId::of::<A>());
        types.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (name, is_queue_claimed, is_closed) =
                (short_type_name(core::any::type_name::<A>()), false.into(), false.into());
            let new =
                Arc::new(Self(Arc::new(TypeState { name, hub, queue: OnceLock::new(), is_queue_claimed, is_closed })));
            types.retain(|_, other| other.strong_count() > 0);
            types.insert(key, Arc::downgrade(&new));
            new
        })
    }
}

impl Drop for TypeHandle {
    fn drop(&mut self) {
        self.0.is_closed.store(true, Relaxed);
        self.0.queue.get_or_init(MailboxProbe::disabled).close();
    }
}

impl TypeState {
    #[inline]
    pub(super) fn queue(&self) -> &MailboxProbe {
        // `HANDLERS` is not declared, because other actors of the type may be in a handler while this probe shows none.
        let open = || {
            MailboxProbe::builder((&*self.name, "all")).hub(&self.hub).measures(Measures::USER_QUEUE | actor_measures())
        };
        self.queue.get_or_init(|| open().build())
    }
}

/// Runs a send whose message is to be counted by `probe`. Also returns whether a message was admitted.
#[inline]
pub(super) fn send_counted_by<A: 'static, R>(probe: &MailboxProbe, send: impl FnOnce() -> R) -> (R, bool) {
    struct RestoreTarget(Option<(TypeId, *const MailboxProbe)>);

    impl Drop for RestoreTarget {
        #[inline]
        fn drop(&mut self) {
            TARGET.set(self.0);
        }
    }

    let _restore = RestoreTarget(TARGET.replace(Some((TypeId::of::<A>(), probe))));
    (send(), TARGET.get().is_none())
}

/// Counts a message that actix has admitted to an actor of type `A`.
#[inline]
pub(super) fn guard_message<A: 'static>() -> MessageGuard {
    let id = TypeId::of::<A>();
    if let Some((_, probe)) = TARGET.get().filter(|(wanted, _)| *wanted == id) {
        TARGET.set(None);
        // SAFETY: `send_counted_by` borrows the probe for as long as the pointer is there, in a panic too.
        return MessageGuard::enqueue(unsafe { &*probe });
    }
    let cached = TYPE_CACHE.try_with(|cached| {
        let cached = cached.borrow();
        let (_, type_state) =
            cached.iter().find(|(other, type_state)| *other == id && !type_state.is_closed.load(Relaxed))?;
        Some(MessageGuard::enqueue(type_state.queue()))
    });
    cached.ok().flatten().unwrap_or_else(|| {
        if ObservabilityHub::is_any_installed() { look_up_and_cache(id) } else { MessageGuard::default() }
    })
}

#[cold]
fn look_up_and_cache(id: TypeId) -> MessageGuard {
    let type_handle = lock(&TYPES).get(&key(&ObservabilityHub::installed(), id)).and_then(Weak::upgrade);
    let Some(type_state) = type_handle.as_ref().map(|type_handle| &type_handle.0) else {
        return MessageGuard::default();
    };
    let _ = TYPE_CACHE.try_with(|cached| {
        let mut cached = cached.borrow_mut();
        cached.retain(|(_, type_state)| !type_state.is_closed.load(Relaxed));
        cached.push((id, type_state.clone()));
    });
    MessageGuard::enqueue(type_state.queue())
}

//! Which queue a message is counted in. actix packs it knowing only the actor's type.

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
    adapters::{lock, ticket::Ticket},
    hub::short_type_name,
};

/// What each actor's own probe measures.
pub(super) fn of_actor() -> Measures {
    Measures::SUSPENSION | Measures::FAILURES | Measures::RESTARTS
}

/// What the actors of one Rust type share.
#[derive(Debug)]
pub(super) struct Kind {
    pub(super) name: String,
    hub: ObservabilityHub,
    /// Opened on first use, since named actors that are sent to by name have no need of it.
    queue: OnceLock<MailboxProbe>,
    /// One actor at a time shows its handlers on the shared queue, so that a type with one actor is one mailbox.
    pub(super) has_tenant: AtomicBool,
    is_over: AtomicBool,
}

/// Keeps a [`Kind`] open. Each of its actors has one.
#[derive(Debug)]
pub(super) struct Membership(pub(super) Arc<Kind>);

/// By their hub's address, which cannot be reused while one of its kinds lives.
static KINDS: Mutex<BTreeMap<(usize, TypeId), Weak<Membership>>> = Mutex::new(BTreeMap::new());

std::thread_local! {
    /// Spares a sender the lock.
    static KNOWN: RefCell<Vec<(TypeId, Arc<Kind>)>> = const { RefCell::new(Vec::new()) };
    /// The probe of an address that is sending further up this thread's stack, until a message is packed for it.
    static TARGET: Cell<Option<(TypeId, *const MailboxProbe)>> = const { Cell::new(None) };
}

fn key(hub: &ObservabilityHub, actor: TypeId) -> (usize, TypeId) {
    (hub.0.as_ref().map_or(0, |hub| core::ptr::from_ref(&**hub).addr()), actor)
}

impl Membership {
    pub(super) fn of<A: 'static>() -> Arc<Self> {
        let hub = ObservabilityHub::installed();
        let mut kinds = lock(&KINDS);
        let key = key(&hub, TypeId::of::<A>());
        kinds.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let (name, has_tenant, is_over) =
                (short_type_name(core::any::type_name::<A>()), false.into(), false.into());
            let new = Arc::new(Self(Arc::new(Kind { name, hub, queue: OnceLock::new(), has_tenant, is_over })));
            kinds.retain(|_, other| other.strong_count() > 0);
            kinds.insert(key, Arc::downgrade(&new));
            new
        })
    }
}

impl Drop for Membership {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
        self.0.queue.get_or_init(MailboxProbe::disabled).close();
    }
}

impl Kind {
    #[inline]
    pub(super) fn queue(&self) -> &MailboxProbe {
        // Handlers are not declared: none running here does not mean that no actor of the type is in one.
        let open =
            || MailboxProbe::builder((&*self.name, "all")).hub(&self.hub).measures(Measures::USER_QUEUE | of_actor());
        self.queue.get_or_init(|| open().build())
    }
}

/// Runs a send whose message is to be counted by `probe`. Also returns whether a message was admitted.
#[inline]
pub(super) fn toward<A: 'static, R>(probe: &MailboxProbe, send: impl FnOnce() -> R) -> (R, bool) {
    struct Restore(Option<(TypeId, *const MailboxProbe)>);

    impl Drop for Restore {
        #[inline]
        fn drop(&mut self) {
            TARGET.set(self.0);
        }
    }

    let _restore = Restore(TARGET.replace(Some((TypeId::of::<A>(), probe))));
    (send(), TARGET.get().is_none())
}

/// Counts a message that actix has admitted to an actor of type `A`.
#[inline]
pub(super) fn ticket<A: 'static>() -> Ticket {
    let id = TypeId::of::<A>();
    if let Some((_, probe)) = TARGET.get().filter(|(wanted, _)| *wanted == id) {
        TARGET.set(None);
        // SAFETY: `toward` borrows the probe for as long as the pointer is there, in a panic too.
        return Ticket::enqueue(unsafe { &*probe });
    }
    let known = KNOWN.try_with(|known| {
        let known = known.borrow();
        let (_, kind) = known.iter().find(|(other, kind)| *other == id && !kind.is_over.load(Relaxed))?;
        Some(Ticket::enqueue(kind.queue()))
    });
    known
        .ok()
        .flatten()
        .unwrap_or_else(|| if ObservabilityHub::is_any_installed() { learn(id) } else { Ticket::default() })
}

#[cold]
fn learn(id: TypeId) -> Ticket {
    let member = lock(&KINDS).get(&key(&ObservabilityHub::installed(), id)).and_then(Weak::upgrade);
    let Some(kind) = member.as_ref().map(|member| &member.0) else {
        return Ticket::default();
    };
    let _ = KNOWN.try_with(|known| {
        let mut known = known.borrow_mut();
        known.retain(|(_, kind)| !kind.is_over.load(Relaxed));
        known.push((id, kind.clone()));
    });
    Ticket::enqueue(kind.queue())
}

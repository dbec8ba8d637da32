//! What is known of one kameo actor, and how it is found and when it is let go.
//!
//! kameo has no hook that every end passes through, and a restart keeps the mailbox. So whenever an actor leaves our
//! hooks in a way that may be its end, a task keeps a *vigil* for its mailbox to close. That takes a strong sender,
//! which would keep an idle actor alive, so the vigil is dismissed as soon as the actor is back for its next message.

use alloc::{boxed::Box, collections::VecDeque};
use core::{cell::Cell, ops::Deref, pin::Pin};
use std::sync::{Arc, Mutex, OnceLock};

use kameo::{Actor, actor::ActorRef, mailbox::WeakMailboxSender};
use portable_atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use tokio::{runtime::Handle, task::AbortHandle};

#[cfg(feature = "kameo-0_22-counters")]
use super::ledger::Ledger;
use crate::{
    MailboxName, MailboxProbe, Measures, MessageType, ObservabilityHub,
    adapters::{directory::Directory, lock},
    hub::short_type_name,
};

static WATCHES: Directory<Arc<Watch>> = Directory::new();

std::thread_local! {
    /// Passes the watch from one hook to the next with no lock and no count.
    static LAST: Cell<Option<Arc<Watch>>> = const { Cell::new(None) };
}

type Closed = Pin<Box<dyn Future<Output = ()> + Send>>;

pub(super) struct Watch {
    id: u64,
    probe: OnceLock<MailboxProbe>,
    #[cfg(feature = "kameo-0_22-counters")]
    pub(super) ledger: OnceLock<Option<Arc<Ledger>>>,
    /// The type of the message that `next` has returned and `on_message` has yet to get, plus one.
    taken: AtomicU32,
    /// Those of messages that kameo has set aside until the actor has started.
    early: Mutex<VecDeque<MessageType>>,
    /// Completes when the mailbox closes. `None` if there is no sender left, and so no message.
    closed: Box<dyn Fn() -> Option<Closed> + Send + Sync>,
    vigil: Mutex<Option<(AbortHandle, Arc<AtomicBool>)>>,
    is_away: AtomicBool,
    /// Unless something overrules it, the actor is stopping.
    was_ending: AtomicBool,
}

/// How an actor leaves a hook.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Exit {
    GoesOn,
    /// For a callback or a link's death, of which we see no more.
    OutOfSight,
    Ends,
}

/// The actor's stay in one of our hooks. If that is cancelled or panics, the actor is taken to be ending.
pub(super) struct Visit {
    watch: Option<Arc<Watch>>,
    pub(super) exit: Exit,
}

impl Visit {
    /// `None` if there is no hub.
    #[inline]
    pub(super) fn begin<A: Actor>(id: u64, sender: impl FnOnce() -> WeakMailboxSender<A>) -> Option<Self> {
        let last = LAST.try_with(Cell::take).ok().flatten().filter(|watch| watch.id == id);
        let watch = last.or_else(|| ObservabilityHub::is_any_installed().then(|| Watch::find(id, sender)))?;
        Some(Self { watch: Some(watch), exit: Exit::Ends })
    }
}

impl Deref for Visit {
    type Target = Watch;

    #[inline]
    fn deref(&self) -> &Watch {
        self.watch.as_ref().expect("it is taken only in `drop`")
    }
}

impl Drop for Visit {
    #[inline]
    fn drop(&mut self) {
        match self.watch.take() {
            Some(watch) if self.exit != Exit::GoesOn => watch.keep_vigil(self.exit),
            watch => _ = LAST.try_with(|last| last.set(watch)),
        }
    }
}

impl Watch {
    /// Handlers are not declared, since callbacks and the start run out of our sight.
    pub(super) fn open(name: MailboxName<'_>, more: Measures) -> MailboxProbe {
        MailboxProbe::builder(name).measures(Measures::FAILURES | Measures::RESTARTS | more).single_consumer().build()
    }

    /// The probe that counts an actor's envelopes.
    pub(super) fn enveloped<A: Actor>(actor: &ActorRef<A>, open: impl FnOnce() -> MailboxProbe) -> MailboxProbe {
        if !ObservabilityHub::is_any_installed() {
            return MailboxProbe::disabled();
        }
        let watch = Self::find(actor.id().sequence_id(), || actor.mailbox_sender().downgrade());
        let probe = watch.probe.get_or_init(open).clone();
        // It may fail to start, and never reach a hook.
        watch.keep_vigil(Exit::GoesOn);
        probe
    }

    #[cold]
    fn find<A: Actor>(id: u64, sender: impl FnOnce() -> WeakMailboxSender<A>) -> Arc<Self> {
        let mut watches = WATCHES.part(id);
        let watch = watches.entry(id).or_insert_with(|| {
            let sender = sender();
            Arc::new(Self {
                id,
                probe: OnceLock::new(),
                #[cfg(feature = "kameo-0_22-counters")]
                ledger: OnceLock::new(),
                taken: AtomicU32::new(0),
                early: Mutex::default(),
                closed: Box::new(move || {
                    sender.upgrade().map(|it| Box::pin(async move { it.closed().await }) as Closed)
                }),
                vigil: Mutex::default(),
                is_away: AtomicBool::new(true),
                was_ending: AtomicBool::new(false),
            })
        });
        watch.clone()
    }

    /// An actor that nobody has named is reported under its type's name.
    #[inline]
    pub(super) fn probe<A: Actor>(&self) -> &MailboxProbe {
        self.probe.get_or_init(|| Self::open(short_type_name(A::name()).into(), Measures::NONE))
    }

    #[cfg(feature = "kameo-0_22-counters")]
    pub(super) fn adopt(&self, ledger: Option<Arc<Ledger>>) {
        if let Some(ledger) = self.ledger.get_or_init(|| ledger) {
            self.probe.get_or_init(|| ledger.probe.clone()).declare(Measures::FAILURES | Measures::RESTARTS);
        }
    }

    /// The actor has come for a message.
    #[inline]
    pub(super) fn welcome(&self, is_starting: impl FnOnce() -> bool) {
        if self.is_away.load(Relaxed) {
            self.dismiss_vigil(is_starting());
        }
        if let Some(set_aside) = self.take_current() {
            lock(&self.early).push_back(set_aside);
        }
    }

    #[inline]
    pub(super) fn took(&self, message_type: MessageType) {
        self.taken.store(u32::from(message_type.0) + 1, Relaxed);
    }

    /// The type of the message that is about to be handled.
    #[inline]
    pub(super) fn message_type(&self) -> MessageType {
        self.take_current().unwrap_or_else(|| lock(&self.early).pop_front().unwrap_or_default())
    }

    #[inline]
    fn take_current(&self) -> Option<MessageType> {
        let number = self.taken.load(Relaxed).checked_sub(1)?;
        self.taken.store(0, Relaxed);
        Some(MessageType(number as u16))
    }

    /// With `GoesOn`, only for an actor that has yet to reach a hook.
    #[cold]
    fn keep_vigil(self: Arc<Self>, exit: Exit) {
        let mut slot = lock(&self.vigil);
        if exit == Exit::GoesOn && (slot.is_some() || !self.is_away.load(Relaxed)) {
            return;
        }
        self.is_away.store(true, Relaxed);
        self.was_ending.store(exit == Exit::Ends, Relaxed);
        self.set_draining(true);
        let vigil = Vigil { watch: self.clone(), is_dismissed: Arc::default() };
        match (Handle::try_current(), (self.closed)()) {
            (Ok(runtime), Some(closed)) => {
                let is_dismissed = vigil.is_dismissed.clone();
                let task = runtime.spawn(async move {
                    let _vigil = vigil;
                    closed.await;
                });
                *slot = Some((task.abort_handle(), is_dismissed));
            }
            // A thread outside the runtime has no way to wait, and the actor's own hooks will see to its end.
            _ => vigil.is_dismissed.store(exit == Exit::GoesOn, Relaxed),
        }
    }

    #[cold]
    fn dismiss_vigil(&self, is_starting: bool) {
        let mut slot = lock(&self.vigil);
        if let Some((task, is_dismissed)) = slot.take() {
            is_dismissed.store(true, Relaxed);
            task.abort();
        }
        self.is_away.store(false, Relaxed);
        self.set_draining(false);
        if self.was_ending.swap(false, Relaxed) && is_starting {
            lock(&self.early).clear();
            self.probe.get().into_iter().for_each(MailboxProbe::restart);
        }
    }

    fn set_draining(&self, _is_draining: bool) {
        #[cfg(feature = "kameo-0_22-counters")]
        self.ledger.get().into_iter().flatten().for_each(|ledger| ledger.set_draining(_is_draining));
    }
}

/// Ends the watch when the mailbox has closed, or the runtime has gone.
struct Vigil {
    watch: Arc<Watch>,
    is_dismissed: Arc<AtomicBool>,
}

impl Drop for Vigil {
    fn drop(&mut self) {
        if !self.is_dismissed.load(Relaxed) {
            self.watch.probe.get().into_iter().for_each(MailboxProbe::close);
            WATCHES.part(self.watch.id).remove(&self.watch.id);
        }
    }
}

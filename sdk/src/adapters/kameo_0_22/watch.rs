//! What is known of one kameo actor, and how it is found and when it is let go.
//!
//! kameo has no hook that every end passes through, and a restart keeps the mailbox. So whenever an actor leaves our
//! hooks in a way that may be its end, a task keeps a *vigil*: it waits for the actor to stop, and then for its mailbox
//! to close. The vigil is dismissed as soon as the actor is back for its next message.

use alloc::{boxed::Box, collections::VecDeque};
use core::{cell::Cell, ops::Deref, pin::Pin};
use std::sync::{Arc, Mutex, OnceLock};

use kameo::{
    Actor,
    actor::{ActorRef, WeakActorRef},
};
use portable_atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use tokio::{runtime::Handle, task::AbortHandle};

#[cfg(feature = "kameo-0_22-counters")]
use super::ledger::Ledger;
use crate::{
    HandlerRun, MailboxName, MailboxProbe, Measures, MessageType, ObservabilityHub, Stamp,
    adapters::{directory::Directory, lock},
    hub::short_type_name,
};

static WATCHES: Directory<Arc<Watch>> = Directory::new();

std::thread_local! {
    /// Passes the watch from one hook to the next with no lock and no count.
    static LAST: Cell<Option<Arc<Watch>>> = const { Cell::new(None) };
}

/// Makes a future that is ready when the actor's mailbox has closed.
type Closed = Box<dyn Fn() -> Pin<Box<dyn Future<Output = ()> + Send>> + Send>;

/// Only a sender can wait for that, and one that was held before the actor has stopped would keep it from stopping.
fn closed<A: Actor>(actor: WeakActorRef<A>) -> Closed {
    let wait = |actor: WeakActorRef<A>| async move {
        // A task that was aborted never says that it has stopped.
        if actor.mailbox_sender().upgrade().is_none_or(|sender| !sender.is_closed()) {
            actor.wait_for_shutdown().await;
        }
        if let Some(sender) = actor.mailbox_sender().upgrade() {
            sender.closed().await;
        }
    };
    Box::new(move || Box::pin(wait(actor.clone())))
}

pub(super) struct Watch {
    id: u64,
    probe: OnceLock<MailboxProbe>,
    #[cfg(feature = "kameo-0_22-counters")]
    pub(super) ledger: OnceLock<Option<Arc<Ledger>>>,
    /// The type of the message that `next` has returned and `on_message` has yet to get, plus one.
    taken: AtomicU32,
    /// Those of messages that kameo has set aside until the actor has started.
    early: Mutex<VecDeque<MessageType>>,
    life: Mutex<Life>,
    is_away: AtomicBool,
    /// Unless something overrules it, the actor is stopping.
    was_ending: AtomicBool,
}

#[derive(Default)]
struct Life {
    /// Of the present incarnation; `None` once it is over.
    closed: Option<Closed>,
    vigil: Option<(AbortHandle, Arc<AtomicBool>)>,
    /// A callback or a link's death, which shows as a running handler until the actor is back.
    errand: Option<HandlerRun>,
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
    pub(super) fn begin<A: Actor>(id: u64, actor: impl FnOnce() -> WeakActorRef<A>) -> Option<Self> {
        let last = LAST.try_with(Cell::take).ok().flatten().filter(|watch| watch.id == id);
        let watch = last.or_else(|| ObservabilityHub::is_any_installed().then(|| Watch::find(id, actor)))?;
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
    /// Handlers are not declared, since `on_start` and `on_panic` run out of our sight.
    pub(super) fn open(name: MailboxName<'_>, more: Measures) -> MailboxProbe {
        MailboxProbe::builder(name).measures(Measures::FAILURES | Measures::RESTARTS | more).single_consumer().build()
    }

    /// The probe that counts an actor's envelopes.
    pub(super) fn enveloped<A: Actor>(actor: &ActorRef<A>, open: impl FnOnce() -> MailboxProbe) -> MailboxProbe {
        if !ObservabilityHub::is_any_installed() {
            return MailboxProbe::disabled();
        }
        let watch = Self::find(actor.id().sequence_id(), || actor.downgrade());
        let probe = watch.probe.get_or_init(open).clone();
        // It may fail to start, and never reach a hook.
        watch.keep_vigil(Exit::GoesOn);
        probe
    }

    #[cold]
    fn find<A: Actor>(id: u64, actor: impl FnOnce() -> WeakActorRef<A>) -> Arc<Self> {
        let mut watches = WATCHES.part(id);
        let watch = watches.entry(id).or_insert_with(|| {
            Arc::new(Self {
                id,
                probe: OnceLock::new(),
                #[cfg(feature = "kameo-0_22-counters")]
                ledger: OnceLock::new(),
                taken: AtomicU32::new(0),
                early: Mutex::default(),
                life: Mutex::new(Life { closed: Some(closed(actor())), ..Life::default() }),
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
    pub(super) fn welcome<A: Actor>(&self, actor: &WeakActorRef<A>) {
        if self.is_away.load(Relaxed) {
            self.dismiss_vigil(actor.with_startup_result(|_| ()).is_none(), closed(actor.clone()));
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

    #[cold]
    pub(super) fn start_errand(&self, name: &'static str) {
        let start = |probe: &MailboxProbe| probe.start_handler(probe.message_type(name), Stamp::default());
        lock(&self.life).errand = self.probe.get().map(start);
    }

    /// With `GoesOn`, only for an actor that has yet to reach a hook.
    #[cold]
    fn keep_vigil(self: Arc<Self>, exit: Exit) {
        let life = lock(&self.life);
        if exit == Exit::GoesOn && (life.vigil.is_some() || !self.is_away.load(Relaxed)) {
            return;
        }
        self.is_away.store(true, Relaxed);
        self.was_ending.store(exit == Exit::Ends, Relaxed);
        self.set_draining(true);
        // A thread outside the runtime has no way to wait, and the actor's own hooks will see to its end.
        let runtime = Handle::try_current().ok();
        let is_dismissed = Arc::new(AtomicBool::new(runtime.is_none() && exit == Exit::GoesOn));
        let vigil = Vigil { watch: self.clone(), is_dismissed: is_dismissed.clone() };
        let closed = life.closed.as_ref().map(|closed| closed());
        // A runtime that is shutting down drops the task at once, and that takes the lock.
        drop(life);
        let Some((runtime, closed)) = runtime.zip(closed) else { return };
        let task = runtime.spawn(async move {
            let _vigil = vigil;
            closed.await;
        });
        let mut life = lock(&self.life);
        match self.is_away.load(Relaxed) && life.vigil.is_none() {
            true => life.vigil = Some((task.abort_handle(), is_dismissed)),
            false => dismiss((task.abort_handle(), is_dismissed)),
        }
    }

    #[cold]
    fn dismiss_vigil(&self, is_starting: bool, closed: Closed) {
        let mut life = lock(&self.life);
        let Life { vigil, errand, .. } =
            core::mem::replace(&mut *life, Life { closed: Some(closed), ..Life::default() });
        vigil.into_iter().for_each(dismiss);
        errand.zip(self.probe.get()).into_iter().for_each(|(run, probe)| probe.end_handler(run));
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

fn dismiss((task, is_dismissed): (AbortHandle, Arc<AtomicBool>)) {
    is_dismissed.store(true, Relaxed);
    task.abort();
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
            let _closed = lock(&self.watch.life).closed.take();
        }
    }
}

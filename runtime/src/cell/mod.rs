//! The part of an actor that does not depend on its type: its state word, its system messages and its watchers.

pub(crate) mod family;
mod life;
pub(crate) mod spawn;
pub(crate) mod unwind;

use alloc::{boxed::Box, collections::BTreeMap};
use core::{task::Waker, time::Duration};

use crate::{
    ActorId, ActorInfo, DeadLetterReason, Failure, StopReason, Terminated,
    dispatch::{MailboxIndex, Progress},
    events::{DeadLetter, MailboxMetricsEvent, MailboxMetricsKind},
    mailbox::{
        state::{State, Then},
        system_list::{Batch, SystemList},
    },
    sync::{Arc, AtomicUsize, Lock, Ordering::Relaxed, wake_by},
    system::System,
    telemetry::{Stamp, Telemetry},
};

/// A system message.
pub(crate) enum Signal {
    Stop(StopReason),
    /// The shutdown has closed the mailbox, and nobody is going to resume it.
    Shutdown,
    /// The closure of one of its timers panicked.
    Failed(Failure),
    /// A sibling failed under all-for-one.
    Restart(Failure, Duration),
    /// A child passed its failure up, and waits.
    Escalated(Arc<Cell>, Failure),
    /// The parent that this actor escalated to has been resumed.
    Resume,
    Terminated(Terminated),
}

impl Signal {
    fn name(&self) -> &'static str {
        match self {
            Self::Stop(_) | Self::Shutdown => "system: stop",
            Self::Failed(_) => "system: failed",
            Self::Restart(..) => "system: restart",
            Self::Escalated(..) => "system: escalated",
            Self::Resume => "system: resume",
            Self::Terminated(_) => "system: terminated",
        }
    }
}

pub(crate) type Stamped = (Stamp, Signal);

/// Who takes a mailbox's messages.
pub(crate) enum Home {
    /// A worker of the dispatcher with this number.
    Dispatcher(usize, MailboxIndex),
    /// Whichever task awaits its [`Inbox`](crate::Inbox).
    Task(Box<Lock<Option<Waker>>>),
}

pub(crate) enum Watcher {
    Actor(Arc<Cell>),
    Task(Waker),
}

pub(crate) struct Cell {
    pub(crate) info: ActorInfo,
    pub(crate) system: Arc<System>,
    pub(crate) home: Home,
    pub(crate) state: State,
    pub(crate) signals: SystemList<Stamped>,
    pub(crate) telemetry: Telemetry,
    pub(crate) progress: Progress,
    /// How many waiting messages the consumer has in hand.
    held: AtomicUsize,
    rare: Lock<Rare>,
}

#[derive(Default)]
struct Rare {
    stopped: Option<StopReason>,
    details: Option<Box<Details>>,
}

/// What most actors never need.
#[derive(Default)]
struct Details {
    watchers: BTreeMap<ActorId, Watcher>,
    suspended_at: Duration,
    /// The suspensions that came through references, which are the only ones that a reference may end.
    requested_suspensions: u32,
}

/// Who suspends or resumes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum By {
    Reference,
    Supervision,
}

wake_by!(Cell, wake_up);

impl Cell {
    pub(crate) fn new(info: ActorInfo, system: Arc<System>, home: Home, telemetry: Telemetry) -> Arc<Self> {
        let (state, signals, progress) = (State::new(), SystemList::new(), Progress::default());
        Arc::new(Self {
            info,
            system,
            home,
            state,
            signals,
            telemetry,
            progress,
            held: AtomicUsize::new(0),
            rare: Lock::default(),
        })
    }

    /// Has the mailbox run, unless it is closed, or suspended with only user work to do.
    #[inline]
    pub(crate) fn register_for_execution(&self, has_user_work: bool, has_system_work: bool) {
        match &self.home {
            &Home::Dispatcher(dispatcher, index) => {
                if self.state.schedule(has_user_work, has_system_work) == Then::Enqueue {
                    self.system.dispatcher(dispatcher).execute(self, index);
                }
            }
            Home::Task(waker) => waker.with(Option::take).into_iter().for_each(Waker::wake),
        }
    }

    /// Whether a user message that has just been queued needs no registration. An inbox has no turns.
    #[inline]
    pub(crate) fn has_turn_due(&self) -> bool {
        self.state.load().has_turn_due() && matches!(self.home, Home::Dispatcher(..))
    }

    pub(crate) fn wake_up(&self) {
        self.register_for_execution(false, true);
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let (name, is_wanted) = (signal.name(), !matches!(signal, Signal::Shutdown));
        if self.telemetry.system_enqueued(|stamp| self.signals.push((stamp, signal)).is_ok()) {
            self.wake_up();
        } else if is_wanted {
            self.dead_letter(DeadLetterReason::Closed, name);
        }
    }

    pub(crate) fn kill(&self) {
        self.state.kill();
        self.wake_up();
    }

    #[inline]
    pub(crate) fn held(&self) -> usize {
        self.held.load(Relaxed)
    }

    #[inline]
    pub(crate) fn set_held(&self, messages: usize) {
        self.held.store(messages, Relaxed);
    }

    /// Suspensions nest. The lock makes the probe's and the stream's view of them follow the count in order.
    pub(crate) fn suspend(&self, by: By, length: usize) {
        let now = self.system.handle.now();
        let is_posted = self.rare.with(|rare| {
            let details = rare.details()?;
            details.requested_suspensions += u32::from(by == By::Reference);
            self.state.suspend().then(|| {
                details.suspended_at = now;
                self.telemetry.suspension_changed(true);
                self.system.events.post(|| self.metrics_event(MailboxMetricsKind::Suspended, length))
            })
        });
        if is_posted == Some(true) {
            self.system.events.wake::<MailboxMetricsEvent>();
        }
    }

    pub(crate) fn resume(&self, by: By, length: usize) {
        let now = self.system.handle.now();
        let is_posted = self.rare.with(|rare| {
            let details = rare.details()?;
            details.requested_suspensions = details.requested_suspensions.checked_sub((by == By::Reference).into())?;
            self.state.resume().then(|| {
                self.telemetry.suspension_changed(false);
                let kind = MailboxMetricsKind::Resumed(now.saturating_sub(details.suspended_at));
                self.system.events.post(|| self.metrics_event(kind, length))
            })
        });
        if is_posted == Some(true) {
            self.system.events.wake::<MailboxMetricsEvent>();
        }
        self.wake_up();
    }

    pub(crate) fn metrics_event(&self, kind: MailboxMetricsKind, length: usize) -> MailboxMetricsEvent {
        MailboxMetricsEvent { actor: self.info.clone(), length, kind }
    }

    pub(crate) fn dead_letter(&self, reason: DeadLetterReason, message_type: &'static str) {
        self.telemetry.dead_letter(reason);
        self.system.dead_letters.fetch_add(1, Relaxed);
        self.system.events.publish_with(|| DeadLetter { actor: self.info.clone(), reason, message_type });
    }

    /// Adds or renews a watcher. If the actor has stopped already, it returns why instead.
    pub(crate) fn watch(&self, id: ActorId, watcher: Watcher) -> Option<StopReason> {
        let (_replaced, stopped) = self
            .rare
            .with(|rare| (rare.details().map(|details| details.watchers.insert(id, watcher)), rare.stopped.clone()));
        stopped
    }

    pub(crate) fn unwatch(&self, id: ActorId) {
        self.rare.with(|rare| rare.details.as_mut()?.watchers.remove(&id));
    }

    /// The last step of an actor's life. Its name is free before any watcher hears of it.
    pub(crate) fn end(&self, reason: StopReason, unread: Batch<Stamped>) {
        self.state.close();
        for (stamp, signal) in unread.chain(self.signals.close()) {
            match signal {
                // It is being obeyed.
                Signal::Stop(_) | Signal::Shutdown => self.telemetry.system_dequeued(stamp),
                _ => self.dead_letter(DeadLetterReason::Abandoned, signal.name()),
            }
        }
        self.telemetry.closed();
        self.system.names.release(&self.info);
        let details = self.rare.with(|rare| {
            rare.stopped = Some(reason.clone());
            rare.details.take()
        });
        for watcher in details.into_iter().flat_map(|details| details.watchers.into_values()) {
            match watcher {
                Watcher::Actor(cell) => {
                    cell.signal(Signal::Terminated(Terminated { actor: self.info.clone(), reason: reason.clone() }));
                }
                Watcher::Task(waker) => waker.wake(),
            }
        }
    }
}

impl Rare {
    /// `None` once the actor has stopped.
    fn details(&mut self) -> Option<&mut Details> {
        self.stopped.is_none().then(|| &mut **self.details.get_or_insert_default())
    }
}

//! Everything that a writer tells actorscope, the system's events and the log.

use core::{mem, time::Duration};
use std::{format, string::String};

use actorscope::{DeadLetterReason, MailboxProbe, Measures, QueueKind::User, Stamp};

use crate::{
    events::{DeadLetter, MailboxMetricsEvent, MailboxMetricsKind, MailboxPressure},
    info::{ActorId, ActorInfo},
    remote::error::DeliveryError,
    sync::{Lock, Ordering::Relaxed},
    system::ActorSystem,
};

const ACTOR_TYPE: &str = "EndpointWriterMailbox";
/// The shortest time between two log lines about refusals. There can be thousands, and each is also a dead letter.
const LOG_EVERY: Duration = Duration::from_secs(10);

pub(super) struct WriterTelemetry {
    pub(super) system: ActorSystem,
    pub(super) probe: MailboxProbe,
    info: ActorInfo,
    /// The watermarks are 80% and 50% of the capacity, as for a local mailbox.
    high_watermark: u64,
    low_watermark: u64,
    logged_at: Lock<Option<Duration>>,
}

impl WriterTelemetry {
    pub(super) fn new(system: ActorSystem, name: String, capacity: usize, snapshot_interval: u16) -> Self {
        let measures = Measures::USER_QUEUE
            | Measures::REJECTIONS
            | Measures::BLOCKED_SENDS
            | Measures::SUSPENSION
            | Measures::DEAD_LETTERS
            | Measures::REMOTE_DEAD_LETTERS;
        let probe = MailboxProbe::builder((ACTOR_TYPE, name.as_str()))
            .hub(&system.0.services.hub)
            .measures(measures)
            .soft_capacity(capacity)
            .snapshot_interval(snapshot_interval)
            .single_producer()
            .single_consumer()
            .build();
        let (info, capacity) = (ActorInfo::new(ActorId::new(), ACTOR_TYPE, Some(name)), capacity as u64);
        let (high_watermark, low_watermark) = ((capacity * 4).div_ceil(5), capacity / 2);
        Self { system, probe, info, high_watermark, low_watermark, logged_at: Lock::default() }
    }

    pub(super) fn name(&self) -> &str {
        self.info.name().unwrap_or_default()
    }

    /// Counts and publishes a dead letter. The event names `peer/actor`, or only the peer if the actor is not known.
    pub(super) fn dead_letter(&self, actor: Option<&str>, message_type: &'static str, reason: DeadLetterReason) {
        self.probe.dead_letter(reason);
        self.system.0.services.dead_letters.fetch_add(1, Relaxed);
        self.system.events().publish_with(|| {
            let name = actor.map_or_else(|| self.name().into(), |actor| format!("{}/{actor}", self.name()));
            DeadLetter { actor: ActorInfo::new(self.info.id(), ACTOR_TYPE, Some(name)), reason, message_type }
        });
    }

    /// Logs a refusal, unless one was logged recently. The caller must not hold the writer's lock, because a `tracing`
    /// subscriber is the user's code.
    pub(super) fn log_refusal(&self, problem: &DeliveryError) {
        let now = self.system.now();
        let is_due = self.logged_at.with(|logged_at| {
            logged_at.take_if(|at| now.saturating_sub(*at) >= LOG_EVERY);
            logged_at.is_none().then(|| *logged_at = Some(now)).is_some()
        });
        if is_due {
            tracing::warn!(
                peer = self.name(),
                error = &*problem.text,
                "a peer refused messages; they are dead letters"
            );
        }
    }

    fn publish(&self, kind: MailboxMetricsKind, length: u64) {
        let length = length as usize;
        self.system.events().publish_with(|| MailboxMetricsEvent { actor: self.info.clone(), length, kind });
    }

    fn publish_pressure(&self, is_high: bool, length: u64) {
        let length = length as usize;
        self.system.events().publish_with(|| MailboxPressure { actor: self.info.clone(), is_high, length });
    }
}

/// The part of the telemetry that changes, which the writer's lock guards. In each method, `length` is the mailbox's
/// length after the change.
pub(super) struct BacklogState {
    suspended_at: Option<Duration>,
    /// Whether a message has had to wait, behind another or for the link, since the mailbox was last empty.
    has_backlog: bool,
    is_under_pressure: bool,
}

impl BacklogState {
    /// Starts as suspended, because there is no link yet.
    pub(super) fn start(telemetry: &WriterTelemetry) -> Self {
        let mut backlog = Self { suspended_at: None, has_backlog: false, is_under_pressure: false };
        backlog.suspend(telemetry, 0);
        backlog
    }

    pub(super) fn enqueued(&mut self, telemetry: &WriterTelemetry, length: u64) -> Stamp {
        // Every stamp gets a time, because any message may turn out to be the last of a backlog, which is always timed.
        let stamp = telemetry.probe.enqueue_dated(User);
        let starts_backlog = (length > 1 || self.suspended_at.is_some()) && !mem::replace(&mut self.has_backlog, true);
        let crosses = length >= telemetry.high_watermark && !mem::replace(&mut self.is_under_pressure, true);
        if crosses {
            telemetry.publish_pressure(true, length);
        }
        if starts_backlog || crosses { telemetry.probe.force_sample(User, stamp) } else { stamp }
    }

    pub(super) fn delivered(&mut self, telemetry: &WriterTelemetry, stamp: Stamp, length: u64) {
        let stamp = if length == 0 && self.has_backlog { telemetry.probe.force_sample(User, stamp) } else { stamp };
        telemetry.probe.dequeue(User, stamp);
        if let Some(dwell) = telemetry.probe.waited(stamp) {
            telemetry.publish(MailboxMetricsKind::Dequeued(Some(dwell)), length);
        }
        self.shrank(telemetry, length);
    }

    pub(super) fn dropped(&mut self, telemetry: &WriterTelemetry, length: u64) {
        telemetry.probe.abandon(User, 1);
        if length == 0 && self.has_backlog {
            telemetry.publish(MailboxMetricsKind::Dequeued(None), 0);
        }
        self.shrank(telemetry, length);
    }

    fn shrank(&mut self, telemetry: &WriterTelemetry, length: u64) {
        self.has_backlog &= length > 0;
        if length <= telemetry.low_watermark && mem::take(&mut self.is_under_pressure) {
            telemetry.publish_pressure(false, length);
        }
    }

    pub(super) fn suspend(&mut self, telemetry: &WriterTelemetry, length: u64) {
        if self.suspended_at.is_none() {
            self.suspended_at = Some(telemetry.system.now());
            telemetry.probe.suspend();
            telemetry.publish(MailboxMetricsKind::Suspended, length);
        }
    }

    pub(super) fn resume(&mut self, telemetry: &WriterTelemetry, length: u64) {
        if let Some(since) = self.suspended_at.take() {
            telemetry.probe.resume();
            telemetry.publish(MailboxMetricsKind::Resumed(telemetry.system.now().saturating_sub(since)), length);
        }
    }
}

//! When to poll one process next, and when to drain its ring in between. Times are on that process's clock.

use std::{sync::Arc, time::Duration};

use super::SourceSettings;

/// A ring is drained by the time this share of it would be full at the present rate.
const DRAIN_AT: f64 = 0.25;
const MIN_DRAIN_GAP: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(crate) struct Pace {
    pub(crate) settings: Arc<SourceSettings>,
    pub(crate) interval: Duration,
    /// When the last poll was, and how many messages had been sent by then.
    last_poll: Option<(Duration, u64)>,
    /// When the last poll or quick look was.
    last_look: Duration,
    last_drain: Duration,
    drain_gap: Duration,
}

impl Pace {
    pub(crate) fn new(settings: Arc<SourceSettings>, now: Duration) -> Self {
        Self {
            interval: settings.poll_interval,
            last_poll: None,
            last_look: now,
            last_drain: now,
            drain_gap: MIN_DRAIN_GAP,
            settings,
        }
    }

    /// Doubles the interval while the process is quiet, and resets it as soon as it is not.
    pub(crate) fn polled(&mut self, now: Duration, messages: u64, queued: u64, longest_handler: Duration) {
        let settings = &self.settings;
        let is_idle = queued == 0 && longest_handler < settings.poll_interval;
        let has_few = self.last_poll.is_some_and(|(then, before)| {
            let allowed = settings.quiet_messages_per_second as f64 * now.saturating_sub(then).as_secs_f64();
            messages.saturating_sub(before) as f64 <= allowed
        });
        self.interval = if is_idle && has_few {
            (self.interval * 2).min(settings.max_poll_interval)
        } else {
            settings.poll_interval
        };
        (self.last_poll, self.last_look) = (Some((now, messages)), now);
    }

    /// Whether a quick look may stand in for the poll that is due, since the last full one is recent enough.
    pub(crate) fn allows_quick_look(&self, now: Duration) -> bool {
        let next_poll = |(then, _): (Duration, u64)| now.abs_diff(then) + self.interval / 2;
        self.last_poll.is_some_and(|last| next_poll(last) < self.settings.max_poll_interval)
    }

    pub(crate) fn looked_quickly(&mut self, now: Duration) {
        self.last_look = now;
    }

    /// `fill` is the share of the ring that was written since the last drain.
    pub(crate) fn drained(&mut self, now: Duration, fill: f64) {
        let elapsed = now.saturating_sub(self.last_drain).max(MIN_DRAIN_GAP);
        let gap = Duration::try_from_secs_f64(elapsed.as_secs_f64() * DRAIN_AT / fill).unwrap_or(Duration::MAX);
        // The gap lengthens by steps, since a lull between two bursts says little. It never backs off with the polls:
        // a quiet process can start a flood at any time.
        self.drain_gap =
            gap.min(self.drain_gap * 2).clamp(MIN_DRAIN_GAP, self.settings.poll_interval.max(MIN_DRAIN_GAP));
        self.last_drain = now;
    }

    /// Whether this count of sent messages is that of the last poll.
    pub(crate) fn is_unchanged(&self, messages: u64) -> bool {
        self.last_poll.map_or(0, |(_, before)| before) == messages
    }

    pub(crate) fn until_poll(&self, now: Duration) -> Duration {
        self.last_poll.map_or(Duration::ZERO, |_| self.interval.saturating_sub(now.abs_diff(self.last_look)))
    }

    pub(crate) fn until_drain(&self, now: Duration) -> Duration {
        self.drain_gap.saturating_sub(now.abs_diff(self.last_drain))
    }
}

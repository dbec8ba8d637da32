//! Every alert, once: what it watches, its defaults with their reasons, and its words.
//!
//! Texts have blanks. `{actor}`, `{type}`, `{process}` and `{reason}` say who; `{value}`, `{threshold}`, `{hold}` and
//! `{window}` say how much; and `{why}` is the sentence for the actor's [cause](why).

use std::time::Duration;

use actorscope::Profile;

use crate::{
    report::{Cause, Severity},
    words,
};

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) name: &'static str,
    /// Why its defaults are what they are.
    #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the bundle gives it"))]
    pub(crate) reason: &'static str,
    /// How long it goes on firing after its condition last held, so that it does not flap.
    pub(crate) keep_firing_for: Duration,
    /// What it looks back over, if it does.
    pub(crate) window: Option<Duration>,
    pub(crate) levels: &'static [Level],
}

#[derive(Debug)]
pub(crate) struct Level {
    pub(crate) severity: Severity,
    pub(crate) signal: Signal,
    threshold: f64,
    staging_threshold: Option<f64>,
    pub(crate) hold: Duration,
    pub(crate) summary: &'static str,
    pub(crate) description: &'static str,
}

/// A number that an alert compares with its threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Signal {
    DwellP95,
    Length,
    Suspended,
    Stalled,
    Deadlocked,
    HandlerRunning,
    Fill,
    /// Messages evicted, abandoned, or rejected for want of room, within the window.
    Losses,
    Restarts,
    Dead,
    Crashes,
    /// One number for each of [`DEGRADATIONS`].
    Degraded,
    /// Only a back end can see this one.
    Silent,
}

/// What a signal's threshold is given in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Seconds,
    Count,
    Share,
    /// The signal holds or does not, and has no threshold.
    State,
}

/// The values of `TelemetryDegraded`'s label `reason`.
pub(crate) const DEGRADATIONS: [&str; 4] =
    ["untracked_mailboxes", "samples_lost", "series_limited", "unreadable_segments"];

impl Signal {
    pub(crate) fn unit(self) -> Unit {
        match self {
            Self::DwellP95 | Self::Stalled | Self::HandlerRunning => Unit::Seconds,
            Self::Length | Self::Losses | Self::Restarts | Self::Crashes | Self::Degraded => Unit::Count,
            Self::Fill => Unit::Share,
            Self::Suspended | Self::Deadlocked | Self::Dead | Self::Silent => Unit::State,
        }
    }

    /// Whether reaching the threshold is enough, or it has to be passed.
    pub(crate) fn includes_threshold(self) -> bool {
        matches!(self, Self::Stalled | Self::HandlerRunning | Self::Fill)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn is_of_actor(self) -> bool {
        self.is_of_type() && !matches!(self, Self::Losses | Self::Restarts)
    }

    /// Whether it has an `actor_type`.
    pub(crate) fn is_of_type(self) -> bool {
        !matches!(self, Self::Dead | Self::Crashes | Self::Degraded | Self::Silent)
    }
}

impl Unit {
    /// A threshold as settings have it.
    pub(crate) fn exact(self, value: f64) -> String {
        match self {
            Self::Seconds => words::exact_time(Duration::from_secs_f64(value)),
            Self::Share => format!("{}%", (value * 1e8).round() / 1e6),
            Self::Count | Self::State => value.to_string(),
        }
    }
}

impl Level {
    pub(crate) fn threshold(&self, profile: Profile) -> f64 {
        self.staging_threshold.filter(|_| profile == Profile::Staging).unwrap_or(self.threshold)
    }

    const fn warning(signal: Signal, threshold: f64, hold: Duration, words: [&'static str; 2]) -> Self {
        let [summary, description] = words;
        Self { severity: Severity::Warning, signal, threshold, staging_threshold: None, hold, summary, description }
    }

    const fn critical(signal: Signal, threshold: f64, hold: Duration, words: [&'static str; 2]) -> Self {
        Self { severity: Severity::Critical, ..Self::warning(signal, threshold, hold, words) }
    }

    const fn in_staging(self, threshold: f64) -> Self {
        Self { staging_threshold: Some(threshold), ..self }
    }
}

/// The sentence for `{why}`. Its own blanks are the labels of `stall_info`.
pub(crate) fn why(cause: Option<Cause>) -> &'static str {
    match cause {
        Some(Cause::Handler) => "Its handler for {message_type} has not returned.",
        Some(Cause::WaitingOnActor) => "It is waiting on {waiting_on}, and the chain ends at {root}.",
        Some(Cause::Deadlock) => "It is waiting on {waiting_on}, in a cycle that leads back to itself.",
        Some(Cause::Suspended) => "Its mailbox is suspended.",
        Some(Cause::NotScheduled) => "It is ready to run, but no worker has run it.",
        Some(Cause::Unknown) => "Its consumer has stopped receiving, and reports no handler.",
        None => "It is not stalled, so it is slow or is sent too much.",
    }
}

/// What `{behind}` is for an actor that waits on another. The culprit may have nothing queued, and so no page of its own.
pub(crate) const BEHIND: &str = ", held up by {root}";

/// Fills a text's blanks in one pass, so that braces in a name stay as they are.
pub(crate) fn fill(text: &str, value_of: &dyn Fn(&str) -> String) -> String {
    let mut parts = text.split('{');
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |filled, part| {
        let (blank, rest) = part.split_once('}').unwrap_or((part, ""));
        filled + &value_of(blank) + rest
    })
}

/// An alert by its name, in any case and with or without `_` and `-`. The error suggests one.
pub(crate) fn find(name: &str) -> Result<&'static Definition, String> {
    // It may come from a URL, and comparing takes time with its length.
    let name = String::from_iter(name.chars().take(64));
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let wanted = plain(&name);
    if let Some(alert) = ALERTS.iter().find(|alert| plain(alert.name) == wanted) {
        return Ok(alert);
    }
    let likeness = |alert: &Definition| match plain(alert.name) {
        known if wanted.len() >= 4 && known.contains(&wanted) => 0.9,
        known => strsim::normalized_damerau_levenshtein(&known, &wanted),
    };
    let best = ALERTS.iter().filter(|alert| likeness(alert) >= 0.6).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let all = || format!("the alerts are {}", ALERTS.iter().map(|alert| alert.name).collect::<Vec<_>>().join(", "));
    let fix = best.map_or_else(all, |alert| format!("did you mean `{}`?", alert.name));
    Err(format!("no alert is named {name:?}; {fix}"))
}

const AT_ONCE: Duration = Duration::ZERO;
/// A page that ended before the alerts that it mutes would let them out after the recovery, with stale texts.
const OUTLASTS_THE_MUTED: Duration = minutes(3);

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const fn minutes(count: u64) -> Duration {
    seconds(60 * count)
}

const DWELL: [&str; 2] = [
    "Messages wait {value} for {actor}",
    "The p95 wait in the mailbox of {actor}, in {process}, is {value}, and has been over {threshold} for {hold}. {why}",
];
const BACKLOG: [&str; 2] = [
    "{actor} has {value} messages waiting",
    "{actor}, in {process}, has {value} messages waiting, and has had over {threshold} for {hold}. {why}",
];

pub(crate) static ALERTS: &[Definition] = &[
    Definition {
        name: "ActorDeadlock",
        reason: "A cycle of waits ends only by a timeout. The hold lets the short ones do so.",
        keep_firing_for: OUTLASTS_THE_MUTED,
        window: None,
        levels: &[Level::critical(
            Signal::Deadlocked,
            0.0,
            seconds(10),
            ["{actor} is deadlocked", "{actor}, in {process}, has been deadlocked for {hold} or more. {why}"],
        )],
    },
    Definition {
        name: "MailboxStalled",
        reason: "The collector times the stall itself, so the threshold is the hold, and no scrape interval adds to it.",
        keep_firing_for: OUTLASTS_THE_MUTED,
        window: None,
        levels: &[Level::critical(
            Signal::Stalled,
            30.0,
            AT_ONCE,
            [
                "{actor} has taken no message for {value}{behind}",
                "{actor}, in {process}, has had messages waiting for {value} and has taken none. {why}",
            ],
        )],
    },
    Definition {
        name: "HandlerStuck",
        reason: "It finds a hang while nothing is queued behind it. Once something is, MailboxStalled pages.",
        keep_firing_for: minutes(1),
        window: None,
        levels: &[Level::warning(
            Signal::HandlerRunning,
            60.0,
            AT_ONCE,
            [
                "{actor} has been in one message for {value}",
                "{actor}, in {process}, has been handling one message for {value}. {why}",
            ],
        )],
    },
    Definition {
        name: "MailboxSuspended",
        reason: "A restart suspends a mailbox for a moment. Seconds mean a long backoff, or a resume that never came.",
        keep_firing_for: minutes(1),
        window: None,
        levels: &[Level::warning(
            Signal::Suspended,
            0.0,
            seconds(5),
            [
                "{actor} is suspended",
                "{actor}, in {process}, has been suspended for {hold} or more, by its supervisor or by a call of suspend. \
             It takes no user message meanwhile.",
            ],
        )],
    },
    Definition {
        name: "MailboxBacklog",
        reason: "The hold lets a burst drain. A queue that swings about its threshold stays one alert.",
        keep_firing_for: minutes(2),
        window: None,
        levels: &[
            Level::warning(Signal::Length, 1024.0, seconds(30), BACKLOG),
            Level::critical(Signal::Length, 4096.0, seconds(30), BACKLOG),
        ],
    },
    Definition {
        name: "MailboxDwellHigh",
        reason: "These suit actors that compute. Raise them for a type that waits on I/O, or turn it off.",
        keep_firing_for: minutes(2),
        window: None,
        levels: &[
            Level::warning(Signal::DwellP95, 0.005, minutes(5), DWELL).in_staging(0.003),
            Level::critical(Signal::DwellP95, 0.020, minutes(3), DWELL).in_staging(0.012),
        ],
    },
    Definition {
        name: "MailboxNearlyFull",
        reason: "A bound is there to be reached in a burst. Minutes at it mean that senders are being held or refused.",
        keep_firing_for: minutes(2),
        window: None,
        levels: &[Level::warning(
            Signal::Fill,
            0.9,
            minutes(2),
            [
                "The mailbox of {actor} is {value} full",
                "The mailbox of {actor}, in {process}, is {value} full, and has been at {threshold} or more for {hold}. {why}",
            ],
        )],
    },
    Definition {
        name: "MessagesDropped",
        reason: "An actor that stops may leave a few messages behind. A send to a stopped actor is not counted.",
        keep_firing_for: minutes(1),
        window: Some(minutes(5)),
        levels: &[Level::warning(
            Signal::Losses,
            10.0,
            AT_ONCE,
            [
                "{type} lost {value} messages in {window}",
                "Actors of type {type}, in {process}, lost {value} messages in the last {window}: a full mailbox evicted or \
             refused them, or their actor stopped first.",
            ],
        )],
    },
    Definition {
        name: "ActorRestartLoop",
        reason: "A restart now and then is supervision at work. A loop that backs off to 30 s still makes ten.",
        keep_firing_for: minutes(1),
        window: Some(minutes(5)),
        levels: &[Level::warning(
            Signal::Restarts,
            5.0,
            AT_ONCE,
            [
                "{type} restarted {value} times in {window}",
                "Actors of type {type}, in {process}, failed and were restarted {value} times in the last {window}.",
            ],
        )],
    },
    Definition {
        name: "ActorProcessLost",
        reason: "An unhandled SIGTERM looks like a crash, so one death never pages, and warns only if nothing replaces it.",
        keep_firing_for: minutes(1),
        window: Some(minutes(15)),
        levels: &[
            Level::warning(
                Signal::Dead,
                0.0,
                minutes(1),
                ["{process} is gone", "{process} died without a clean exit, and no successor has started for {hold}."],
            ),
            Level::critical(
                Signal::Crashes,
                2.0,
                AT_ONCE,
                [
                    "{process} died {value} times in {window}",
                    "{process} died without a clean exit {value} times in the last {window}, losing what was queued each time.",
                ],
            ),
        ],
    },
    Definition {
        name: "TelemetryDegraded",
        reason: "The app is not harmed, so it can wait. The hold is longer than the window, so one burst is not enough.",
        keep_firing_for: minutes(1),
        window: Some(minutes(2)),
        levels: &[Level::warning(
            Signal::Degraded,
            0.0,
            minutes(5),
            [
                "actorscope cannot see all of {process}: {reason}",
                "For {hold}, part of {process} has gone unmeasured, so other alerts may be missed. The reason is {reason}, \
             which counts {value}.",
            ],
        )],
    },
    Definition {
        name: "CollectorDown",
        reason: "The app is not harmed, but no other alert can fire. The hold outlasts a restart of the collector.",
        keep_firing_for: AT_ONCE,
        window: Some(minutes(1)),
        levels: &[Level::warning(
            Signal::Silent,
            0.0,
            minutes(2),
            [
                "The collector of {process} is down",
                "The collector of {process} has not been heard from for {hold} or more. Until it is back, no actor of it can page.",
            ],
        )],
    },
];

//! What an alert is made of. Each file in `alerts/` gives one [`Definition`].

use std::time::Duration;

use actorscope::Profile;

use super::{
    case::{ActorCase, Finding, HangCase, ProcessCase},
    promql::Selector,
    template,
};
use crate::{
    report::{ActorReport, HangReport, Health, Metric, ProcessReport, Severity, TypeReport, UnixTime},
    text::format::exact_time,
};

#[derive(Debug)]
pub(crate) struct Definition {
    pub(crate) name: &'static str,
    /// Its Markdown.
    pub(crate) runbook: &'static str,
    /// Why its defaults are what they are.
    #[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "only the bundle gives it"))]
    pub(crate) reason: &'static str,
    /// How long it goes on firing after its condition last held, so that it does not flap.
    pub(crate) keep_firing_for: Duration,
    /// What it looks back over, if it does.
    pub(crate) window: Option<Duration>,
    /// The warning, the page, or the warning and then the page.
    pub(crate) levels: &'static [Level],
    /// From 1 to 99. Within a severity, the views show the higher first.
    pub(super) rank: u8,
    /// What a row with this trouble is called.
    pub(super) state: &'static str,
    pub(crate) recording: Recording,
    /// How the views find it, with no hold to wait for.
    pub(super) problems: &'static [Finder],
}

/// When an alert's trouble is recorded as an incident, and that incident's title. In a title, `{who}` is the culprit and
/// `{in}` the message that it was handling.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Recording {
    /// Work has stopped, so it is recorded as soon as it is a problem, though it may never alert.
    AtOnce(&'static str),
    /// It is a level that a healthy service passes for a moment, so it is recorded only once the alert fires.
    OnceFiring(&'static str),
    /// It is about the watching, and not about the app.
    Never,
}

#[derive(Debug)]
pub(crate) struct Level {
    pub(crate) severity: Severity,
    /// What a threshold that was set for an actor type is compared with.
    pub(crate) signal: &'static Signal,
    /// The same number for fewer mailboxes: under the default threshold, and under one that was set for all types.
    pub(super) narrower: Option<[&'static Signal; 2]>,
    /// Whether a general threshold above the default counts as not set, so that asking for fewer pages cannot give more.
    pub(super) widens_only_if_lowered: bool,
    /// It takes the place of any threshold but one that was set for the actor's type.
    pub(super) own_threshold: Option<&'static OwnThreshold>,
    threshold: f64,
    staging_threshold: Option<f64>,
    pub(crate) hold: Duration,
    /// These two are [templates](super::template).
    pub(crate) summary: &'static str,
    pub(crate) description: &'static str,
}

/// A threshold that an actor's code has stated.
#[derive(Debug)]
pub(crate) struct OwnThreshold {
    pub(super) of: fn(&ActorReport) -> Option<f64>,
    pub(crate) metric: &'static Metric,
}

/// The number that a level compares with its threshold, as the collector finds it and as Prometheus does.
#[derive(Debug)]
pub(crate) struct Signal {
    pub(crate) unit: Unit,
    /// Whether reaching the threshold is enough, or it has to be passed.
    pub(crate) includes_threshold: bool,
    pub(super) measure: Measure,
    /// The number or, for [`Unit::State`], the whole condition.
    pub(crate) promql: fn(&Selector) -> String,
}

/// Where a report has a signal's number. A count is judged by how far it has risen in the alert's window.
#[derive(Debug)]
pub(super) enum Measure {
    Actor(fn(&ActorReport) -> Option<f64>),
    Hang(fn(&HangReport) -> Option<f64>),
    TypeCount(fn(&TypeReport) -> u64),
    Process(fn(&ProcessReport) -> f64),
    ProcessCount(fn(&ProcessReport) -> u64),
    /// The moments at which something happened. Those in the alert's window are counted.
    ProcessEvents(fn(&ProcessReport) -> &[UnixTime]),
    Collector(fn(&Health) -> f64),
    /// Several numbers, each of which alerts by itself, with its name as the label `reason`.
    ByReason(&'static [(&'static str, Measure)]),
    /// Only a back end can see it.
    BackEndOnly,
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

/// One way in which an alert shows as a problem. An actor has one problem at most: that of the highest rank.
#[derive(Debug)]
pub(super) enum Finder {
    /// Looks at each actor that has stopped, unless the actor that it waits on is shown.
    StoppedActor(fn(&ActorCase<'_>) -> Option<Finding>),
    /// Looks at each other actor.
    MovingActor(fn(&ActorCase<'_>) -> Option<Finding>),
    /// Looks at each hang that has a value for one of the alert's signals.
    Hang(fn(&HangCase<'_>) -> Option<Finding>),
    Process(fn(&ProcessCase<'_>) -> Option<Finding>),
    Collector(fn(&Health) -> Vec<Finding>),
    /// Only a watch over time shows it, so it is a problem while the alert fires with this severity.
    WhileFiring(Severity),
}

impl Definition {
    /// Whether it says that work has stopped, and not just slowed or piled up.
    pub(crate) fn is_stop(&self) -> bool {
        matches!(self.recording, Recording::AtOnce(_))
    }

    /// `who` is the culprit, and `message_type` what it was handling.
    pub(crate) fn incident_title(&self, who: &str, message_type: Option<&str>) -> String {
        let (Recording::AtOnce(title) | Recording::OnceFiring(title)) = self.recording else { return who.into() };
        template::fill(title, &|blank| match blank {
            "who" => who.into(),
            _ => message_type.map(|message| format!(" in {message}")).unwrap_or_default(),
        })
    }
}

impl Signal {
    /// Whether it has a `pid`.
    pub(crate) fn is_of_actor(&self) -> bool {
        matches!(self.measure, Measure::Actor(_))
    }

    /// Whether it is about a lock, a thread or the like, whose name is then the `actor_type`.
    pub(crate) fn is_of_hang(&self) -> bool {
        matches!(self.measure, Measure::Hang(_))
    }

    /// Whether it has an `actor_type`.
    pub(crate) fn is_of_type(&self) -> bool {
        self.is_of_actor() || self.is_of_hang() || matches!(self.measure, Measure::TypeCount(_))
    }

    /// Whether it always has a `process`.
    #[cfg(feature = "cli")]
    pub(crate) fn is_of_process(&self) -> bool {
        self.is_of_type()
            || matches!(self.measure, Measure::Process(_) | Measure::ProcessCount(_) | Measure::ProcessEvents(_))
    }
}

impl Unit {
    /// A threshold as settings have it.
    pub(crate) fn exact(self, value: f64) -> String {
        match self {
            Self::Seconds => exact_time(Duration::from_secs_f64(value)),
            Self::Share => format!("{}%", (value * 1e8).round() / 1e6),
            Self::Count | Self::State => value.to_string(),
        }
    }
}

impl Level {
    pub(super) fn threshold(&self, profile: Profile) -> f64 {
        self.staging_threshold.filter(|_| profile == Profile::Staging).unwrap_or(self.threshold)
    }

    /// Each signal that its threshold may be compared with.
    pub(super) fn signals(&self) -> impl Iterator<Item = &'static Signal> + use<> {
        let narrower = self
            .narrower
            .into_iter()
            .flat_map(|[one, other]| [Some(one), (!std::ptr::eq(one, other)).then_some(other)]);
        [self.signal].into_iter().chain(narrower.flatten())
    }

    /// `words` are the summary and the description.
    pub(super) const fn warning(
        signal: &'static Signal,
        threshold: f64,
        hold: Duration,
        words: [&'static str; 2],
    ) -> Self {
        let [summary, description] = words;
        Self {
            severity: Severity::Warning,
            signal,
            narrower: None,
            widens_only_if_lowered: false,
            own_threshold: None,
            threshold,
            staging_threshold: None,
            hold,
            summary,
            description,
        }
    }

    pub(super) const fn critical(
        signal: &'static Signal,
        threshold: f64,
        hold: Duration,
        words: [&'static str; 2],
    ) -> Self {
        Self { severity: Severity::Critical, ..Self::warning(signal, threshold, hold, words) }
    }

    pub(super) const fn narrowed(self, by_default: &'static Signal, if_set_for_all: &'static Signal) -> Self {
        Self { narrower: Some([by_default, if_set_for_all]), ..self }
    }

    pub(super) const fn widening_only_if_lowered(self) -> Self {
        Self { widens_only_if_lowered: true, ..self }
    }

    pub(super) const fn or_stated(self, own_threshold: &'static OwnThreshold) -> Self {
        Self { own_threshold: Some(own_threshold), ..self }
    }

    pub(super) const fn in_staging(self, threshold: f64) -> Self {
        Self { staging_threshold: Some(threshold), ..self }
    }
}

pub(super) const AT_ONCE: Duration = Duration::ZERO;
/// How long a page that mutes other alerts goes on firing. If it ended before them, they would be let out after the
/// recovery, with stale texts.
pub(super) const OUTLASTS_MUTED_ALERTS: Duration = Duration::from_mins(3);

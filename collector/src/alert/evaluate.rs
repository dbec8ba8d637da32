//! Judges reports by the rules, as Prometheus would: a condition has to hold without a break to fire, and has to be
//! absent without a break to resolve.

use std::{
    collections::{HashMap, VecDeque},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::{Duration, SystemTime},
};

use actorscope::{QueueKind, RejectReason, read::ProcessStatus};

use super::{
    Rule,
    table::{self, DEGRADATIONS, Signal, Unit},
};
use crate::{
    Config,
    report::{ActorReport, Alert, Cause, ProcessReport, Report, Stall, TypeReport},
    words,
};

/// A counter's history has at most about this many points in its window.
const RISE_POINTS: u32 = 60;

type Labels = Vec<(&'static str, String)>;

#[derive(Debug)]
pub(crate) struct Evaluator {
    config: Arc<Config>,
    /// By the rule's place, and a hash of the labels, which spares a copy of them until the alert fires.
    active: HashMap<(usize, u64), Active>,
    /// By a hash of the signal and the labels.
    rises: HashMap<u64, Rise>,
    hasher: RandomState,
    first_look: Option<Duration>,
}

#[derive(Debug)]
struct Active {
    first_met: Duration,
    last_met: Duration,
    firing: Option<Alert>,
}

/// What a signal's value is about.
#[derive(Clone, Copy, Default)]
struct Subject<'a> {
    process: Option<&'a ProcessReport>,
    of_type: Option<&'a TypeReport>,
    actor: Option<&'a ActorReport>,
    reason: Option<&'static str>,
}

impl Evaluator {
    pub(crate) fn new(config: Arc<Config>) -> Self {
        Self { config, active: HashMap::new(), rises: HashMap::new(), hasher: RandomState::new(), first_look: None }
    }

    /// The alerts that are firing, the most severe first. `now` is on any steady clock.
    pub(crate) fn evaluate(&mut self, report: &Report, now: Duration) -> Arc<[Alert]> {
        let Self { config, active, rises, hasher, first_look } = self;
        let watched = now.saturating_sub(*first_look.get_or_insert(now));
        let rules = config.alerts.rules.all();
        for (place, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.is_on) {
            let rise = |subject: Subject<'_>, count| {
                let rise = rises.entry(hasher.hash_one((rule.level.signal, subject.label_values()))).or_default();
                // A process's series end between the deaths of a slow crash loop.
                let kept_for = if rule.level.signal == Signal::Crashes { rule.window } else { Duration::ZERO };
                rise.kept_until = rise.kept_until.max(now + kept_for);
                rise.observe(count, now, rule.window) as f64
            };
            measure(rule, report, rise, |subject, value| {
                if !rule.is_met_by(value) {
                    return;
                }
                let new = Active { first_met: now, last_met: now, firing: None };
                let state = active.entry((place, hasher.hash_one(subject.label_values()))).or_insert(new);
                state.last_met = now;
                if state.firing.is_some() || now.saturating_sub(state.first_met) >= rule.hold {
                    let since = state.firing.as_ref().map(|alert| alert.since);
                    let alert = subject.alert(rule, value, since.unwrap_or_else(SystemTime::now), watched, config);
                    if since.is_none() {
                        let (severity, summary) = (alert.severity.as_str(), alert.summary.as_str());
                        tracing::info!(alert = alert.name, severity, summary, "an alert is firing");
                    }
                    state.firing = Some(alert);
                }
            });
        }
        rises.retain(|_, rise| now <= rise.kept_until);
        active.retain(|&(place, _), Active { last_met, firing, .. }| {
            let stays = *last_met == now || (firing.is_some() && now < *last_met + rules[place].keep_firing_for);
            if let Some(alert) = firing.as_ref().filter(|_| !stays) {
                let (severity, summary) = (alert.severity.as_str(), alert.summary.as_str());
                tracing::info!(alert = alert.name, severity, summary, "an alert has resolved");
            }
            stays
        });
        let mut firing = Vec::from_iter(active.iter().filter_map(|(key, state)| Some((key.0, state.firing.as_ref()?))));
        firing.sort_unstable_by_key(|&(place, alert)| {
            (std::cmp::Reverse(alert.severity), alert.cause == Some(Cause::WaitingOnActor), place, &alert.labels)
        });
        firing.into_iter().map(|(_, alert)| alert.clone()).collect()
    }
}

/// Gives `found` every value that a rule's signal has in a report. `rise` turns a count into its rise over the window.
fn measure<'a>(
    rule: &Rule,
    report: &'a Report,
    mut rise: impl FnMut(Subject<'a>, u64) -> f64,
    mut found: impl FnMut(Subject<'a>, f64),
) {
    let signal = rule.level.signal;
    let [untracked, samples_lost, series_limited, unreadable] = DEGRADATIONS.map(Some);
    for process in &report.processes {
        let subject = Subject { process: Some(process), ..Subject::default() };
        let is_live = process.status == ProcessStatus::Running;
        match signal {
            Signal::Dead => found(subject, f64::from(process.status == ProcessStatus::Crashed)),
            Signal::Crashes => found(subject, rise(subject, process.crashes.count)),
            Signal::Degraded => {
                found(
                    Subject { reason: untracked, ..subject },
                    if is_live { process.untracked_mailboxes as f64 } else { 0.0 },
                );
                found(Subject { reason: samples_lost, ..subject }, rise(subject, process.samples_lost));
            }
            _ => {}
        }
        for of_type in process.types.iter().filter(|of_type| signal.is_of_type() && rule.covers(&of_type.name)) {
            let (subject, counters) = (Subject { of_type: Some(of_type), ..subject }, &of_type.counters);
            match signal {
                Signal::Losses => {
                    let refused =
                        [RejectReason::Full, RejectReason::Timeout].map(|why| counters.rejected[why as usize]);
                    let lost = refused.into_iter().chain([counters.evicted, counters.abandoned]);
                    found(subject, rise(subject, lost.fold(0, u64::saturating_add)));
                }
                Signal::Restarts => found(subject, rise(subject, counters.restarts)),
                _ if is_live => {
                    for actor in &of_type.actors {
                        let subject = Subject { actor: Some(actor), ..subject };
                        of_actor(signal, actor).into_iter().for_each(|value| found(subject, value));
                    }
                }
                _ => {}
            }
        }
    }
    if signal == Signal::Degraded {
        found(Subject { reason: series_limited, ..Subject::default() }, report.series_limited_processes() as f64);
        found(Subject { reason: unreadable, ..Subject::default() }, report.health.unreadable_segments as f64);
    }
}

fn of_actor(signal: Signal, actor: &ActorReport) -> Option<f64> {
    let queue = actor.queues[QueueKind::User as usize];
    Some(match signal {
        Signal::DwellP95 => queue?.dwell?[1].as_secs_f64(),
        Signal::Length => queue?.length as f64,
        Signal::Suspended => actor.is_suspended?.into(),
        Signal::Stalled => actor.stalled?.as_secs_f64(),
        Signal::Deadlocked => (actor.stall.as_ref()?.cause == Cause::Deadlock).into(),
        Signal::HandlerRunning => actor.handler_running?.as_secs_f64(),
        Signal::Fill => queue?.length as f64 / actor.capacity.filter(|&most| most > 0)? as f64,
        _ => return None,
    })
}

impl Subject<'_> {
    fn label_values(&self) -> [Option<&str>; 5] {
        [
            self.process.map(|process| &*process.system),
            self.process.map(|process| &*process.name),
            self.of_type.map(|of_type| &*of_type.name),
            self.actor.map(|actor| &*actor.pid),
            self.reason,
        ]
    }

    fn labels(&self) -> Labels {
        let labels = ["actor_system", "process", "actor_type", "pid", "reason"].into_iter().zip(self.label_values());
        labels.filter_map(|(name, value)| Some((name, value?.into()))).collect()
    }

    fn alert(&self, rule: &Rule, value: f64, since: SystemTime, watched: Duration, config: &Config) -> Alert {
        let stall = self.actor.and_then(|actor| actor.stall.as_ref());
        let (actor_type, pid) = (self.of_type.map_or("", |it| &it.name), self.actor.map_or("", |it| &it.pid));
        let blank = |name: &str| match name {
            "actor" => format!("{actor_type}/{pid}"),
            "type" => actor_type.into(),
            "process" => self.process.map_or("its folder".into(), |it| format!("{} on {}", it.system, it.name)),
            "reason" => self.reason.unwrap_or_default().into(),
            "why" => why(stall),
            "behind" => stall
                .filter(|it| it.cause == Cause::WaitingOnActor)
                .map_or_else(String::new, |stall| table::fill(table::BEHIND, &|_| stall.root.clone())),
            "window" if watched < rule.window => words::time(watched),
            "value" => match rule.level.signal.unit() {
                Unit::Seconds => words::seconds(value),
                Unit::Share => format!("{:.0}%", value * 100.0),
                Unit::Count | Unit::State => words::count(value as u64),
            },
            _ => rule.blank(name),
        };
        Alert {
            name: rule.alert.name,
            severity: rule.level.severity,
            labels: self.labels(),
            summary: table::fill(rule.level.summary, &blank),
            description: table::fill(rule.level.description, &blank),
            cause: stall.map(|stall| stall.cause),
            runbook_url: config.alerts.runbook_url(rule.alert.name),
            since,
        }
    }
}

fn why(stall: Option<&Stall>) -> String {
    let labels = stall.map(Stall::labels).unwrap_or_default();
    let label = |name: &str| crate::catalog::STALL_INFO.labels.iter().position(|label| *label == name);
    table::fill(table::why(stall.map(|it| it.cause)), &|name| label(name).map_or("", |place| labels[place]).into())
}

#[derive(Debug, Default)]
struct Rise {
    /// A counter's values within a window, each with when it was last seen.
    values: VecDeque<(u64, Duration)>,
    kept_until: Duration,
}

impl Rise {
    /// Returns how far the count is above its lowest in the window.
    fn observe(&mut self, count: u64, now: Duration, window: Duration) -> u64 {
        // A quiet process is looked at only once a second, and a window may be no longer than that.
        let last_look = self.values.back().map_or(now, |&(_, seen)| seen);
        match self.values.back_mut() {
            Some((last, seen)) if *last == count => *seen = now,
            Some((last, _)) if *last > count => self.values = [(count, now)].into(),
            Some((_, seen)) if now < *seen + window / RISE_POINTS => {}
            _ => self.values.push_back((count, now)),
        }
        while self.values.pop_front_if(|(_, seen)| *seen + window < now && *seen < last_look).is_some() {}
        self.values.front().map_or(0, |(lowest, _)| count - lowest)
    }
}

#[test]
fn a_rise_between_two_looks_counts_however_short_the_window() {
    let mut rise = Rise::default();
    let mut at = |ms, count| rise.observe(count, Duration::from_millis(ms), Duration::from_secs(1));
    assert_eq!([at(0, 5), at(1001, 5), at(2002, 8), at(3003, 8)], [0, 0, 3, 0]);
}

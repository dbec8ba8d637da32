//! Judges reports by the rules, as Prometheus would: a condition has to hold without a break to fire, and has to be
//! absent without a break to resolve.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use super::{
    AlertSettings, Rule,
    alerts::{actor_deadlock, lock_stuck, process_frozen},
    definition::{Measure, Unit},
    last_look::{self, LastLook, WatchedCounts},
    rise::Rise,
    template,
};
use crate::{
    report::{
        ActorReport, Alert, AlertRecord, Cause, Chain, HangReport, ProcessReport, Report, Stall, Subject, TypeReport,
        UnixTime,
    },
    text::format,
};

/// A rule's place, and a hash of the labels. The hash spares a copy of the labels until the alert fires.
type Key = (usize, u64);

#[derive(Debug)]
pub(crate) struct Evaluator {
    settings: Arc<AlertSettings>,
    /// The conditions that are met, and the alerts that still fire.
    active: HashMap<Key, Active>,
    rises: HashMap<Key, Rise>,
    hasher: RandomState,
    last_look: Option<LastLook>,
}

#[derive(Clone, Debug)]
struct Active {
    first_met: Duration,
    last_met: Duration,
    firing: Option<Box<AlertRecord>>,
}

impl Active {
    /// `None` if the condition is not met now.
    fn met_for(&self, now: Duration) -> Option<Duration> {
        (self.last_met == now).then(|| now.saturating_sub(self.first_met))
    }
}

/// How near an alert is to the root of the trouble, the nearest first. `alertmanager.yml` picks a title in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Blame {
    FreezeOrDeadlock,
    Own,
    LockBehindMailbox,
    MailboxHeldUp,
}

impl Blame {
    fn of(alert: &AlertRecord) -> Self {
        let is_lock = alert.name == lock_stuck::ALERT.name;
        match alert.cause {
            _ if [&process_frozen::ALERT, &actor_deadlock::ALERT].iter().any(|it| it.name == alert.name) => {
                Self::FreezeOrDeadlock
            }
            Some(Cause::Deadlock) if is_lock => Self::FreezeOrDeadlock,
            Some(Cause::WaitingOnActor) if is_lock => Self::LockBehindMailbox,
            Some(Cause::WaitingOnActor | Cause::WaitingOnLock | Cause::ExecutorStopped)
                if alert.labels.pid.is_some() =>
            {
                Self::MailboxHeldUp
            }
            _ => Self::Own,
        }
    }
}

/// The part of a report that a value is about.
#[derive(Clone, Copy, Default)]
struct Target<'a> {
    process: Option<&'a ProcessReport>,
    of_type: Option<&'a TypeReport>,
    actor: Option<&'a ActorReport>,
    hang: Option<&'a HangReport>,
    reason: Option<&'static str>,
}

impl Evaluator {
    pub(crate) fn new(settings: Arc<AlertSettings>) -> Self {
        Self { settings, active: HashMap::new(), rises: HashMap::new(), hasher: RandomState::new(), last_look: None }
    }

    /// Goes on from the counts that an earlier collector had, `age` before the time zero.
    pub(crate) fn resume(&mut self, counts: WatchedCounts, age: Duration) {
        self.last_look = Some(LastLook { counts, age, at: Duration::ZERO });
    }

    /// The counts of the last evaluation.
    pub(crate) fn counts(&self) -> WatchedCounts {
        self.last_look.as_ref().map(|look| look.counts.clone()).unwrap_or_default()
    }

    /// Changes the rules. Holds, rises and firing alerts carry on under the new ones, unless those are off.
    pub(crate) fn reconfigure(&mut self, settings: Arc<AlertSettings>) {
        let old = std::mem::replace(&mut self.settings, settings);
        let (old, new) = (old.rules.all(), self.settings.rules.all());
        // Only a firing alert knows its actor type. Other states go to every rule of their level, and the next
        // evaluation drops the copies whose rule does not cover the type.
        let successors = |place: usize| {
            let is_alike = move |rule: &Rule| {
                rule.alert.name == old[place].alert.name && std::ptr::eq(rule.level, old[place].level)
            };
            new.iter().enumerate().filter(move |(_, rule)| rule.is_on && is_alike(rule))
        };
        for ((place, labels), rise) in std::mem::take(&mut self.rises) {
            let of_same_count = successors(place).filter(|(_, rule)| std::ptr::eq(rule.signal(), old[place].signal()));
            self.rises.extend(of_same_count.map(|(place, _)| ((place, labels), rise.clone())));
        }
        for ((place, labels), active) in std::mem::take(&mut self.active) {
            let actor_type = active.firing.as_ref().and_then(|alert| alert.labels.actor_type.as_deref());
            let mut rules =
                successors(place).filter(|(_, rule)| actor_type.is_none_or(|it| rule.covers(it))).peekable();
            if let (None, Some(AlertRecord { name, severity, summary, .. })) = (rules.peek(), active.firing.as_deref())
            {
                tracing::info!(alert = &**name, severity = severity.as_str(), summary, "an alert has been turned off");
            }
            self.active.extend(rules.map(|(place, _)| ((place, labels), active.clone())));
        }
    }

    /// The alerts that are firing, the most severe first. `now` is on any steady clock.
    pub(crate) fn evaluate(&mut self, report: &Report, now: Duration) -> Vec<Alert> {
        let settings = self.settings.clone();
        let rules = settings.rules.all();
        // Every rule looks at one process before the next is loaded into the cache.
        for process in report.processes.iter().map(|process| Some(&**process)).chain([None]) {
            for (place, rule) in rules.iter().enumerate().filter(|(_, rule)| rule.is_on) {
                self.apply(place, &rule.signal().measure, Target { process, ..Target::default() }, report, now);
            }
        }

        self.last_look = Some(LastLook { counts: WatchedCounts::of(report), age: Duration::ZERO, at: now });
        self.rises.retain(|_, rise| now <= rise.kept_until);
        self.active.retain(|&(place, _), Active { last_met, firing, .. }| {
            let stays = *last_met == now || (firing.is_some() && now < *last_met + rules[place].keep_firing_for);
            if let Some(AlertRecord { name, severity, summary, .. }) = firing.as_deref().filter(|_| !stays) {
                tracing::info!(alert = &**name, severity = severity.as_str(), summary, "an alert has resolved");
            }
            stays
        });
        let firing = self.active.iter().filter_map(|(key, it)| Some((key.0, it.firing.as_deref()?, it.met_for(now))));
        let mut firing = Vec::from_iter(firing);
        firing.sort_unstable_by_key(|&(place, alert, _)| {
            (Reverse(alert.severity), Blame::of(alert), place, &alert.labels)
        });
        let unmet = firing.iter().filter(|(.., met_for)| met_for.is_none()).map(|(_, alert, _)| &alert.labels);
        let running = running_actors(report, unmet.collect());
        let alert = |(_, alert, met_for): (_, &AlertRecord, Option<Duration>)| {
            let record = AlertRecord {
                recovered: (met_for.is_none() && running.contains(&alert.labels)).then_some(true),
                met_for,
                ..alert.clone()
            };
            Alert { record }
        };
        firing.into_iter().map(alert).collect()
    }

    /// Judges every value that a measure has in the target's process or, with no process, in the collector's health.
    fn apply(&mut self, place: usize, measure: &Measure, target: Target<'_>, report: &Report, now: Duration) {
        let settings = self.settings.clone();
        let rule = &settings.rules.all()[place];
        let types = target.process.iter().flat_map(|it| &it.actor_types).filter(|it| rule.covers(&it.actor_type));
        match (measure, target.process) {
            (Measure::Actor(value), Some(process)) if process.is_running() => {
                for (of_type, actor) in types.flat_map(|of_type| of_type.listed().map(move |actor| (of_type, actor))) {
                    if let Some(value) = value(actor) {
                        self.judge(
                            place,
                            rule,
                            Target { of_type: Some(of_type), actor: Some(actor), ..target },
                            value,
                            now,
                        );
                    }
                }
            }
            (Measure::Hang(value), Some(process)) if process.is_running() => {
                for hang in process.hangs.iter().filter(|hang| rule.covers(&hang.name)) {
                    if let Some(value) = value(hang) {
                        self.judge(place, rule, Target { hang: Some(hang), ..target }, value, now);
                    }
                }
            }
            (Measure::TypeCount(count), Some(process)) if !process.is_recalled => {
                for of_type in types {
                    let target = Target { of_type: Some(of_type), ..target };
                    let rise = self.rise(place, rule, target, count(of_type), now);
                    self.judge(place, rule, target, rise, now);
                }
            }
            (Measure::Process(value), Some(process)) => self.judge(place, rule, target, value(process), now),
            (Measure::ProcessCount(count), Some(process)) => {
                let rise = self.rise(place, rule, target, count(process), now);
                self.judge(place, rule, target, rise, now);
            }
            (Measure::ProcessEvents(times), Some(process)) => {
                let wall_clock = UnixTime::now();
                let recent = times(process).iter().take_while(|&&time| wall_clock.since(time) < rule.window);
                self.judge(place, rule, target, recent.count() as f64, now);
            }
            (Measure::Collector(value), None) => self.judge(place, rule, target, value(&report.health), now),
            (Measure::ByReason(measures), _) => {
                for (reason, measure) in *measures {
                    self.apply(place, measure, Target { reason: Some(reason), ..target }, report, now);
                }
            }
            _ => {}
        }
    }

    /// How far a count has risen in the rule's window. Its past is forgotten once it is absent.
    fn rise(&mut self, place: usize, rule: &Rule, target: Target<'_>, count: u64, now: Duration) -> f64 {
        let rise = self.rises.entry((place, self.hasher.hash_one(target.label_values()))).or_default();
        rise.kept_until = now;
        if let Some(owner @ (process, _)) = target.process.zip(target.of_type) {
            let baseline = || last_look::baseline(self.last_look.as_ref(), (rule, target.reason), owner, now);
            rise.follow(process.process_start_time_seconds, now, baseline);
        }
        rise.observe(count, now, rule.window) as f64
    }

    #[inline]
    fn judge(&mut self, place: usize, rule: &Rule, target: Target<'_>, value: f64, now: Duration) {
        if !rule.threshold_for(target.actor).is_met_by(value) {
            return;
        }
        let new = Active { first_met: now, last_met: now, firing: None };
        let state = self.active.entry((place, self.hasher.hash_one(target.label_values()))).or_insert(new);
        state.last_met = now;
        if state.firing.is_some() || now.saturating_sub(state.first_met) >= rule.hold {
            let mut alert = target.alert(rule, value, &self.settings);
            match &state.firing {
                Some(earlier) => alert.since = earlier.since,
                None => {
                    let (severity, summary) = (alert.severity.as_str(), alert.summary.as_str());
                    tracing::info!(alert = rule.alert.name, severity, summary, "an alert is firing");
                }
            }
            state.firing = Some(Box::new(alert));
        }
    }
}

/// Those of the subjects that are listed actors of a running process.
fn running_actors(report: &Report, subjects: HashSet<&Subject>) -> HashSet<Subject> {
    let names: HashSet<_> =
        subjects.iter().filter(|it| it.pid.is_some()).filter_map(|it| it.process.as_ref()).collect();
    let processes = report.processes.iter().filter(|process| process.is_running() && names.contains(&process.process));
    let actors = processes.flat_map(|it| it.actors().map(|(of_type, actor)| it.subject(Some(of_type), Some(actor))));
    actors.filter(|actor| subjects.contains(actor)).collect()
}

impl Target<'_> {
    fn label_values(&self) -> [Option<&str>; 5] {
        [
            self.process.map(|process| &*process.actor_system),
            self.process.map(|process| &*process.process),
            self.of_type.map(|of_type| &*of_type.actor_type).or(self.hang.map(|hang| &*hang.name)),
            self.actor.map(|actor| &*actor.pid),
            self.reason,
        ]
    }

    fn alert(&self, rule: &Rule, value: f64, settings: &AlertSettings) -> AlertRecord {
        let stall = self.actor.and_then(|actor| actor.stall_info.as_deref());
        let [_, _, actor_type, pid, reason] = self.label_values().map(Option::unwrap_or_default);
        let of_stall = |text| {
            let labels = Stall::LABELS.into_iter().zip(stall.map(Stall::label_values).unwrap_or_default());
            template::fill(text, &|name| labels.clone().find(|label| label.0 == name).unwrap_or_default().1.into())
        };
        let chain = stall.and_then(|stall| stall.chain.as_deref()).or(self.hang.map(|hang| &*hang.hang_info.0));
        let cause = stall.map(|stall| stall.cause).or(chain.map(|chain| chain.cause));
        let blank = |name: &str| match name {
            "actor" => format!("{actor_type}/{pid}"),
            "type" => actor_type.into(),
            "process" => self.process.map_or("its folder".into(), ProcessReport::name),
            "reason" => reason.into(),
            "why" | "why_no_reply" => match chain.map(Chain::text) {
                Some(steps) if cause.is_some_and(|it| self.hang.is_some() || template::chain_says_all(it)) => steps,
                Some(steps) => format!("{} {steps}", of_stall(template::why(name, cause))),
                None => of_stall(template::why(name, cause)),
            },
            "chain" => chain.map(|chain| format!(" {}", chain.text())).unwrap_or_default(),
            "root" => (chain.and_then(|chain| chain.root_place.as_deref()))
                .map(|place| template::fill(template::ROOT_IN_SUMMARY, &|_| place.into()))
                .unwrap_or_default(),
            "threshold" => rule.level.signal.unit.exact(rule.threshold_for(self.actor).value),
            "value" => match rule.level.signal.unit {
                Unit::Seconds => format::seconds(value),
                Unit::Share => format!("{:.0}%", value * 100.0),
                Unit::Count | Unit::State => format::count(value as u64),
            },
            _ => match template::special_words(name) {
                Some((special, words, otherwise)) => of_stall(if cause == Some(special) { words } else { otherwise }),
                None => rule.blank(name),
            },
        };
        let subject = self.process.map(|process| match self.hang {
            Some(hang) => process.subject_of(hang),
            None => process.subject(self.of_type, self.actor),
        });
        AlertRecord {
            name: rule.alert.name.into(),
            severity: rule.level.severity.into(),
            since: UnixTime::now(),
            labels: Subject { reason: self.reason.map(Cow::from), ..subject.unwrap_or_default() },
            summary: template::fill(rule.level.summary, &blank),
            description: template::fill(rule.level.description, &blank),
            cause,
            runbook_url: settings.runbook_url(rule.alert.name),
            ..AlertRecord::default()
        }
    }
}

//! Asks each alert what is wrong at this moment, and puts the answers in order, the worst first.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use actorscope::Profile;

use super::{
    AlertSettings, Definition, Rule, Rules, alerts,
    case::{ActorCase, Finding, HangCase, ProcessCase},
    definition::{Finder, Measure},
    states,
};
use crate::{
    report::{ActorReport, Cause, Chain, Health, Judge, ProblemRecord, ProcessReport, Subject, View},
    text::format::count,
};

/// Past this many problems of one alert in one actor type, the rest are only counted.
const MAX_ALIKE: usize = 3;

struct Found {
    alert: &'static Definition,
    subject: Subject,
    finding: Finding,
    chain: Option<Arc<Chain>>,
    /// At least this many actors of its type have the same trouble, though the view may not hold them all.
    at_least: u64,
}

impl Judge for AlertSettings {
    fn judge(&self, view: &mut View, health: &Health) {
        let found = self.find(view, health);
        states::assign(view, found.iter().map(|it| (&it.subject, it.alert, it.finding.severity.into())));
        view.problems = fold(once_for_each_root(found));
    }
}

impl AlertSettings {
    /// The problems of a view's processes. It is quicker than judging the view, since it gives the rows no states.
    pub(crate) fn problems(&self, view: &View) -> Vec<ProblemRecord> {
        fold(once_for_each_root(self.find(view, &Health::default())))
    }

    fn find(&self, view: &View, health: &Health) -> Vec<Found> {
        let mut found = Vec::new();
        for &alert in alerts::ALL {
            found.extend(alert.problems.iter().flat_map(|finder| beyond_actors(alert, finder, view, health)));
        }
        let mut by_rank = alerts::ALL.to_vec();
        by_rank.sort_by_key(|alert| Reverse(alert.rank));
        for process in view.processes.iter().filter(|process| process.is_running()) {
            of_actors(process, &by_rank, &self.rules, &mut found);
            of_hangs(process, &self.rules, &mut found);
        }
        let rank = |it: &Found| (it.finding.severity, it.alert.rank);
        found.sort_by(|a, b| rank(b).cmp(&rank(a)).then(b.finding.size.total_cmp(&a.finding.size)));
        found
    }
}

fn beyond_actors(alert: &'static Definition, finder: &Finder, view: &View, health: &Health) -> Vec<Found> {
    let found = |subject, finding| Found { alert, subject, finding, chain: None, at_least: 0 };
    match *finder {
        Finder::StoppedActor(_) | Finder::MovingActor(_) | Finder::Hang(_) => Vec::new(),
        Finder::Collector(find) => find(health).into_iter().map(|finding| found(Subject::default(), finding)).collect(),
        Finder::Process(find) => {
            let of_process = |process: &Arc<ProcessReport>| {
                let finding = find(&ProcessCase { process, all: &view.processes, now: view.time })?;
                // A live process's hangs are problems of their own.
                let last_hang = (!process.is_running()).then(|| process.last_hangs().next()).flatten();
                Some(Found {
                    chain: last_hang.map(|(_, chain)| chain.clone()),
                    ..found(process.subject(None, None), finding)
                })
            };
            view.processes.iter().filter_map(of_process).collect()
        }
        Finder::WhileFiring(severity) => {
            let firing = view.alerts.iter().filter(|it| it.name == alert.name && it.severity == severity.into());
            firing
                .map(|it| found(it.labels.clone(), Finding { severity, size: 0.0, text: it.summary.clone() }))
                .collect()
        }
    }
}

fn of_actors(process: &ProcessReport, by_rank: &[&'static Definition], rules: &Rules, found: &mut Vec<Found>) {
    let stalls = process.actors().filter_map(|(_, actor)| actor.stall_info.as_ref());
    let roots: HashSet<_> = stalls.filter(|stall| stall.waiting_on.is_some()).map(|stall| &stall.root).collect();
    let names = process.actors().filter(|_| !roots.is_empty()).map(|(of_type, actor)| of_type.name_of(actor));
    let shown_roots: HashSet<_> = names.filter(|name| roots.contains(name)).collect();

    for of_type in &process.actor_types {
        let lowest_first = |alert: &&'static Definition| {
            let in_force = rules.of(alert.name, Some(&of_type.actor_type)).filter(|rule| rule.is_on);
            let mut of_actors = Vec::from_iter(in_force.filter(|rule| rule.level.signal.is_of_actor()));
            of_actors.sort_by(|a, b| a.threshold.total_cmp(&b.threshold));
            of_actors
        };
        let rules = Vec::from_iter(by_rank.iter().flat_map(lowest_first));
        for actor in &of_type.actors {
            let is_root = !shown_roots.is_empty() && shown_roots.contains(&of_type.name_of(actor));
            // An actor that only waits is counted in the problem of its root.
            if !is_root && actor.stall_info.as_ref().is_some_and(|stall| shown_roots.contains(&stall.root)) {
                continue;
            }
            found.extend(rules.iter().find_map(|rule| {
                let case = ActorCase {
                    process,
                    of_type,
                    actor,
                    is_root,
                    value: value(rule, actor),
                    threshold: rule.threshold_for(Some(actor)),
                    reaches_plain_channels: rule.reaches_plain_channels(),
                    is_threshold_raised: rule.threshold > rule.level.threshold(Profile::Production),
                };
                let finding = rule.alert.problems.iter().find_map(|finder| match (finder, actor.stop()) {
                    (Finder::StoppedActor(find), Some(_)) | (Finder::MovingActor(find), None) => find(&case),
                    _ => None,
                })?;
                let is_stall = rule.alert.name == alerts::mailbox_stalled::ALERT.name;
                let at_least = of_type.mailboxes_stalled.filter(|_| is_stall).unwrap_or(0);
                Some(Found {
                    alert: rule.alert,
                    subject: process.subject(Some(of_type), Some(actor)),
                    finding,
                    chain: actor.stall_info.as_ref().and_then(|stall| stall.chain.clone()),
                    at_least,
                })
            }));
        }
    }
}

fn of_hangs(process: &ProcessReport, rules: &Rules, found: &mut Vec<Found>) {
    for hang in &process.hangs {
        found.extend(rules.on().filter(|rule| rule.covers(&hang.name)).find_map(|rule| {
            let (Measure::Hang(value), [Finder::Hang(find)]) = (&rule.signal().measure, rule.alert.problems) else {
                return None;
            };
            let finding = find(&HangCase {
                hang,
                value: value(hang)?,
                severity: rule.level.severity,
                threshold: rule.threshold_for(None),
                is_threshold_raised: rule.threshold > rule.level.threshold(Profile::Production),
            })?;
            let chain = Some(hang.hang_info.0.clone());
            Some(Found { alert: rule.alert, subject: process.subject_of(hang), finding, chain, at_least: 0 })
        }));
    }
}

/// Of the problems whose chains end at one root, keeps the most severe, and of those the one that starts furthest from it.
/// An actor's problem is dropped only if it waits for a lock. `found` has the worst first.
fn once_for_each_root(found: Vec<Found>) -> Vec<Found> {
    let root = |it: &Found| {
        let chain = it.chain.as_ref().filter(|chain| chain.root_place.is_some() && it.subject.actor_type.is_some())?;
        // A cycle has no root, and can be entered anywhere.
        let place = chain.root_place.clone().filter(|_| chain.cycle.is_none());
        Some((it.subject.actor_system.clone(), it.subject.process.clone(), chain.cause.as_str(), place, chain.cycle))
    };
    let mut best = HashMap::new();
    for (nth, it, root) in found.iter().enumerate().filter_map(|(nth, it)| Some((nth, it, root(it)?))) {
        let merit = (it.finding.severity, it.subject.pid.is_some(), it.chain.as_ref().map(|it| it.steps.len()));
        best.entry(root)
            .and_modify(|known| *known = (merit, Reverse(nth)).max(*known))
            .or_insert((merit, Reverse(nth)));
    }
    let is_kept = |(nth, it): &(usize, Found)| {
        let waits_for_lock = it.chain.as_ref().is_some_and(|chain| chain.first_wait == Some(Cause::WaitingOnLock));
        (it.subject.pid.is_some() && !waits_for_lock) || root(it).is_none_or(|root| best[&root].1 == Reverse(*nth))
    };
    found.into_iter().enumerate().filter(is_kept).map(|(_, it)| it).collect()
}

fn value(rule: &Rule, actor: &ActorReport) -> Option<f64> {
    let Measure::Actor(value) = rule.signal().measure else { return None };
    value(actor)
}

/// Replaces the later problems of a kind with one that counts them.
fn fold(found: Vec<Found>) -> Vec<ProblemRecord> {
    let kind = |it: &Found| (it.alert.name, Subject { pid: None, ..it.subject.clone() });
    let mut places = HashMap::new();
    let kinds = Vec::from_iter(found.iter().map(|it| {
        let next = places.len();
        *places.entry(kind(it)).or_insert(next)
    }));
    let (mut totals, mut seen) = (vec![0; places.len()], vec![0; places.len()]);
    kinds.iter().for_each(|&kind| totals[kind] += 1);

    let fold_one = |(Found { alert, mut subject, finding, mut chain, at_least }, kind): (Found, usize)| {
        seen[kind] += 1;
        let text = if seen[kind] <= MAX_ALIKE || totals[kind] == MAX_ALIKE + 1 {
            finding.text
        } else if seen[kind] == MAX_ALIKE + 1 {
            (subject.pid, chain) = (None, None);
            let of = subject.actor_type.as_ref().map(|actor_type| format!(" in {actor_type}")).unwrap_or_default();
            format!("and at least {} more like it{of}", count(at_least.max(totals[kind] as u64) - MAX_ALIKE as u64))
        } else {
            return None;
        };
        let (severity, runbook) = (finding.severity.into(), alert.name.into());
        Some(ProblemRecord { severity, text, runbook, subject, chain, incident: None })
    };
    found.into_iter().zip(kinds).filter_map(fold_one).collect()
}

//! Says what is wrong at this moment, in words, the worst first. One fault is one sentence, however many actors it hits.

use std::collections::{BTreeMap, HashSet};

use actorscope::Profile;

use super::{ActorView, AlertView, Problem, ProcessView, TypeView};
use crate::{
    alert::Rules,
    report::{Cause, Severity},
    words::{count, plural, seconds},
};

/// Past so many problems of one kind in one actor type, the rest are only counted.
const ALIKE: usize = 3;
/// The most actors that one sentence names.
const NAMED: usize = 4;

/// In the order of showing, within a severity.
const RUNBOOKS: [&str; 11] = [
    "ActorDeadlock",
    "MailboxStalled",
    "ActorProcessLost",
    "HandlerStuck",
    "MailboxSuspended",
    "MailboxBacklog",
    "MailboxNearlyFull",
    "MailboxDwellHigh",
    "ActorRestartLoop",
    "MessagesDropped",
    "TelemetryDegraded",
];

struct Finding {
    severity: Severity,
    runbook: &'static str,
    /// How bad it is among its kind.
    size: f64,
    text: String,
    /// Its system, process, type and pid, as far as they apply.
    whom: Vec<String>,
}

pub(super) fn find(
    processes: &[ProcessView],
    alerts: &[AlertView],
    troubles: &[String],
    rules: &Rules,
    now: f64,
) -> Vec<Problem> {
    let warning = |runbook, text: &str, whom| Finding {
        severity: Severity::Warning,
        runbook,
        size: 0.0,
        text: text.into(),
        whom,
    };
    let mut findings: Vec<_> = troubles.iter().map(|text| warning("TelemetryDegraded", text, Vec::new())).collect();
    for process in processes {
        let whom = || vec![process.actor_system.clone(), process.process.clone()];
        match &*process.status {
            "running" => findings.extend(of_actors(process, rules)),
            "crashed" => {
                let is_successor = |other: &ProcessView| other.is_running() && other.name() == process.name();
                let (severity, then) = match processes.iter().any(is_successor) {
                    true => (Severity::Warning, " and was replaced"),
                    false => (Severity::Critical, ""),
                };
                let ago = Some((now - process.last_seen).floor()).filter(|&ago| ago >= 2.0);
                let ago = ago.map(|ago| format!(" {} ago", seconds(ago))).unwrap_or_default();
                let others = process.process_crashes_total.saturating_sub(1);
                let before = if others > 0 {
                    format!(", after {}", plural(others, "other death", "other deaths"))
                } else {
                    String::new()
                };
                let text = format!(
                    "{} died without a clean exit{ago}{then}{before}; {}",
                    process.name(),
                    process.last_words()
                );
                findings.push(Finding {
                    severity,
                    size: process.last_seen,
                    ..warning("ActorProcessLost", &text, whom())
                });
            }
            _ => {}
        }
        if process.frozen.is_some() {
            let resume = process.os_pid.map(|id| format!("; `kill -CONT {id}` lets it go on")).unwrap_or_default();
            let text = format!("{} is frozen, by a signal or a debugger{resume}", process.name());
            findings.push(Finding {
                severity: Severity::Critical,
                size: f64::MAX,
                ..warning("MailboxStalled", &text, whom())
            });
        }
        if process.is_running() && process.untracked_mailboxes > 0 {
            let text = format!(
                "{} has {} that cannot be seen",
                process.name(),
                plural(process.untracked_mailboxes, "mailbox", "mailboxes")
            );
            findings.push(warning("TelemetryDegraded", &text, whom()));
        }
    }
    // Only a watch over time shows these.
    for alert in alerts {
        let is_crash_loop = alert.name == "ActorProcessLost" && alert.severity == Severity::Critical.as_str();
        if let Some(runbook) = RUNBOOKS.into_iter().find(|name| *name == alert.name)
            && (is_crash_loop || ["ActorRestartLoop", "MessagesDropped"].contains(&runbook))
        {
            let whom =
                ["actor_system", "process", "actor_type"].iter().map_while(|label| alert.labels.get(*label).cloned());
            let severity = if is_crash_loop { Severity::Critical } else { Severity::Warning };
            findings.push(Finding { severity, ..warning(runbook, &alert.summary, whom.collect()) });
        }
    }

    let rank = |it: &Finding| (std::cmp::Reverse(it.severity), RUNBOOKS.iter().position(|name| *name == it.runbook));
    findings.sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.size.total_cmp(&a.size)));
    fold(findings, processes).into_iter().map(Finding::into_problem).collect()
}

/// Replaces the later ones of a kind with one that counts them.
fn fold(findings: Vec<Finding>, processes: &[ProcessView]) -> Vec<Finding> {
    let kind = |it: &Finding| (it.runbook, it.whom.iter().take(3).cloned().collect::<Vec<_>>());
    let mut counts = BTreeMap::<_, [usize; 2]>::new();
    findings.iter().for_each(|finding| counts.entry(kind(finding)).or_default()[0] += 1);
    let fold_one = |finding: Finding| {
        let (runbook, whom) = kind(&finding);
        let [all, seen] = counts.get_mut(&(runbook, whom.clone()))?;
        *seen += 1;
        if *seen <= ALIKE || *all == ALIKE + 1 {
            return Some(finding);
        }
        let of = whom.get(2).map_or(String::new(), |actor_type| format!(" in {actor_type}"));
        // Only some of a type's actors are in a view, but all of its stalls are counted.
        let types = processes.iter().filter(|it| whom.starts_with(&[it.actor_system.clone(), it.process.clone()]));
        let of_type = types.flat_map(|it| &it.actor_types).find(|it| whom.get(2) == Some(&it.actor_type));
        let stalled = of_type.and_then(|it| it.mailboxes_stalled).filter(|_| runbook == "MailboxStalled");
        let more = stalled.unwrap_or(0).max(*all as u64) - ALIKE as u64;
        let text = format!("and at least {} more like it{of}", count(more));
        (*seen == ALIKE + 1).then_some(Finding { text, whom, ..finding })
    };
    findings.into_iter().filter_map(fold_one).collect()
}

fn of_actors(process: &ProcessView, rules: &Rules) -> Vec<Finding> {
    let stalls = || process.actors().filter_map(|(_, actor)| actor.stall_info.as_ref());
    let roots: HashSet<_> = stalls().filter(|stall| stall.waiting_on.is_some()).map(|stall| &stall.root).collect();
    let shown: HashSet<_> = process.actors().map(name).collect();
    let finding = |(of_type, actor): (&TypeView, &ActorView)| {
        let name = name((of_type, actor));
        let (severity, runbook, size, text) = match &actor.stall_info {
            // Its root speaks for it.
            Some(stall) if stall.root != name && shown.contains(&stall.root) => return None,
            Some(_) => weigh(stalled(process, &name, actor)?, &of_type.actor_type, actor, rules)?,
            None if roots.contains(&name) => {
                let text = format!("{name} is too slow for those that send to it{}", held_up(actor, 1));
                (Severity::Critical, "MailboxStalled", actor.actors_waiting.unwrap_or(0) as f64, text)
            }
            None => moving(&name, &of_type.actor_type, actor, rules)?,
        };
        let whom = [&process.actor_system, &process.process, &of_type.actor_type, &actor.pid].map(String::clone).into();
        Some(Finding { severity, runbook, size, text, whom })
    };
    process.actors().filter_map(finding).collect()
}

type Verdict = (Severity, &'static str, f64, String);

/// A stall is a warning until it would alert. Where the user has said that long ones are normal, it is nothing till then.
fn weigh(verdict: Verdict, actor_type: &str, actor: &ActorView, rules: &Rules) -> Option<Verdict> {
    let (severity, runbook, size, text) = verdict;
    let rule = rules.of(runbook, Some(actor_type)).find(|rule| rule.is_on)?;
    let holds_others_up = actor.actors_waiting.is_some();
    let lasted = if runbook == "MailboxStalled" && !holds_others_up {
        actor.mailbox_stalled_seconds?
    } else {
        actor.standstill_seconds()
    };
    match runbook == "ActorDeadlock" || rule.is_met_by(lasted) {
        true => Some((severity, runbook, size, text)),
        false if rule.threshold > rule.level.threshold(Profile::Production) => None,
        false => Some((Severity::Warning, runbook, size, text)),
    }
}

fn stalled(process: &ProcessView, name: &str, actor: &ActorView) -> Option<Verdict> {
    let stall = actor.stall_info.as_ref()?;
    let is = |cause: Cause| stall.cause == cause.as_str();
    let still = seconds(actor.standstill_seconds());
    let size = actor.actors_waiting.unwrap_or(0) as f64 * 1e9 + actor.standstill_seconds();
    if is(Cause::Deadlock) {
        return Some((Severity::Critical, "ActorDeadlock", size, deadlock(process, name, actor)));
    }
    let lead = match (&stall.waiting_on, &stall.message_type) {
        (Some(other), _) => format!("has taken no message for {still}, and waits on {other}"),
        (_, Some(message)) => format!("has been in {message} for {}", seconds(actor.handler_running_seconds?)),
        _ if is(Cause::Suspended) => format!("is suspended, and has taken no message for {still}"),
        _ if is(Cause::NotScheduled) => format!("has been ready for {still}, and no worker has run it"),
        _ => format!("has taken no message for {still}"),
    };
    let tail = held_up(actor, 1);
    let is_alone = tail.is_empty() && stall.message_type.is_some();
    let (severity, runbook) =
        if is_alone { (Severity::Warning, "HandlerStuck") } else { (Severity::Critical, "MailboxStalled") };
    Some((severity, runbook, size, format!("{name} {lead}{tail}")))
}

fn deadlock(process: &ProcessView, root: &str, actor: &ActorView) -> String {
    let is_member = |(_, other): &(&TypeView, &ActorView)| {
        other.stall_info.as_ref().is_some_and(|stall| stall.cause == Cause::Deadlock.as_str() && stall.root == root)
    };
    let members: BTreeMap<_, _> = process.actors().filter(is_member).map(|member| (name(member), member.1)).collect();
    let lasted = members.values().map(|member| member.standstill_seconds()).fold(actor.standstill_seconds(), f64::min);
    let next = |name: &String| members.get(name)?.stall_info.as_ref()?.waiting_on.clone().filter(|next| next != root);
    let cycle: Vec<_> = std::iter::successors(Some(root.to_owned()), next).take(NAMED + 1).collect();
    let with_message = |name: &String| match members.get(name).and_then(|member| member.message_type.as_ref()) {
        Some(message) => format!("{name} (in {message})"),
        None => name.clone(),
    };
    let chain = cycle.iter().take(NAMED).map(with_message).collect::<Vec<_>>();
    let how = match &chain[..] {
        [only] if members.len() <= 1 => format!("{only} waits on itself"),
        [one, other] if members.len() == 2 => format!("{one} and {other} wait on each other"),
        _ => format!("{}, and so on round a cycle", chain.join(" waits on ")),
    };
    let size = process.waits.iter().filter(|wait| wait.deadlocked && wait.root.to_string() == root).count();
    let lasted = if lasted > 0.0 { format!(" for {}", seconds(lasted)) } else { String::new() };
    format!("deadlock{lasted}: {how}{}", held_up(actor, size.max(members.len()).max(1) as u64))
}

/// What waits behind an actor, or behind the cycle of `members` that it is the root of.
fn held_up(actor: &ActorView, members: u64) -> String {
    let (own, waiting) = (actor.length(), actor.actors_waiting.unwrap_or(0).saturating_sub(members - 1));
    let all = actor.messages_behind.unwrap_or(own).max(own);
    let (it, queued) = if members > 1 { ("them", all) } else { ("it", own) };
    let parts = [
        (waiting > 0).then(|| format!("; {} on {it}", plural(waiting, "actor waits", "actors wait"))),
        (queued > 0).then(|| format!("; {} queued behind {it}", plural(queued, "message is", "messages are"))),
        (all > queued)
            .then(|| format!("; {} queued behind those that wait", plural(all - queued, "message is", "messages are"))),
    ];
    parts.into_iter().flatten().collect()
}

/// The first thing that would alert if it lasted.
fn moving(name: &str, actor_type: &str, actor: &ActorView, rules: &Rules) -> Option<Verdict> {
    let length = actor.length();
    let waiting = || plural(length, "message", "messages");
    let judge = |alert: &'static str, value: Option<f64>, text: &dyn Fn(f64) -> String| {
        let value = value?;
        let met = rules.of(alert, Some(actor_type)).filter(|rule| rule.is_on && rule.is_met_by(value));
        // With no hold behind it, a burst would be called an emergency.
        met.last().map(|_| (Severity::Warning, alert, value, text(value)))
    };
    let oldest = seconds(actor.mailbox_oldest_message_age_seconds.unwrap_or(0.0));
    let fill = actor.mailbox_capacity.filter(|&most| most > 1).map(|most| length as f64 / most as f64);
    // A look that starts after the last send cannot date a stall by itself, and has only the age to go by.
    let old = actor.mailbox_oldest_message_age_seconds.filter(|_| actor.dequeued_per_second == Some(0.0));
    let took_none =
        |_| format!("{name} has {} waiting, the oldest for {oldest}, and took none while watched", waiting());
    if let Some(verdict) = judge("MailboxStalled", old, &took_none) {
        return Some(verdict);
    }
    judge("MailboxSuspended", actor.mailbox_suspension_state.map(f64::from), &|_| {
        format!("{name} is suspended, with {} waiting", waiting())
    })
    .or_else(|| {
        judge("MailboxBacklog", Some(length as f64), &|_| {
            format!("{name} has {} waiting, the oldest for {oldest}", waiting())
        })
    })
    .or_else(|| {
        judge("MailboxNearlyFull", fill, &|fill| format!("{name} is {:.0}% full, with {}", fill * 100.0, waiting()))
    })
    .or_else(|| {
        let p95 = actor.dwell().map(|dwell| dwell.p95);
        judge("MailboxDwellHigh", p95, &|p95| format!("{name} keeps messages waiting: p95 is {}", seconds(p95)))
    })
}

fn name((of_type, actor): (&TypeView, &ActorView)) -> String {
    format!("{}/{}", of_type.actor_type, actor.pid)
}

impl ProcessView {
    /// What an ended process had running and queued.
    pub(crate) fn last_words(&self) -> String {
        let mut running: Vec<_> = self.actors().filter(|(_, actor)| actor.message_type.is_some()).collect();
        running.sort_by(|a, b| b.1.standstill_seconds().total_cmp(&a.1.standstill_seconds()));
        let mut parts = Vec::from_iter(running.iter().take(NAMED).map(|&(of_type, actor)| {
            let time = actor.handler_running_seconds.filter(|&time| time > 0.0);
            let time = time.map(|time| format!(" for {} or more", seconds(time))).unwrap_or_default();
            format!("{} was in {}{time}", name((of_type, actor)), actor.message_type.as_deref().unwrap_or_default())
        }));
        parts.extend(
            (running.len() > NAMED).then(|| format!("at least {} more were in handlers", running.len() - NAMED)),
        );
        let longest = self.actors().filter(|(_, actor)| actor.length() > 0).max_by_key(|(_, actor)| actor.length());
        let longest = longest.map(|found| format!(", {} for {}", count(found.1.length()), name(found)));
        parts.push(format!(
            "{} queued{}",
            plural(self.queued(), "message was", "messages were"),
            longest.unwrap_or_default()
        ));
        parts.join("; ")
    }
}

impl Finding {
    fn into_problem(self) -> Problem {
        let mut whom = self.whom.into_iter();
        let [actor_system, process, actor_type, pid] = std::array::from_fn(|_| whom.next());
        let (severity, runbook) = (self.severity.as_str().into(), self.runbook.into());
        Problem { severity, text: self.text, runbook, actor_system, process, actor_type, pid }
    }
}

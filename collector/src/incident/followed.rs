//! One fault that the collector follows: it is open, or has ended so lately that it may come back or leave a backlog.

use std::{borrow::Cow, sync::Arc, time::Duration};

use super::{
    event::Event,
    record::{self, Incident, Latency, VERSION, add_name},
    signs::{Shared, Sign, Stalls, stopped_seconds},
    snapshot,
};
use crate::{
    alert::{AlertSettings, Definition, alerts},
    report::{
        ActorReport, AlertRecord, Cause, CurrentIncident, Ending, Histogram, IncidentSummary, MAX_NAMED_ACTORS,
        Occurrence, ProblemRecord, ProcessReport, Status, Subject, Tone, TypeReport, UnixTime,
    },
    text::format::count,
};

/// A fault has ended once it has shown no sign for this long. A diagnosis can miss one poll.
const QUIET: Duration = Duration::from_secs(2);
/// A new collector needs longer to find a fault again.
const QUIET_AFTER_RESTART: Duration = Duration::from_secs(20);
/// A stall that began this long after the last sight of a stored one is another. An age is a lower bound.
const AGE_SLACK: Duration = Duration::from_secs(5);
/// The most kinds of level that a fault remembers having caused.
const MAX_EFFECTS: usize = 100;
/// For this long after a fault's end, its charts and latencies grow, since what it held up is taken only then.
pub(super) const SETTLING: Duration = Duration::from_secs(30);
/// For this long after a fault's end, backlogs among its actors belong to it, and a successor counts as a replacement.
pub(super) const AFTERMATH: Duration = Duration::from_mins(5);
/// The least and the most time between two writes of a record that changes only in its figures.
const SAVE_GAPS: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(30)];
/// The most types and locks whose latencies are kept.
const MAX_LATENCIES: usize = 4;

/// Its severity, whether its line is known, and then how many victims and messages wait.
type Badness = (Tone, bool, u64, u64);

#[derive(Debug)]
pub(super) struct Followed {
    /// It outlasts a change of id.
    pub(super) serial: u64,
    /// The latest occurrence, and those before it as one.
    latest: Incident,
    earlier: Option<Incident>,
    resource: Arc<[(String, String)]>,
    /// It ends at this time, on the evaluation's clock, unless another sign comes.
    quiet_at: Duration,
    opened_at: Duration,
    ended_at: Option<Duration>,
    /// How long before that it really ended, for a record that was stored.
    ended_before: Duration,
    badness: Badness,
    snapshot_at: Duration,
    /// When something other than a figure last changed, and when the record is next written.
    changed_at: Duration,
    save_at: Option<Duration>,
    /// Its histograms are those of an earlier collector, which this one's cannot be compared with.
    is_resumed: bool,
    /// It was stored, and this collector has seen no sign of it.
    pub(super) is_unconfirmed: bool,
    /// The alerts and actor types of the levels that have been put down to it.
    effects: Vec<(&'static str, Option<Arc<str>>)>,
    pub(super) now: Seen,
}

/// What the present evaluation has found of a fault.
#[derive(Debug, Default)]
pub(super) struct Seen {
    /// The fault itself shows, and not only what follows from it.
    pub(super) is_sustained: bool,
    pub(super) is_frozen: bool,
    pub(super) shared: Option<Shared>,
    pub(super) has_alert: bool,
    verdict: Option<&'static str>,
    problems: Vec<ProblemRecord>,
    needs_snapshot: bool,
    is_taken_over: bool,
}

impl Followed {
    pub(super) fn new(serial: u64, latest: Incident, resource: Arc<[(String, String)]>, now: Duration) -> Self {
        Self {
            serial,
            ended_at: latest.summary.ending.map(|_| now),
            ended_before: Duration::ZERO,
            latest,
            earlier: None,
            resource,
            quiet_at: now + QUIET,
            opened_at: now,
            badness: Badness::default(),
            snapshot_at: now,
            changed_at: now,
            save_at: Some(now),
            is_resumed: false,
            is_unconfirmed: false,
            effects: Vec::new(),
            now: Seen::default(),
        }
    }

    /// The record of a fault that has just been noticed. [`sustain`](Self::sustain) fills it in.
    pub(super) fn blank(sign: &Sign<'_>, process: &ProcessReport) -> Incident {
        let began = sign.began(process);
        let so_far = Occurrence { began, last_seen: process.last_seen };
        let summary = IncidentSummary {
            id: record::id(began, fastrand::u32(..)),
            process_start_time_seconds: process.process_start_time_seconds,
            began,
            count: 1,
            occurrences: vec![so_far],
            worst_occurrence: so_far,
            ..IncidentSummary::default()
        };
        Incident {
            version: VERSION,
            summary,
            latency_bounds_seconds: Histogram::bounds_seconds(),
            ..Incident::default()
        }
    }

    /// Goes on from what an earlier collector stored.
    pub(super) fn resume(serial: u64, stored: Incident, now: Duration) -> Self {
        let summary = &stored.summary;
        let length = stored.at_worst().into_iter().flat_map(|view| &view.processes).flat_map(|it| it.actors());
        let length =
            length.filter(|(_, actor)| Some(&actor.pid) == summary.subject.pid.as_ref()).map(|it| it.1.length());
        let badness = (summary.severity, summary.root_place.is_some(), summary.victim_count, length.max().unwrap_or(0));
        let ended_before = summary.ending.map(|_| UnixTime::now().since(summary.last_seen)).unwrap_or_default();
        let new = Self::new(serial, Incident { history: None, ..stored }, Arc::default(), now);
        let (quiet_at, is_resumed, is_unconfirmed) = (now + QUIET_AFTER_RESTART, true, true);
        Self { quiet_at, ended_before, badness, save_at: None, is_resumed, is_unconfirmed, ..new }
    }

    /// Makes this the next occurrence of a fault that had ended.
    pub(super) fn repeats(&mut self, before: &Self) {
        let (earlier, summary) = (before.record(), &mut self.latest.summary);
        if !summary.is_crash() {
            summary.began = summary.began.max(earlier.summary.last_seen);
            summary.worst_occurrence.began = summary.began;
            summary.occurrences = vec![summary.worst_occurrence];
        }
        (self.serial, self.earlier) = (before.serial, Some(earlier));
    }

    /// What was recorded has turned out to follow from the sign's fault, which takes its place and keeps its links.
    pub(super) fn give_way_to(&mut self, sign: &Sign<'_>, process: &ProcessReport) {
        let (summary, began) = (&mut self.latest.summary, sign.began(process));
        std::mem::take(&mut summary.culprit_types)
            .iter()
            .filter(|&it| Some(it) != sign.origin)
            .for_each(|it| add_name(&mut summary.victim_types, it));
        summary.culprits.clear();
        if let [only] = &mut summary.occurrences[..] {
            only.began = only.began.min(began);
            (summary.began, summary.worst_occurrence) = (only.began, *only);
        }
        (self.now.is_sustained, self.now.is_taken_over) = (false, true);
    }

    /// The summary of the latest occurrence alone.
    pub(super) fn summary(&self) -> &IncidentSummary {
        &self.latest.summary
    }

    pub(super) fn id(&self) -> &Arc<str> {
        &self.earlier.as_ref().unwrap_or(&self.latest).summary.id
    }

    pub(super) fn record(&self) -> Incident {
        self.earlier.as_ref().map_or_else(|| self.latest.clone(), |earlier| earlier.with_repeat(&self.latest))
    }

    pub(super) fn is_open(&self) -> bool {
        self.ended_at.is_none()
    }

    pub(super) fn ended_ago(&self, now: Duration) -> Option<Duration> {
        Some(now.saturating_sub(self.ended_at?) + self.ended_before)
    }

    /// How long ago it was noticed. That of a stored one is not known, and counts as long.
    pub(super) fn age(&self, now: Duration) -> Duration {
        if self.is_resumed { Duration::MAX } else { now.saturating_sub(self.opened_at) }
    }

    pub(super) fn has_snapshot(&self) -> bool {
        self.latest.first.is_some()
    }

    /// Whether a level's problem shows the fault itself. With no alert, a healthy service's bursts would keep it open.
    pub(super) fn is_shown_by_problems_of(&self, alert: &str) -> bool {
        (self.now.has_alert || self.is_resumed) && self.names_alert(alert)
    }

    fn names_alert(&self, alert: &str) -> bool {
        self.summary().alert_names.iter().any(|name| name == alert)
    }

    pub(super) fn has_alerted(&self) -> bool {
        [Some(&self.latest), self.earlier.as_ref()].into_iter().flatten().any(|it| !it.alerts.is_empty())
    }

    pub(super) fn is_stop(&self) -> bool {
        alerts::named(&self.summary().runbook).is_some_and(Definition::is_stop)
    }

    /// Takes a sign of the fault itself. The first of an evaluation is the worst, and says who is to blame.
    pub(super) fn sustain(&mut self, sign: &Sign<'_>, stalls: &Stalls<'_>, now: Duration) {
        let (process, is_first) = (stalls.process, !std::mem::replace(&mut self.now.is_sustained, true));
        let summary = &mut self.latest.summary;
        (self.quiet_at, self.is_unconfirmed) = (now + QUIET, false);
        extend(summary, process.last_seen);
        self.now.is_frozen |= sign.is_freeze();
        self.now.shared = self.now.shared.or(sign.shared());
        let hangs = stalls.hangs_like(sign).map(|hang| &hang.name);
        sign.origin.into_iter().chain(hangs).for_each(|name| add_name(&mut summary.culprit_types, name));
        // A victim's alert shows that the fault goes on, and says nothing of the culprit.
        if sign.is_victim && self.latest.first.is_some() {
            return;
        }

        let is_member = |cause: Option<Cause>| cause.is_some_and(Cause::is_deadlock);
        let (mut members, mut victims) = (Vec::new(), 0);
        for &(of_type, actor) in stalls.behind(sign) {
            if is_member(actor.stall_info.as_ref().map(|stall| stall.cause)) {
                add_name(&mut members, &of_type.name_of(actor));
                add_name(&mut summary.culprit_types, &of_type.actor_type);
            } else {
                victims += 1;
                add_name(&mut summary.victims, &of_type.name_of(actor));
                add_name(&mut summary.victim_types, &of_type.actor_type);
            }
        }
        let cycle = sign.actor.and_then(|actor| actor.cycle_members.get()).unwrap_or(1);
        let waiting = sign.actor.and_then(|it| it.actors_waiting.get()).map(|all| all.saturating_sub(cycle - 1));
        let locks = stalls.hangs_like(sign).filter_map(|hang| process.locks.iter().find(|lock| lock.name == hang.name));
        let locks = Vec::from_iter(locks);
        locks.iter().for_each(|lock| add_name(&mut summary.locks, &lock.name));
        let victims = locks.iter().map(|lock| lock.lock_waiters).fold(waiting.unwrap_or(victims), u64::saturating_add);
        summary.victim_count = summary.victim_count.max(victims);

        let badness =
            (sign.problem.severity, sign.root_place().is_some(), victims, sign.actor.map_or(0, |actor| actor.length()));
        // A diagnosis that gets better is written down at once. Otherwise a long fault has a snapshot ever less often.
        let is_clearer = self.latest.first.is_none()
            || (badness.0, badness.1) > (self.badness.0, self.badness.1)
            || self.now.is_taken_over;
        let gap = (summary.worst_occurrence.lasted() / 20).clamp(Duration::from_secs(1), SAVE_GAPS[1]);
        if is_first && (is_clearer || (badness >= self.badness && now >= self.snapshot_at + gap)) {
            (self.badness, self.snapshot_at, self.now.needs_snapshot) = (badness, now, true);
            self.now.problems.insert(0, sign.problem.clone());
            self.blame(sign, process, members, cycle);
            if is_clearer {
                self.note_change(now);
            }
        } else if !sign.is_victim && !self.now.is_frozen {
            sign.problem.subject.name().iter().for_each(|name| add_name(&mut summary.culprits, name));
        }
    }

    fn blame(&mut self, sign: &Sign<'_>, process: &ProcessReport, members: Vec<String>, cycle: u64) {
        let (summary, ProblemRecord { subject, severity, runbook, .. }) = (&mut self.latest.summary, &sign.problem);
        let names = if members.is_empty() { Vec::from_iter(subject.name()) } else { members };
        let who = match &names[..] {
            [] => process.name(),
            [only] => only.clone(),
            [first, ..] if cycle as usize > MAX_NAMED_ACTORS => format!("{first} and {} more", count(cycle - 1)),
            [others @ .., last] => format!("{} and {last}", others.join(", ")),
        };
        // An actor that seemed to be the culprit may since have been found to wait on this one.
        let earlier = std::mem::replace(&mut summary.culprits, names);
        let still = earlier.iter().filter(|name| !summary.victims.contains(name));
        still.for_each(|name| add_name(&mut summary.culprits, name));
        summary.victims.retain(|name| !summary.culprits.contains(name));
        summary.title = sign.alert.incident_title(&who, sign.message_type());
        (summary.subject, summary.runbook) = (Subject { reason: None, ..subject.clone() }, runbook.clone());
        summary.severity = summary.severity.max(*severity);
        (summary.cause, summary.why) = (sign.cause(), sign.cause().map(|cause| Cow::from(cause.in_hindsight())));
        summary.message_type = sign.message_type().map(Into::into);
        summary.root_place = sign.root_place().map(Into::into);
    }

    /// Takes any sign that belongs to it: one of the fault, or of what follows from it.
    pub(super) fn add(&mut self, sign: &Sign<'_>, now: Duration) {
        if sign.firing.is_none() {
            self.add_problem(&sign.problem);
        }
        if !sign.is_stop() && !self.has_caused(sign) && self.effects.len() < MAX_EFFECTS {
            self.effects.push((sign.alert.name, sign.problem.subject.actor_type.clone()));
        }
        if let Some(verdict) = sign.verdict().filter(|_| self.is_open()) {
            self.now.verdict = self.now.verdict.or(Some(verdict));
            if self.latest.summary.failed_liveness.replace(true).is_none() {
                self.now.needs_snapshot = true;
                self.note_change(now);
            }
        }
    }

    /// Whether a level like the sign's has been put down to it before, by this collector or the last.
    pub(super) fn has_caused(&self, sign: &Sign<'_>) -> bool {
        let is_same =
            |(alert, of_type): &(_, _)| *alert == sign.alert.name && *of_type == sign.problem.subject.actor_type;
        self.effects.iter().any(is_same) || (self.is_resumed && self.names_alert(sign.alert.name))
    }

    /// Whether it is an actor's stall that no collector has seen for a while. It may have ended meanwhile.
    pub(super) fn is_unwatched_stall(&self) -> bool {
        let is_one_stall =
            self.summary().subject.pid.is_some() && self.summary().cause != Some(Cause::RecurringDeadlock);
        self.is_unconfirmed && self.is_open() && self.is_stop() && is_one_stall
    }

    /// Whether a stall that has lasted so long by now was going on when this fault was last seen.
    pub(super) fn overlaps(&self, lasted: Duration, process: &ProcessReport) -> bool {
        lasted + AGE_SLACK >= process.last_seen.since(self.summary().last_seen)
    }

    /// Whether the last state of a process that has died shows that a stall had ended unseen.
    pub(super) fn had_ended_before(&self, last: &ProcessReport) -> bool {
        let is_stuck = |(of_type, actor): (&TypeReport, &ActorReport)| {
            self.summary().culprits.contains(&of_type.name_of(actor))
                && self.overlaps(Duration::from_secs_f64(stopped_seconds(actor)), last)
        };
        self.is_unwatched_stall()
            && last.status == Status::Crashed
            && !self.overlaps(Duration::ZERO, last)
            && !last.actors().any(is_stuck)
    }

    pub(super) fn add_problem(&mut self, new: &ProblemRecord) {
        if !self.now.problems.iter().any(|it| (&it.runbook, &it.subject) == (&new.runbook, &new.subject)) {
            self.now.problems.push(new.clone());
        }
    }

    /// An alert makes a repeat of a short stall an incident of its own. The earlier ones are then returned, as ended.
    #[must_use]
    pub(super) fn add_alert(&mut self, alert: &AlertRecord, now: Duration) -> Option<Self> {
        let is_escalation = self.is_open() && !self.has_alerted();
        let mut earlier = self.earlier.take_if(|_| is_escalation);
        if let Some(Incident { summary, .. }) = &mut earlier {
            (summary.ending, summary.followed_by) = (Some(Ending::Escalated), Some(self.latest.summary.id.clone()));
            self.latest.summary.follows = Some(summary.id.clone());
        }
        self.now.has_alert = true;
        if self.latest.add_alert(alert) {
            self.note_change(now);
        }
        earlier.map(|earlier| Self::new(0, earlier, self.resource.clone(), now))
    }

    /// Takes the snapshot that is due, and brings the latencies up to date.
    pub(super) fn look_at(&mut self, process: &ProcessReport, settings: &AlertSettings, now: Duration) {
        self.resource = process.resource.clone();
        if self.now.needs_snapshot && !self.now.problems.is_empty() {
            let view = Arc::new(snapshot::take(process, self.now.problems.clone(), self.summary(), settings));
            *(if self.latest.first.is_none() { &mut self.latest.first } else { &mut self.latest.worst }) = Some(view);
        }
        if self.is_resumed || self.ended_ago(now).is_some_and(|ago| ago > SETTLING) {
            return;
        }
        let Incident { summary, latencies, .. } = &mut self.latest;
        for name in summary.culprit_types.iter().chain(&summary.victim_types) {
            let of_type = process.actor_types.iter().find(|of_type| of_type.actor_type == *name);
            let of_lock = process.locks.iter().find(|lock| lock.name == *name).filter(|_| of_type.is_none());
            let dwell = of_type.and_then(|it| it.mailbox_queue_dwell_duration_seconds.user.as_ref());
            let Some(histogram) = dwell.or(of_lock.map(|lock| &lock.lock_wait_duration_seconds)) else { continue };
            let counts = histogram.buckets().map(|(_, count)| count);
            if let Some(known) = latencies.iter_mut().find(|known| known.name == *name) {
                known.during = counts.zip(&known.before).map(|(now, before)| now.saturating_sub(*before)).collect();
            } else if latencies.len() < MAX_LATENCIES {
                let (name, is_of_lock) = (name.clone(), of_lock.is_some());
                latencies.push(Latency { name, is_of_lock, before: counts.collect(), during: Vec::new() });
            }
        }
    }

    pub(super) fn has_gone_quiet(&self, now: Duration) -> bool {
        self.is_open() && !self.now.is_sustained && now >= self.quiet_at
    }

    pub(super) fn end(&mut self, ending: Ending, now: Duration) {
        self.latest.summary.ending = Some(ending);
        self.ended_at.get_or_insert(now);
        self.note_change(now);
    }

    /// Its process has ended while it was open. `last` is that process as it was then.
    pub(super) fn end_with(&mut self, last: &ProcessReport, settings: &AlertSettings, now: Duration) {
        let (summary, has_crashed) = (&mut self.latest.summary, last.status == Status::Crashed);
        // Nothing says how much longer one lasted that no collector was watching.
        if !self.is_unconfirmed {
            extend(summary, last.last_seen);
        }
        (summary.crashed, summary.panicked_at) = (has_crashed.then_some(true), last.panicked_at.clone());
        self.latest.last = has_crashed.then(|| Arc::new(snapshot::take(last, vec![death_of(last)], summary, settings)));
        self.end(if has_crashed { Ending::Killed } else { Ending::Exited }, now);
    }

    fn note_change(&mut self, now: Duration) {
        (self.changed_at, self.save_at) = (now, Some(now));
    }

    /// Whether the record is to be written now. Each write of an unchanged record puts the next further off.
    pub(super) fn take_save(&mut self, now: Duration, is_last_chance: bool) -> bool {
        if self.save_at.is_none() && self.now.is_sustained {
            self.save_at = Some(now);
        }
        if !self.save_at.is_some_and(|at| at <= now || is_last_chance) {
            return false;
        }
        let next = now + now.saturating_sub(self.changed_at).clamp(SAVE_GAPS[0], SAVE_GAPS[1]);
        self.save_at = match self.ended_ago(now) {
            None => Some(next),
            Some(ago) if ago < SETTLING && self.summary().ending == Some(Ending::Recovered) => {
                Some(next.min(now + (SETTLING - ago)))
            }
            Some(_) => None,
        };
        true
    }

    /// The start of its latest occurrence or, with `is_end`, the end.
    pub(super) fn event(&self, is_end: bool, settings: &AlertSettings) -> Event {
        let latest = self.summary().occurrences.last().copied().unwrap_or_default();
        let problem = self.latest.at_worst().and_then(|view| view.problems.first());
        let incident = IncidentSummary {
            id: self.id().clone(),
            count: self.summary().count + self.earlier.as_ref().map_or(0, |earlier| earlier.summary.count),
            ending: self.summary().ending.filter(|_| is_end),
            ..self.summary().clone()
        };
        Event {
            url: settings.incident_url(&incident.id),
            incident,
            time: if is_end { latest.last_seen } else { latest.began },
            seconds: latest.lasted().as_millis() as f64 / 1e3,
            text: problem.map(|problem| problem.text.clone()).unwrap_or_default(),
            chain: self.latest.chain(),
            resource: self.resource.clone(),
        }
    }

    /// `None` once it has ended, and nothing is left of it.
    pub(super) fn current(&self, now: Duration) -> Option<CurrentIncident> {
        let is_over = self.ended_ago(now).is_some_and(|ago| ago > AFTERMATH);
        (!is_over || self.now.has_alert || !self.now.problems.is_empty()).then(|| CurrentIncident {
            summary: Arc::new(self.record().summary),
            problems: self.now.problems.iter().map(|it| (it.runbook.clone(), it.subject.clone())).collect(),
            verdict: self.now.verdict,
        })
    }
}

/// Notes that the latest occurrence has lasted until then.
fn extend(summary: &mut IncidentSummary, until: UnixTime) {
    summary.last_seen = summary.last_seen.max(until);
    if let Some(latest) = summary.occurrences.last_mut() {
        latest.last_seen = summary.last_seen;
        if latest.began == summary.worst_occurrence.began {
            summary.worst_occurrence = *latest;
        }
    }
}

/// The problem of a process that has died, in words that stay true.
pub(super) fn death_of(process: &ProcessReport) -> ProblemRecord {
    ProblemRecord {
        severity: Tone::Critical,
        text: format!("{} died without a clean exit; {}", process.name(), process.describe_last_state()),
        runbook: alerts::actor_process_lost::ALERT.name.into(),
        subject: process.subject(None, None),
        chain: process.last_hangs().next().map(|(_, chain)| chain.clone()),
        incident: None,
    }
}

//! Decides which fault each sign of trouble belongs to, and when a fault begins, repeats and ends.
//!
//! It runs with each evaluation of the alerts, so that an alert has its link when it is first posted. It touches no file.

use std::{cell::LazyCell, collections::HashMap, sync::Arc, time::Duration};

use super::{
    archive::Archive,
    event::{Event, EventSender},
    followed::{AFTERMATH, Followed, Seen, death_of},
    record::Incident,
    signs::{self, Shared, Sign, Stalls},
    snapshot,
};
use crate::{
    alert::{
        AlertSettings,
        alerts::{actor_process_lost, actor_restart_loop},
    },
    report::{
        Alert, AlertId, AlertRecord, Cause, CurrentIncident, Ending, ProblemRecord, ProcessReport, Report, Status,
        UnixTime,
    },
};

/// A short stall or a crash that comes this soon after the last one like it is counted with that.
const REPEATS_WITHIN: Duration = Duration::from_hours(1);
/// The most faults that are followed while open, and the most that are remembered once they have ended.
const MAX_OPEN: usize = 100;
const MAX_OPEN_OF_PROCESS: usize = 20;
const MAX_ENDED: usize = 50;
/// A freeze that is seen only by a watchdog's silence is found this long after the stalls that it causes, at the most.
const FREEZE_DELAY: Duration = Duration::from_secs(15);
/// What a fault has left behind shows this soon after its end. A level that begins later is a fault of its own.
const EFFECTS_SHOW_WITHIN: Duration = Duration::from_secs(10);
/// An open record that has not changed for this long is not being kept up by a collector of other segments.
const ORPHANED_AFTER: Duration = Duration::from_secs(45);

#[derive(Debug)]
pub(crate) struct Tracker {
    archive: Archive,
    /// Where the starts and the ends go, besides the log.
    events: Option<EventSender>,
    /// What an earlier collector left, until the first evaluation.
    stored: Vec<Incident>,
    /// The oldest first.
    followed: Vec<Followed>,
    serials: u64,
    /// The processes that have ended since the last evaluation, and whether each is a death that no collector has counted.
    endings: Vec<(Arc<ProcessReport>, bool)>,
    /// The fault that each firing alert belongs to.
    links: HashMap<AlertId, u64>,
    /// The faults whose start, or end, is told once this evaluation has taken their snapshots.
    untold: Vec<(u64, bool)>,
    /// The log has said that too many faults are open, and that events are being dropped.
    has_warned: bool,
    drops_events: bool,
}

/// What one evaluation works with.
struct Round<'a> {
    settings: &'a AlertSettings,
    now: Duration,
}

impl Tracker {
    /// Goes on with the incidents that an earlier collector left open, or that may yet repeat.
    pub(crate) fn new(archive: Archive, events: Option<EventSender>) -> Self {
        let listed = archive.list();
        let (open, ended): (Vec<_>, Vec<_>) = listed.iter().partition(|it| it.ending.is_none());
        let is_recent = |time: UnixTime| time.0.elapsed().is_ok_and(|ago| ago < REPEATS_WITHIN);
        let ended = ended.into_iter().filter(|it| is_recent(it.last_seen) && archive.has_own_file(&it.id));
        let wanted = open.into_iter().take(MAX_OPEN).chain(ended.take(MAX_ENDED));
        let mut stored = Vec::from_iter(wanted.filter_map(|summary| archive.get(&summary.id).ok()));
        stored.sort_by_key(|incident| incident.summary.began);
        let (followed, endings, untold, links) = Default::default();
        Self {
            archive,
            events,
            stored,
            followed,
            serials: 0,
            endings,
            links,
            untold,
            has_warned: false,
            drops_events: false,
        }
    }

    pub(crate) fn process_ended(&mut self, last: Arc<ProcessReport>, is_new_crash: bool) {
        self.endings.push((last, is_new_crash));
    }

    /// Follows the report's faults, gives each alert its link, and returns the incidents that the views show.
    pub(crate) fn observe(
        &mut self,
        report: &Report,
        alerts: &mut [Alert],
        settings: &AlertSettings,
        now: Duration,
    ) -> Arc<[CurrentIncident]> {
        let round = &Round { settings, now };
        for stored in std::mem::take(&mut self.stored) {
            self.serials += 1;
            self.followed.push(Followed::resume(self.serials, stored, now));
        }
        self.followed.iter_mut().for_each(|fault| fault.now = Seen::default());
        let links = std::mem::take(&mut self.links);
        for alert in &*alerts {
            let serial = links.get(&alert.id());
            if let Some(fault) = self.followed.iter_mut().find(|fault| Some(&fault.serial) == serial) {
                fault.now.has_alert = true;
                self.links.insert(alert.id(), fault.serial);
            }
        }
        for (last, is_new_crash) in std::mem::take(&mut self.endings) {
            self.note_ending(&last, is_new_crash, report, round);
        }

        let mut by_process = HashMap::<_, Vec<_>>::new();
        for Alert { record } in &*alerts {
            let name = (record.labels.actor_system.as_ref(), record.labels.process.as_ref());
            by_process.entry(name).or_default().push(record);
        }
        let of = |process: &ProcessReport| {
            let alerts = by_process.get(&(Some(&process.actor_system), Some(&process.process)));
            alerts.cloned().unwrap_or_default()
        };
        for process in report.processes.iter().filter(|process| process.is_running()) {
            self.follow_running(process, &of(process), round);
        }
        for process in report.processes.iter().chain(&report.predecessors) {
            self.follow_death(process, &of(process), round);
        }
        self.end_the_quiet(report, round);

        for alert in alerts {
            let serial = self.links.get(&alert.id());
            if let Some(fault) = self.followed.iter().find(|fault| Some(&fault.serial) == serial) {
                alert.record.incident_url = Some(settings.incident_url(fault.id()));
                alert.record.incident = Some(fault.id().clone());
            }
        }
        self.save(now, false);
        self.tell(settings);
        self.forget(now);
        self.followed.iter().rev().filter_map(|fault| fault.current(now)).collect()
    }

    /// Hands the archive each record that is due or, for a collector that is stopping, that ever will be.
    pub(crate) fn save(&mut self, now: Duration, is_last_chance: bool) {
        for fault in &mut self.followed {
            if fault.take_save(now, is_last_chance) {
                self.archive.put(fault.record());
            }
        }
    }

    fn follow_running(&mut self, process: &Arc<ProcessReport>, alerts: &[&AlertRecord], round: &Round<'_>) {
        let is_current = |fault: &Followed| {
            fault.summary().is_of_run(process) && fault.ended_ago(round.now).is_none_or(|ago| ago <= AFTERMATH)
        };
        if alerts.is_empty() && !self.followed.iter().any(is_current) && !signs::may_have_stopped(process) {
            return;
        }
        let stalls = Stalls::of(process);
        let signs = stalls.signs(process, alerts, round.settings);
        self.end_the_superseded(&signs, &stalls, round);
        // A level may belong to a stop, so the stops come first. A level's problem opens nothing, so it comes last.
        let turn = |sign: &&Sign<'_>| (!sign.is_stop(), sign.is_stop() == sign.firing.is_some());
        let mut in_turn = Vec::from_iter(signs.iter().filter(|it| it.alert.name != actor_process_lost::ALERT.name));
        in_turn.sort_by_key(turn);
        for sign in in_turn {
            let Some((place, is_own)) = self.home_of(sign, &stalls, round) else { continue };
            let fault = &mut self.followed[place];
            if is_own {
                fault.sustain(sign, &stalls, round.now);
            }
            fault.add(sign, round.now);
            if let Some(alert) = sign.firing {
                self.add_alert(place, alert, round);
            }
        }
        self.followed
            .iter_mut()
            .filter(|it| is_current(it))
            .for_each(|it| it.look_at(process, round.settings, round.now));
    }

    /// Ends each stored stall whose actors are stalled again, but only since some time after it was last seen.
    fn end_the_superseded(&mut self, signs: &[Sign<'_>], stalls: &Stalls<'_>, round: &Round<'_>) {
        for fault in
            self.followed.iter_mut().filter(|it| it.is_unwatched_stall() && it.summary().is_of_run(stalls.process))
        {
            let own = signs.iter().filter(|sign| sign.is_stop() && sign.actor.is_some() && is_own(sign, stalls, fault));
            if own.map(|sign| sign.lasted).max().is_some_and(|lasted| !fault.overlaps(lasted, stalls.process)) {
                fault.end(Ending::Recovered, round.now);
                self.untold.push((fault.serial, true));
            }
        }
    }

    /// The place of the fault that the sign belongs to, and whether it shows that fault itself. It may open one.
    fn home_of(&mut self, sign: &Sign<'_>, stalls: &Stalls<'_>, round: &Round<'_>) -> Option<(usize, bool)> {
        let process = stalls.process;
        let find = |is_home: &dyn Fn(&Followed) -> bool| {
            self.followed.iter().rposition(|fault| fault.summary().is_of_run(process) && is_home(fault))
        };
        let is_own = |fault: &Followed| fault.is_open() && is_own(sign, stalls, fault);
        let names_it =
            |fault: &Followed| sign.problem.subject.name().is_some_and(|it| fault.summary().culprits.contains(&it));
        if let Some(place) = find(&|fault| names_it(fault) && is_own(fault)).or_else(|| find(&is_own)) {
            return Some((place, !sign.is_rest));
        }
        if let Some(place) = find(&|fault| follows_from(sign, fault, round.now)) {
            return Some((place, false));
        }
        if let Some(place) = find(&|fault| fault.is_open() && is_explained_by(fault, sign, stalls, round.now)) {
            self.followed[place].give_way_to(sign, process);
            return Some((place, true));
        }
        // What stands still in a process that may be frozen is recorded once that is known.
        let is_unsure = process.is_watchdog_late && !sign.is_freeze();
        if sign.firing.is_none() && (!sign.is_stop() || sign.is_rest || is_unsure) {
            return None;
        }
        let repeated = find(&|fault| {
            let is_recent = fault.ended_ago(round.now).is_some_and(|ago| ago < REPEATS_WITHIN);
            // While its alert fires on, whoever was paged has one incident, and so one record.
            let is_same_story = if fault.has_alerted() { fault.now.has_alert } else { is_recent };
            fault.summary().ending == Some(Ending::Recovered) && is_same_story && is_repeat(sign, fault)
        });
        self.has_room(process).then(|| (self.open(Followed::blank(sign, process), process, repeated, round), true))
    }

    fn has_room(&mut self, process: &ProcessReport) -> bool {
        let open = || self.followed.iter().filter(|fault| fault.is_open());
        let of_process = open().filter(|fault| fault.summary().is_of_run(process)).count();
        let has_room = open().count() < MAX_OPEN && of_process < MAX_OPEN_OF_PROCESS;
        if !has_room && !std::mem::replace(&mut self.has_warned, true) {
            let next_step = "see the page or `actorscope dump` for the others; they alert as ever";
            tracing::warn!(next_step, "so many faults are open that further ones are not recorded as incidents");
        }
        has_room
    }

    /// Returns its place, which is the last. `repeated` is that of an ended fault that it is a repeat of.
    fn open(&mut self, new: Incident, process: &ProcessReport, repeated: Option<usize>, round: &Round<'_>) -> usize {
        self.serials += 1;
        let mut fault = Followed::new(self.serials, new, process.resource.clone(), round.now);
        if let Some(place) = repeated {
            // An earlier death of this evaluation is told before the next takes its place.
            self.tell(round.settings);
            let before = self.followed.remove(place);
            fault.repeats(&before);
            fault.now.has_alert = before.now.has_alert;
        }
        self.untold.push((fault.serial, false));
        self.followed.push(fault);
        self.followed.len() - 1
    }

    fn add_alert(&mut self, place: usize, alert: &AlertRecord, round: &Round<'_>) {
        let fault = &mut self.followed[place];
        self.links.insert(alert.id(), fault.serial);
        let is_told = !self.untold.contains(&(fault.serial, false));
        if let Some(earlier) = fault.add_alert(alert, round.now) {
            self.archive.put(earlier.record());
            if is_told {
                // This occurrence began under the earlier id.
                let mut end = earlier.event(true, round.settings);
                (end.time, end.incident.count) = (fault.summary().last_seen, end.incident.count + 1);
                self.untold.push((fault.serial, false));
                self.send(end);
            }
        }
    }

    fn note_ending(&mut self, last: &ProcessReport, is_new_crash: bool, report: &Report, round: &Round<'_>) {
        let is_replaced = has_successor(report, last);
        let mut is_explained = false;
        for fault in self.followed.iter_mut().filter(|fault| fault.is_open() && fault.summary().is_of_run(last)) {
            self.untold.push((fault.serial, true));
            if fault.had_ended_before(last) {
                fault.end(Ending::Recovered, round.now);
                continue;
            }
            fault.end_with(last, round.settings, round.now);
            if is_replaced {
                fault.end(Ending::Replaced, round.now);
            }
            is_explained = true;
        }
        if is_explained || !is_new_crash {
            return;
        }
        let is_loop = |fault: &Followed| {
            let (summary, gap) = (fault.summary(), last.last_seen.since(fault.summary().last_seen));
            summary.is_crash() && last.is_home_of(&summary.subject) && gap < REPEATS_WITHIN
        };
        let view = snapshot::take(last, vec![death_of(last)], &Default::default(), round.settings);
        let repeated = self.followed.iter().rposition(is_loop);
        let place = self.open(Incident::of_crash(last, view, fastrand::u32(..)), last, repeated, round);
        if is_replaced {
            self.followed[place].end(Ending::Replaced, round.now);
        }
        self.untold.push((self.followed[place].serial, true));
    }

    /// Gives the problem of a crashed process, and the alerts about deaths under its name, to the fault that it died in.
    fn follow_death(&mut self, process: &ProcessReport, alerts: &[&AlertRecord], round: &Round<'_>) {
        let alerts = alerts.iter().filter(|alert| alert.name == actor_process_lost::ALERT.name);
        if process.status != Status::Crashed && alerts.clone().next().is_none() {
            return;
        }
        let has_died = |it: &Followed| it.summary().crashed.is_some() && process.is_home_of(&it.summary().subject);
        let by_death = self.followed.iter().enumerate().filter(|(_, fault)| has_died(fault));
        let Some((place, _)) = by_death.max_by_key(|(_, fault)| fault.summary().last_seen) else { return };
        let (runbook, subject) = (actor_process_lost::ALERT.name.into(), process.subject(None, None));
        self.followed[place].add_problem(&ProblemRecord { runbook, subject, ..ProblemRecord::default() });
        alerts.for_each(|alert| self.add_alert(place, alert, round));
    }

    fn end_the_quiet(&mut self, report: &Report, round: &Round<'_>) {
        // The folder may be shared with a collector of other segments, whose records are its own to end.
        let listed = LazyCell::new(|| self.archive.list());
        let is_kept_up_elsewhere = |fault: &Followed| {
            let stored = listed.iter().find(|stored| stored.id == *fault.id());
            stored.is_some_and(|it| it.ending.is_some() || it.last_seen.millis() > fault.summary().last_seen.millis())
        };
        let is_foreign = |fault: &Followed| !report.processes.iter().any(|it| fault.summary().is_of_run(it));
        self.followed.retain(|it| {
            !(it.is_unconfirmed && it.has_gone_quiet(round.now) && is_foreign(it) && is_kept_up_elsewhere(it))
        });
        for fault in &mut self.followed {
            let is_watched = |it: &Arc<ProcessReport>| it.is_running() && it.is_home_of(&fault.summary().subject);
            if fault.has_gone_quiet(round.now) {
                let ending = match report.processes.iter().find(|it| is_watched(it)) {
                    Some(process) if fault.summary().is_of_run(process) => Ending::Recovered,
                    Some(_) => Ending::Replaced,
                    None if fault.is_unconfirmed
                        && UnixTime::now().since(fault.summary().last_seen) < ORPHANED_AFTER =>
                    {
                        continue;
                    }
                    None => Ending::Unknown,
                };
                fault.end(ending, round.now);
                self.untold.push((fault.serial, true));
            } else if matches!(fault.summary().ending, Some(Ending::Killed | Ending::Exited))
                && fault.ended_ago(round.now).is_some_and(|ago| ago <= AFTERMATH)
                && report.processes.iter().any(|it| is_watched(it) && !fault.summary().is_of_run(it))
            {
                fault.end(Ending::Replaced, round.now);
            }
        }
    }

    fn tell(&mut self, settings: &AlertSettings) {
        // A fault that has only just been opened has no snapshot yet, and is told later.
        let followed = &self.followed;
        let find = |serial| followed.iter().find(|fault| fault.serial == serial);
        let told = self.untold.extract_if(.., |(serial, _)| find(*serial).is_none_or(Followed::has_snapshot));
        let events = Vec::from_iter(told.filter_map(|(serial, is_end)| Some(find(serial)?.event(is_end, settings))));
        events.into_iter().for_each(|event| self.send(event));
    }

    fn send(&mut self, event: Event) {
        event.log();
        let is_dropped = self.events.as_ref().is_some_and(|events| events.capacity() == 0);
        if let Some(events) = &self.events {
            let _ = events.try_send(event);
        }
        if !std::mem::replace(&mut self.drops_events, is_dropped) && is_dropped {
            let next_step = "check the OTLP back end; the incidents themselves are kept";
            tracing::warn!(next_step, "so many OTLP log records wait that further ones are dropped");
        }
    }

    fn forget(&mut self, now: Duration) {
        let is_kept = |fault: &Followed| {
            let may_repeat = !fault.has_alerted() || fault.summary().is_crash();
            let kept_for = if may_repeat { REPEATS_WITHIN } else { AFTERMATH };
            fault.now.has_alert || fault.ended_ago(now).is_none_or(|ago| ago <= kept_for)
        };
        self.followed.retain(is_kept);
        let mut excess = self.followed.iter().filter(|fault| !fault.is_open()).count().saturating_sub(MAX_ENDED);
        self.followed.retain(|fault| fault.is_open() || excess.checked_sub(1).map(|left| excess = left).is_none());
    }
}

fn has_successor(report: &Report, ended: &ProcessReport) -> bool {
    report.processes.iter().any(|other| other.is_running() && other.has_name_of(ended))
}

/// Whether the sign shows the fault itself.
fn is_own(sign: &Sign<'_>, stalls: &Stalls<'_>, fault: &Followed) -> bool {
    let known = fault.summary();
    if !sign.is_stop() && sign.firing.is_none() && !fault.is_shown_by_problems_of(sign.alert.name) {
        return false;
    }
    let Some(origin) = sign.origin else { return sign.alert.name == known.runbook };
    if sign.is_stop() != fault.is_stop() || (known.subject.actor_type.is_none() && fault.is_stop()) {
        return false;
    }
    let is_same_root = sign.root_place().is_some_and(|place| known.root_place.as_deref() == Some(place))
        || sign.shared().is_some_and(|shared| fault.now.shared == Some(shared));
    // One actor's line may change. Two of a type that are stuck at different lines have different faults.
    let is_same_actor = sign.is_victim || sign.problem.subject.name().is_some_and(|it| known.culprits.contains(&it));
    // What seemed to be the culprit may have been found to wait on this one.
    let mut behind = stalls.behind(sign).iter().filter(|_| sign.is_stop());
    let mut is_behind_it = || behind.any(|(of_type, actor)| known.culprits.contains(&of_type.name_of(actor)));
    is_same_root || (known.culprit_types.contains(origin) && (is_same_actor || is_alike(sign, fault))) || is_behind_it()
}

/// Whether an open fault, which showed first, is only an effect of the sign's.
fn is_explained_by(fault: &Followed, sign: &Sign<'_>, stalls: &Stalls<'_>, now: Duration) -> bool {
    let (known, lasted) = (fault.summary(), fault.age(now));
    if fault.is_stop() {
        return sign.is_freeze() && lasted < FREEZE_DELAY && !fault.has_alerted();
    }
    let mut types = sign.origin.into_iter().chain(stalls.behind(sign).iter().map(|(of_type, _)| &of_type.actor_type));
    sign.is_stop() && !sign.is_rest && lasted <= sign.lasted && types.any(|it| known.culprit_types.contains(it))
}

/// Whether nothing that is known of both tells them apart.
fn is_alike(sign: &Sign<'_>, fault: &Followed) -> bool {
    let differ = |one: Option<&str>, other: Option<&str>| one.zip(other).is_some_and(|(one, other)| one != other);
    !differ(sign.root_place(), fault.summary().root_place.as_deref())
        && !differ(sign.message_type(), fault.summary().message_type.as_deref())
}

fn is_repeat(sign: &Sign<'_>, fault: &Followed) -> bool {
    let is_of_origin = match sign.origin {
        Some(origin) => fault.summary().subject.actor_type.is_some() && fault.summary().culprit_types.contains(origin),
        None => sign.alert.name == fault.summary().runbook,
    };
    let is_deadlock = |cause: Option<Cause>| cause.is_some_and(Cause::is_deadlock);
    is_of_origin
        && sign.is_stop() == fault.is_stop()
        && is_deadlock(sign.cause()) == is_deadlock(fault.summary().cause)
        && is_alike(sign, fault)
}

/// Whether the sign shows what the fault does to others, or has left behind.
fn follows_from(sign: &Sign<'_>, fault: &Followed, now: Duration) -> bool {
    let known = fault.summary();
    if !fault.is_stop() || fault.ended_ago(now).is_some_and(|ago| ago > AFTERMATH) {
        return false;
    }
    let stops_all = fault.now.is_frozen || fault.now.shared == Some(Shared::StoppedExecutor);
    if sign.is_stop() {
        let is_victim = sign.problem.subject.name().is_some_and(|name| known.victims.contains(&name));
        let is_starved = sign.cause() == Some(Cause::NotScheduled) && fault.now.is_sustained;
        return fault.is_open() && !sign.is_freeze() && (stops_all || is_victim || is_starved);
    }
    let is_left_behind = |ago: Duration| {
        sign.alert.name != actor_restart_loop::ALERT.name && ago.saturating_sub(sign.lasted) <= EFFECTS_SHOW_WITHIN
    };
    if !(fault.ended_ago(now).is_none_or(is_left_behind) || fault.has_caused(sign)) {
        return false;
    }
    let is_involved = |name| known.culprit_types.contains(name) || known.victim_types.contains(name);
    stops_all || known.subject.actor_type.is_none() || sign.problem.subject.actor_type.as_ref().is_some_and(is_involved)
}

//! The columns of the three tables, and what goes in their cells.

use std::cmp::Reverse;

use super::{
    entries::Entry,
    layout::{Cell, Column, MAX_NAME_WIDTH, Table},
};
use crate::{
    report::{ActorReport, Cause, ProblemRecord, ProcessReport, Sort, Status, Tone, TypeReport, UnixTime, View},
    text::columns::shorten,
    text::format::{count, seconds},
};

/// The width of the bar that shows how full a mailbox is.
const GAUGE: usize = 8;
/// The most locks of a process that get rows.
const MAX_LOCKS: usize = 5;

const fn text(title: &'static str, width: usize, drop_order: u8, sort: Option<Sort>) -> Column {
    Column { title, width, is_number: false, drop_order, sort }
}

const fn number(title: &'static str, width: usize, drop_order: u8, sort: Option<Sort>) -> Column {
    Column { title, width, is_number: true, drop_order, sort }
}

const IN: Column = number("IN/s", 5, 2, Some(Sort::In));
const OUT: Column = number("OUT/s", 5, 1, Some(Sort::Out));
const QUEUED: Column = number("QUEUED", 7, 0, Some(Sort::Length));
const PROCESS: Column = text("PROCESS", 10, 0, None);

impl Entry<'_> {
    fn name_cell(&self) -> Cell {
        Cell::new(self.name(), self.tone)
    }

    fn rate_cells(&self) -> [Cell; 2] {
        self.rates().map(|rate| figure(rate.map(per_second)))
    }
}

/// With `has_process`, a column says where each actor is.
pub(in crate::cli) fn actors(entries: &[Entry<'_>], has_process: bool) -> Table {
    let columns = vec![
        text("ACTOR", 16, 0, Some(Sort::Name)),
        IN,
        OUT,
        number("QUEUE", 9, 0, Some(Sort::Length)),
        Column { is_number: true, ..text("", GAUGE, 9, None) },
        number("P50", 5, 4, None),
        number("P95", 5, 0, Some(Sort::Dwell)),
        number("P99", 5, 3, None),
        number("OLDEST", 7, 0, Some(Sort::Oldest)),
        text("NOW", 14, 0, Some(Sort::Trouble)),
    ];
    let row = |entry: &Entry<'_>| {
        let (actor, [into, out]) = (entry.actor.cloned().unwrap_or_default(), entry.rate_cells());
        let (length, capacity, dwell) = (entry.length(), actor.mailbox_capacity, actor.dwell());
        let tone = if length > Some(0) { entry.tone } else { Tone::Ended };
        let queue = length.map(|length| capacity.map_or(length.to_string(), |most| format!("{length}/{most}")));
        let gauge = length.zip(capacity).map(|(length, most)| {
            let full = (length as f64 / most.max(1) as f64 * GAUGE as f64).round() as usize;
            format!("{:·<GAUGE$}", "■".repeat(full.min(GAUGE)))
        });
        vec![
            entry.name_cell(),
            into,
            out,
            Cell::new(queue.as_deref().unwrap_or("-"), tone),
            Cell::new(gauge.unwrap_or_default(), tone),
            figure(dwell.map(|dwell| seconds(dwell.p50))),
            figure(dwell.map(|dwell| seconds(dwell.p95))),
            figure(dwell.map(|dwell| seconds(dwell.p99))),
            figure(entry.oldest().map(seconds)),
            Cell::new(activity(&actor), entry.tone),
        ]
    };
    table(columns, entries, has_process, row)
}

pub(in crate::cli) fn types(entries: &[Entry<'_>], has_process: bool) -> Table {
    let columns = vec![
        text("TYPE", 12, 0, Some(Sort::Name)),
        number("ACTORS", 7, 0, None),
        number("STALLED", 8, 0, Some(Sort::Trouble)),
        IN,
        OUT,
        QUEUED,
        number("P95", 6, 0, Some(Sort::Dwell)),
        number("OLDEST", 7, 3, Some(Sort::Oldest)),
        number("LOST", 6, 4, None),
        number("RESTARTS", 8, 5, None),
    ];
    let row = |entry: &Entry<'_>| {
        let lost = entry.sum(|of_type| {
            let lost = [&of_type.mailbox_dropped_total, &of_type.mailbox_rejected_total];
            lost.into_iter().filter_map(|counts| counts.sum(|_| true)).reduce(u64::saturating_add)
        });
        let mut row = totals(entry);
        row.extend([entry.p95(), entry.oldest()].map(|time| figure(time.map(seconds))));
        row.extend([lost, entry.sum(|of_type| of_type.restarts_total)].map(|total| figure(total.map(count))));
        row
    };
    table(columns, entries, has_process, row)
}

pub(in crate::cli) fn processes(entries: &[Entry<'_>], now: UnixTime) -> Table {
    let columns = vec![
        text("PROCESS", 14, 0, Some(Sort::Name)),
        number("ACTORS", 7, 0, None),
        number("STALLED", 8, 0, Some(Sort::Trouble)),
        IN,
        OUT,
        QUEUED,
        text("STATE", 20, 0, None),
    ];
    let row =
        |entry: &Entry<'_>| [totals(entry), vec![Cell::new(process_status(entry.process, now), entry.tone)]].concat();
    table(columns, entries, false, row)
}

/// The locks that have the most waiters, and then those that have had the most.
pub(in crate::cli) fn locks(process: &ProcessReport) -> Table {
    let columns = vec![text("LOCK", 16, 0, None), number("WAITERS", 7, 0, None), number("CONTENDED", 9, 0, None)];
    let mut locks = Vec::from_iter(&process.locks);
    locks.sort_by_key(|lock| Reverse((lock.lock_waiters, lock.lock_contended_total)));
    let rows = locks.into_iter().take(MAX_LOCKS).map(|lock| {
        let [waiters, contended] = [lock.lock_waiters, lock.lock_contended_total].map(|it| figure(Some(count(it))));
        vec![Cell::new(shorten(&lock.name, MAX_NAME_WIDTH), Tone::Calm), waiters, contended]
    });
    Table { columns, rows: rows.collect() }
}

fn totals(entry: &Entry<'_>) -> Vec<Cell> {
    let total = |value: fn(&TypeReport) -> Option<u64>| figure(entry.sum(value).map(count));
    let [into, out] = entry.rate_cells();
    let (actors, stalled) = (total(|it| Some(it.mailboxes)), total(|it| it.mailboxes_stalled));
    vec![entry.name_cell(), actors, stalled, into, out, figure(entry.length().map(count))]
}

fn table(
    mut columns: Vec<Column>,
    entries: &[Entry<'_>],
    has_process: bool,
    row: impl Fn(&Entry<'_>) -> Vec<Cell>,
) -> Table {
    let mut rows = Vec::from_iter(entries.iter().map(row));
    if has_process {
        columns.insert(1, PROCESS);
        for (row, Entry { process, .. }) in rows.iter_mut().zip(entries) {
            let mark = if process.is_running() { "" } else { " (ended)" };
            row.insert(1, Cell::new(format!("{}/{}{mark}", process.actor_system, process.process), Tone::Ended));
        }
    }
    Table { columns, rows }
}

/// A cell for a number, with a dash if the number is not measured.
fn figure(text: Option<String>) -> Cell {
    let tone = if text.as_ref().is_none_or(|text| text == "0") { Tone::Ended } else { Tone::Calm };
    Cell::new(text.as_deref().unwrap_or("-"), tone)
}

/// Formats a rate in at most five characters.
fn per_second(rate: f64) -> String {
    match rate {
        0.05..9.95 => format!("{rate:.1}"),
        ..9_999.5 => format!("{rate:.0}"),
        ..999_500.0 => format!("{:.0}k", rate / 1e3),
        ..99_950_000.0 => format!("{:.1}M", rate / 1e6),
        _ => format!("{:.0}M", rate / 1e6),
    }
}

/// What an actor is doing, in a few words. The text is empty for an idle actor.
pub(in crate::cli) fn activity(actor: &ActorReport) -> String {
    let stall = actor.stop();
    let is = |cause: Cause| stall.is_some_and(|stall| stall.cause == cause);
    match (stall.and_then(|stall| stall.waiting_on.as_ref()), &actor.message_type) {
        (Some(other), _) if is(Cause::Deadlock) || is(Cause::RecurringDeadlock) => format!("deadlock → {other}"),
        (Some(other), _) => format!("→ {other}"),
        (None, Some(message)) => match actor.handler_running_seconds {
            Some(time) if time >= 0.1 => format!("{message} {}", seconds(time)),
            _ => message.to_string(),
        },
        _ if actor.mailbox_suspension_state == Some(1) => "suspended".into(),
        _ if is(Cause::NotScheduled) => "not scheduled".into(),
        _ if is(Cause::ConsumerGone) => "consumer gone".into(),
        _ if is(Cause::PoolEmpty) => "pool empty".into(),
        _ if is(Cause::PermitsHeld) => "permits held".into(),
        _ if stall.is_some() && actor.mailbox_overdue_seconds != Some(0.0) => {
            stall.map(|stall| why_stalled(stall.cause)).unwrap_or_default().into()
        }
        _ if actor.mailbox_oldest_ask_age_seconds.get().is_some() => "owes a reply".into(),
        _ if stall.is_some() => "at rest".into(),
        _ => actor.stashed.get().map(|stashed| format!("{} stashed", count(stashed))).unwrap_or_default(),
    }
}

fn why_stalled(cause: Cause) -> &'static str {
    match cause {
        Cause::WaitingOnLock => "awaits a lock",
        Cause::WaitingOnTask => "awaits a task",
        Cause::Io => "awaits I/O",
        Cause::Awaiting => "in an await",
        Cause::LostWakeUp => "lost wake-up",
        Cause::NotReceiving => "not receiving",
        Cause::BlockedThread => "thread blocked",
        Cause::ExecutorStopped => "executor stopped",
        Cause::Deadlock => "deadlock",
        _ => "stalled",
    }
}

/// `up 2h 1m, OS pid 4242`, or `crashed 3m 2s ago, OS pid 4242`.
pub(in crate::cli) fn process_status(process: &ProcessReport, now: UnixTime) -> String {
    let since = |then| seconds(now.since(then).as_secs_f64().max(1.0));
    let id = process.os_pid.map(|id| format!(", OS pid {id}")).unwrap_or_default();
    match process.status {
        Status::Running if process.process_frozen.is_some() => format!("frozen{id}"),
        Status::Running => {
            // A lock or a thread has no row of its own to show its trouble.
            let trouble = process.state.as_ref().filter(|it| it.tone > Tone::Calm && !process.hangs.is_empty());
            let trouble = trouble.map(|state| format!("{}, ", state.word.to_lowercase())).unwrap_or_default();
            format!("{trouble}up {}{id}", since(process.process_start_time_seconds))
        }
        Status::Exited => format!("exited {} ago{id}", since(process.last_seen)),
        Status::Crashed => format!("crashed {} ago{id}", since(process.last_seen)),
    }
}

/// A problem's text, its process if that could be in doubt, and its runbook.
pub(in crate::cli) fn problem_line(view: &View, problem: &ProblemRecord) -> String {
    let place = match Vec::from_iter(problem.subject.path())[..] {
        [system, process, _, ..] if view.processes.len() > 1 => format!("{system} on {process}: "),
        _ => String::new(),
    };
    format!("{place}{}; runbook: {}", problem.text, problem.runbook)
}

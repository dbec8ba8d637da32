//! The columns of the three tables, what goes in their cells, and the order of their rows.

use std::collections::HashMap;

use super::{Cell, Column, Sheet, Tone};
use crate::{
    report::{Cause, Lens, Sort},
    view::{ActorView, ProcessView, TypeView, View},
    words::{count, seconds},
};

/// Below this a queue is noise, which must not reorder the rows.
const NOTABLE_LENGTH: u64 = 8;
const GAUGE: usize = 8;

const fn text(title: &'static str, width: usize, spare: u8, sort: Option<Sort>) -> Column {
    Column { title, width, is_number: false, spare, sort }
}

const fn number(title: &'static str, width: usize, spare: u8, sort: Option<Sort>) -> Column {
    Column { title, width, is_number: true, spare, sort }
}

const IN: Column = number("IN/s", 5, 2, Some(Sort::In));
const OUT: Column = number("OUT/s", 5, 1, Some(Sort::Out));
const QUEUED: Column = number("QUEUED", 7, 0, Some(Sort::Length));
const PROCESS: Column = text("PROCESS", 10, 0, None);

/// A row of any of the tables: a process, one of its types, or one of their actors.
#[derive(Clone, Copy, Debug)]
pub(in crate::cli) struct Entry<'a> {
    pub(in crate::cli) process: &'a ProcessView,
    pub(in crate::cli) of_type: Option<&'a TypeView>,
    pub(in crate::cli) actor: Option<&'a ActorView>,
    pub(in crate::cli) tone: Tone,
}

/// The processes (at `depth` 0), types (1) or actors (2) that pass the lens's filter, in its order.
pub(in crate::cli) fn entries<'a>(view: &'a View, depth: usize, lens: &Lens) -> Vec<Entry<'a>> {
    let mut tones = HashMap::new();
    for problem in &view.problems {
        let tone = tones.entry(Vec::from_iter(problem.whom().take(depth + 2))).or_insert(Tone::Warning);
        *tone = if problem.severity == "critical" { Tone::Critical } else { *tone };
    }
    let (filter, mut entries) = (&lens.filter, Vec::new());
    for process in view.processes.iter().filter(|it| filter.admits_process(&it.actor_system, &it.process)) {
        let entry = |of_type, actor| Entry { process, of_type, actor, tone: Tone::Plain };
        let types = process.actor_types.iter().filter(|of_type| filter.admits_type(&of_type.actor_type));
        match depth {
            0 => entries.push(entry(None, None)),
            1 => entries.extend(types.map(|of_type| entry(Some(of_type), None))),
            _ => entries.extend(types.flat_map(|of| of.actors.iter().map(move |it| entry(Some(of), Some(it))))),
        }
    }
    entries.retain(|entry| {
        let folded = entry.name().to_lowercase();
        entry.actor.map_or_else(|| folded.contains(&filter.text), |actor| filter.admits_actor(&actor.pid, &folded))
    });
    for entry in &mut entries {
        let is_held_up = entry.actor.is_some_and(|actor| actor.stall_info.is_some())
            || (depth == 1 && entry.of_type.is_some_and(|of_type| of_type.mailboxes_stalled > Some(0)));
        entry.tone = match tones.get(&entry.path()) {
            _ if depth > 0 && !entry.process.is_running() => Tone::Faint,
            Some(&tone) => tone,
            None if is_held_up => Tone::Warning,
            None => Tone::Plain,
        };
    }
    let mut scored =
        Vec::from_iter(entries.into_iter().map(|entry| (entry.score(lens.sort), entry.name().to_lowercase(), entry)));
    scored.sort_by(|a, b| {
        let order = b.0.total_cmp(&a.0).then_with(|| Sort::name_key(&a.1).cmp(&Sort::name_key(&b.1)));
        if lens.is_reversed { order.reverse() } else { order }
    });
    scored.into_iter().map(|(.., entry)| entry).collect()
}

impl<'a> Entry<'a> {
    pub(in crate::cli) fn name(&self) -> String {
        match (self.of_type, self.actor) {
            (Some(of_type), Some(actor)) => format!("{}/{}", of_type.actor_type, actor.pid),
            (Some(of_type), None) => of_type.actor_type.clone(),
            _ => self.process.name(),
        }
    }

    /// Its system, process, type and pid, as far as they apply.
    pub(in crate::cli) fn path(&self) -> Vec<&'a str> {
        let below = [self.of_type.map(|it| &it.actor_type), self.actor.map(|it| &it.pid)].into_iter().flatten();
        [&self.process.actor_system, &self.process.process].into_iter().chain(below).map(String::as_str).collect()
    }

    fn types(&self) -> impl Iterator<Item = &'a TypeView> {
        self.of_type.map_or(&self.process.actor_types[..], std::slice::from_ref).iter()
    }

    fn actors(&self) -> impl Iterator<Item = &'a ActorView> {
        let of_types = self.types().filter(|_| self.actor.is_none()).flat_map(|of_type| &of_type.actors);
        self.actor.into_iter().chain(of_types)
    }

    fn sum(&self, value: impl Fn(&TypeView) -> Option<u64>) -> Option<u64> {
        self.types().filter_map(value).reduce(u64::saturating_add)
    }

    fn worst(&self, value: impl Fn(&ActorView) -> Option<f64>) -> Option<f64> {
        self.actors().filter_map(value).reduce(f64::max)
    }

    fn rates(&self) -> [Option<f64>; 2] {
        let sum = |rate: fn(&TypeView) -> Option<f64>| self.types().filter_map(rate).reduce(|a, b| a + b);
        match self.actor {
            Some(actor) => [actor.enqueued_per_second, actor.dequeued_per_second],
            None => [sum(|it| it.enqueued_per_second), sum(|it| it.dequeued_per_second)],
        }
    }

    fn length(&self) -> Option<u64> {
        self.actor.map_or_else(|| self.sum(|it| it.mailbox_queued_messages.user), |it| it.mailbox_queue_length.user)
    }

    fn p95(&self) -> Option<f64> {
        self.worst(|actor| Some(actor.dwell()?.p95))
    }

    fn oldest(&self) -> Option<f64> {
        self.worst(|actor| actor.mailbox_oldest_message_age_seconds)
    }

    fn score(&self, sort: Sort) -> f64 {
        let length = self.length().unwrap_or(0);
        let score = match sort {
            Sort::Name => None,
            Sort::In => self.rates()[0],
            Sort::Out => self.rates()[1],
            Sort::Length => Some(length as f64),
            Sort::Dwell => self.p95(),
            Sort::Oldest => self.oldest(),
            Sort::Trouble => {
                let is_held = self.actor.is_some_and(|it| it.stall_info.is_some() || it.message_type.is_some());
                let rank = self.tone as u32 * 2 + u32::from(is_held && self.tone != Tone::Plain);
                Some(f64::from(rank * 64 + (length / NOTABLE_LENGTH).checked_ilog2().map_or(0, |log| log + 1)))
            }
        };
        score.unwrap_or(-1.0)
    }

    fn name_cell(&self) -> Cell {
        Cell::new(self.name(), self.tone)
    }

    fn rate_cells(&self) -> [Cell; 2] {
        self.rates().map(|rate| figure(rate.map(per_second)))
    }
}

/// With `has_process`, a column says where each actor is.
pub(in crate::cli) fn actors(entries: &[Entry<'_>], has_process: bool) -> Sheet {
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
        let tone = if length > Some(0) { entry.tone } else { Tone::Faint };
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
            Cell::new(doing(&actor), entry.tone),
        ]
    };
    sheet(columns, entries, has_process, row)
}

pub(in crate::cli) fn types(entries: &[Entry<'_>], has_process: bool) -> Sheet {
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
            let counts = of_type.mailbox_dropped_total.values().chain(of_type.mailbox_rejected_total.values());
            counts.copied().reduce(u64::saturating_add)
        });
        let mut row = totals(entry);
        row.extend([entry.p95(), entry.oldest()].map(|time| figure(time.map(seconds))));
        row.extend([lost, entry.sum(|of_type| of_type.restarts_total)].map(|total| figure(total.map(count))));
        row
    };
    sheet(columns, entries, has_process, row)
}

pub(in crate::cli) fn processes(entries: &[Entry<'_>], now: f64) -> Sheet {
    let columns = vec![
        text("PROCESS", 14, 0, Some(Sort::Name)),
        number("ACTORS", 7, 0, None),
        number("STALLED", 8, 0, Some(Sort::Trouble)),
        IN,
        OUT,
        QUEUED,
        text("STATE", 20, 0, None),
    ];
    let row = |entry: &Entry<'_>| [totals(entry), vec![Cell::new(life(entry.process, now), entry.tone)]].concat();
    sheet(columns, entries, false, row)
}

fn totals(entry: &Entry<'_>) -> Vec<Cell> {
    let total = |value: fn(&TypeView) -> Option<u64>| figure(entry.sum(value).map(count));
    let [into, out] = entry.rate_cells();
    let (actors, stalled) = (total(|it| Some(it.mailboxes)), total(|it| it.mailboxes_stalled));
    vec![entry.name_cell(), actors, stalled, into, out, figure(entry.length().map(count))]
}

fn sheet(
    mut columns: Vec<Column>,
    entries: &[Entry<'_>],
    has_process: bool,
    row: impl Fn(&Entry<'_>) -> Vec<Cell>,
) -> Sheet {
    let mut rows = Vec::from_iter(entries.iter().map(row));
    if has_process {
        columns.insert(1, PROCESS);
        for (row, Entry { process, .. }) in rows.iter_mut().zip(entries) {
            let mark = if process.is_running() { "" } else { " (ended)" };
            row.insert(1, Cell::new(format!("{}/{}{mark}", process.actor_system, process.process), Tone::Faint));
        }
    }
    Sheet { columns, rows }
}

/// What is not measured is a dash.
fn figure(text: Option<String>) -> Cell {
    let tone = if text.as_ref().is_none_or(|text| text == "0") { Tone::Faint } else { Tone::Plain };
    Cell::new(text.as_deref().unwrap_or("-"), tone)
}

/// At most five wide.
fn per_second(rate: f64) -> String {
    match rate {
        0.05..9.95 => format!("{rate:.1}"),
        ..9_999.5 => format!("{rate:.0}"),
        ..999_500.0 => format!("{:.0}k", rate / 1e3),
        ..99_950_000.0 => format!("{:.1}M", rate / 1e6),
        _ => format!("{:.0}M", rate / 1e6),
    }
}

/// What an actor is at, in a few words. It is empty for an idle one.
pub(in crate::cli) fn doing(actor: &ActorView) -> String {
    let stall = actor.stall_info.as_ref();
    let is = |cause: Cause| stall.is_some_and(|stall| stall.cause == cause.as_str());
    match (stall.and_then(|stall| stall.waiting_on.as_ref()), &actor.message_type) {
        (Some(other), _) if is(Cause::Deadlock) => format!("deadlock → {other}"),
        (Some(other), _) => format!("→ {other}"),
        (None, Some(message)) => match actor.handler_running_seconds {
            Some(time) if time >= 0.1 => format!("{message} {}", seconds(time)),
            _ => message.clone(),
        },
        _ if actor.mailbox_suspension_state == Some(1) => "suspended".into(),
        _ if is(Cause::NotScheduled) => "not scheduled".into(),
        _ if stall.is_some() => "stalled".into(),
        _ => String::new(),
    }
}

/// `up 2h 1m, OS pid 4242`, or `crashed 3m 2s ago, OS pid 4242`.
pub(in crate::cli) fn life(process: &ProcessView, now: f64) -> String {
    let since = |then: f64| seconds((now - then).floor().max(1.0));
    let id = process.os_pid.map(|id| format!(", OS pid {id}")).unwrap_or_default();
    match process.is_running() {
        true if process.frozen.is_some() => format!("frozen{id}"),
        true => format!("up {}{id}", since(process.process_start_time_seconds)),
        false => format!("{} {} ago{id}", process.status, since(process.last_seen)),
    }
}

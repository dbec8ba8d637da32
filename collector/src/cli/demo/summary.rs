//! The demo's table: a row for each listed actor. A terminal has it redrawn in place; a pipe gets each one in turn.

use std::{
    collections::HashMap,
    fmt::Write as _,
    io::{self, IsTerminal, Write},
    sync::Arc,
    time::{Duration, Instant},
};

use actorscope::read::ProcessStatus;

use crate::{
    Report,
    report::{ActorReport, ProcessReport, Stall},
};

const EVERY: Duration = Duration::from_secs(1);

pub(super) struct Summary {
    started: Instant,
    /// For each actor type, its last two counts of dequeues that came from different polls.
    counts: HashMap<Arc<str>, [(Instant, u64); 2]>,
    lines_shown: usize,
    next_table: Instant,
}

impl Summary {
    pub(super) fn new() -> Self {
        Self { started: Instant::now(), counts: HashMap::new(), lines_shown: 0, next_table: Instant::now() + EVERY / 2 }
    }

    /// Prints the news above the table, and the table if it is due.
    pub(super) fn print(&mut self, news: &str, report: Option<&Report>) -> io::Result<()> {
        let is_due = self.next_table <= Instant::now();
        if news.is_empty() && !is_due {
            return Ok(());
        }
        self.next_table += if is_due { EVERY } else { Duration::ZERO };
        // The folder may be shared with other apps; the shop is the newest of its name.
        let shops = report.iter().flat_map(|report| &report.processes).filter(|process| process.system == "shop");
        let table = shops.max_by_key(|process| process.started).map(|shop| self.table(shop)).unwrap_or_default();
        let mut stdout = io::stdout().lock();
        if stdout.is_terminal() && self.lines_shown > 0 {
            write!(stdout, "\x1b[{}F\x1b[J", self.lines_shown)?;
        }
        self.lines_shown = table.lines().count();
        write!(stdout, "{news}{table}")
    }

    fn table(&mut self, shop: &ProcessReport) -> String {
        let mut table = format!("\nafter {} s\n", self.started.elapsed().as_secs());
        if shop.status != ProcessStatus::Running {
            let _ = writeln!(table, "The shop has died, with {} messages waiting.", shop.crashes.lost_messages);
            return table;
        }
        table += &row(["ACTOR", "MSG/S", "QUEUE", "PEAK", "P50", "P95", "P99", "OLDEST"].map(String::from));
        let mut stalls = String::new();
        // Each stage is spawned after the one that it sends to, so this is the way that an order goes.
        for of_type in shop.types.iter().rev() {
            let mut rate = self.rate(&of_type.name, shop.polled, of_type.counters.dequeued[0]);
            let mut actors: Vec<_> = of_type.actors.iter().collect();
            actors.sort_by_key(|actor| &actor.pid);
            // The rate is the whole type's.
            if actors.len() > 1 {
                let _ = writeln!(table, "{:<22}{:>6}", of_type.name, std::mem::take(&mut rate));
            }
            for actor in actors {
                let name = format!("{}/{}", of_type.name, actor.pid);
                if let Some(stall) = &actor.stall {
                    let _ = writeln!(stalls, "{name} is stalled{}", explain(actor, stall));
                }
                table += &actor_row(name, rate.clone(), actor);
            }
        }
        table + &stalls
    }

    fn rate(&mut self, actor_type: &Arc<str>, polled: Instant, dequeued: u64) -> String {
        let [before, after] = self.counts.entry(actor_type.clone()).or_insert([(polled, dequeued); 2]);
        if polled > after.0 {
            *before = std::mem::replace(after, (polled, dequeued));
        }
        match (after.0 - before.0).as_secs_f64() {
            0.0 => "-".into(),
            seconds => format!("{:.0}", after.1.saturating_sub(before.1) as f64 / seconds),
        }
    }
}

fn actor_row(name: String, rate: String, actor: &ActorReport) -> String {
    let Some(queue) = actor.queues[0] else { return String::new() };
    let length = actor.capacity.map_or(queue.length.to_string(), |most| format!("{}/{most}", queue.length));
    let [p50, p95, p99] = [0, 1, 2].map(|nth| time(queue.dwell.map(|dwell| dwell[nth])));
    row([name, rate, length, queue.peak.to_string(), p50, p95, p99, time(actor.oldest_age)])
}

fn row([name, rate, length, peak, p50, p95, p99, oldest]: [String; 8]) -> String {
    format!("{name:<22}{rate:>6}{length:>10}{peak:>6}{p50:>8}{p95:>8}{p99:>8}{oldest:>8}\n")
}

fn explain(actor: &ActorReport, stall: &Stall) -> String {
    match &stall.message_type {
        Some(message_type) => format!(": it has been in {message_type} for {}", time(actor.handler_running)),
        None => format!(": it has taken nothing for {}", time(actor.stalled)),
    }
}

fn time(duration: Option<Duration>) -> String {
    match duration.map(|duration| duration.as_secs_f64()) {
        None => "-".into(),
        Some(0.0) => "0".into(),
        Some(seconds @ ..1e-3) => format!("{:.0}µs", seconds * 1e6),
        Some(seconds @ ..1.0) => format!("{:.1}ms", seconds * 1e3),
        Some(seconds) => format!("{seconds:.1}s"),
    }
}

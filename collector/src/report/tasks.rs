//! Writes what a process's watchdog has published into its report.

use std::{sync::Arc, time::Duration};

use actorscope::{
    MailboxSyncHandle,
    dump::{Symbols, TaskDump},
    read::{DumpReader, SlotSnapshot},
};

use super::{
    catalog::{HangReport, LockReport},
    values::{HangInfo, Stall},
};
use crate::{
    aggregate::LockTotals,
    diagnose::{Cause, Chain, Hang, HangKind, TaskGraph},
};

/// The most hangs of a process, which have two series each.
const MAX_HANGS: usize = 10;
pub(super) const HANG_SERIES: usize = 2 * MAX_HANGS;
/// The most stalled actors of a report that get a chain, and the most whose chains keep their frames.
const MAX_CHAINS: usize = 200;
const MAX_CHAINS_WITH_FRAMES: usize = 10;
/// The watchdog looks each second, and takes a fraction of that even with the machine overloaded.
const FROZEN_AFTER: Duration = Duration::from_secs(10);
const LATE_AFTER: Duration = Duration::from_secs(3);

static NO_SYMBOLS: Symbols = Symbols { symbols: Vec::new(), modules: Vec::new() };

/// The dump and its symbols, if the process has a watchdog.
pub(crate) fn parts_of(dumps: &DumpReader) -> Option<(&TaskDump, &Symbols)> {
    Some((dumps.dump.as_deref()?, dumps.symbols.as_deref().unwrap_or(&NO_SYMBOLS)))
}

/// Whether the process has a watchdog, and that has stopped running.
pub(crate) fn has_no_heartbeat(dumps: &DumpReader, handle: &MailboxSyncHandle) -> bool {
    silence(dumps, handle) >= FROZEN_AFTER
}

/// Whether it has missed a few looks, and is not yet known to have stopped.
pub(super) fn is_heartbeat_late(dumps: &DumpReader, handle: &MailboxSyncHandle) -> bool {
    (LATE_AFTER..FROZEN_AFTER).contains(&silence(dumps, handle))
}

fn silence(dumps: &DumpReader, handle: &MailboxSyncHandle) -> Duration {
    dumps.dump.as_ref().map_or(Duration::ZERO, |dump| handle.now().saturating_sub(Duration::from_millis(dump.taken_ms)))
}

/// Gives the stalled actors of one report their chains.
pub(super) struct Explainer<'a, 'g> {
    graph: Option<&'g TaskGraph<'a>>,
    explained: usize,
}

impl<'a, 'g> Explainer<'a, 'g> {
    pub(super) fn new(graph: Option<&'g TaskGraph<'a>>) -> Self {
        Self { graph, explained: 0 }
    }

    pub(super) fn explain(&mut self, stall: Stall, slot: &SlotSnapshot) -> Stall {
        // These have nothing to do with what the consumer does.
        let is_explained = matches!(stall.cause, Cause::PoolEmpty | Cause::PermitsHeld | Cause::Suspended);
        let Some(chain) = self.chain(|graph| (!is_explained).then(|| graph.explain(slot))?) else { return stall };
        Stall { cause: stall.cause.refined_by(chain.first_wait), chain: Some(chain), ..stall }
    }

    /// For an actor that owes a reply and is not stalled.
    pub(super) fn explain_askers(&mut self, slot: &SlotSnapshot, name: impl FnOnce() -> String) -> Option<Stall> {
        let chain = self.chain(|graph| graph.explain_askers(slot))?;
        Some(Stall {
            cause: chain.first_wait.unwrap_or(chain.cause),
            root: name(),
            chain: Some(chain),
            ..Stall::default()
        })
    }

    fn chain(&mut self, find: impl FnOnce(&TaskGraph<'_>) -> Option<Chain>) -> Option<Arc<Chain>> {
        let mut chain = find(self.graph.filter(|_| self.explained < MAX_CHAINS)?)?;
        self.explained += 1;
        if self.explained > MAX_CHAINS_WITH_FRAMES {
            chain.steps.iter_mut().for_each(|step| step.traces = Vec::new());
        }
        Some(Arc::new(chain))
    }
}

pub(super) fn hang_reports(graph: &TaskGraph<'_>, lasted: Duration) -> Vec<HangReport> {
    let report = |Hang { kind, name, lasted, chain }| {
        let lasted_if = |wanted| (kind == wanted).then_some(Duration::as_secs_f64(&lasted));
        HangReport {
            name: String::into(name),
            lock_stuck_seconds: lasted_if(HangKind::LockStuck),
            lock_slow_seconds: lasted_if(HangKind::LockSlow),
            thread_blocked_seconds: lasted_if(HangKind::ThreadBlocked),
            workers_hung_seconds: lasted_if(HangKind::WorkersHung),
            broadcast_lost_messages: if let HangKind::BroadcastLagging(lost) = kind { Some(lost) } else { None },
            hang_info: HangInfo(Arc::new(chain)),
        }
    };
    graph.hangs(lasted, MAX_HANGS).into_iter().map(report).collect()
}

pub(super) fn lock_report(totals: &LockTotals) -> LockReport {
    LockReport {
        name: totals.name.clone(),
        lock_waiters: totals.waiters,
        lock_contended_total: totals.contended,
        lock_wait_duration_seconds: totals.wait.clone(),
        lock_hold_duration_seconds: totals.hold.clone(),
    }
}

//! The questions that several readers ask of a report's records.

use std::{fmt, sync::Arc};

use super::{
    catalog::{ActorId, ActorReport, HangReport, ProcessReport, Status, TypeReport},
    listing::TaskListing,
    problem::Subject,
    tasks,
    values::{Percentiles, Stall},
};
use crate::{
    diagnose::{Cause, Chain},
    text::format::{count, plural, seconds},
};

/// The most actors that one sentence names.
pub(crate) const MAX_NAMED_ACTORS: usize = 4;

impl ProcessReport {
    pub(crate) fn is_running(&self) -> bool {
        self.status == Status::Running
    }

    /// `shop on web-1`.
    pub(crate) fn name(&self) -> String {
        format!("{} on {}", self.actor_system, self.process)
    }

    pub(crate) fn has_name_of(&self, other: &Self) -> bool {
        (&self.actor_system, &self.process) == (&other.actor_system, &other.process)
    }

    /// Whether the subject is this process or a part of it, in this run or another.
    pub(crate) fn is_home_of(&self, subject: &Subject) -> bool {
        (subject.actor_system.as_ref(), subject.process.as_ref()) == (Some(&self.actor_system), Some(&self.process))
    }

    /// Whether both are reports of the same run of a program.
    pub(crate) fn is_same_run(&self, other: &Self) -> bool {
        self.has_name_of(other) && self.process_start_time_seconds.millis() == other.process_start_time_seconds.millis()
    }

    /// The process itself, one of its types, or one of that type's actors.
    pub(crate) fn subject(&self, of_type: Option<&TypeReport>, actor: Option<&ActorReport>) -> Subject {
        Subject {
            actor_system: Some(self.actor_system.clone()),
            process: Some(self.process.clone()),
            actor_type: of_type.map(|of_type| of_type.actor_type.clone()),
            pid: actor.map(|actor| actor.pid.clone()),
            reason: None,
        }
    }

    pub(crate) fn subject_of(&self, hang: &HangReport) -> Subject {
        Subject { actor_type: Some(hang.name.clone()), ..self.subject(None, None) }
    }

    pub(crate) fn actors(&self) -> impl Iterator<Item = (&TypeReport, &ActorReport)> {
        self.actor_types.iter().flat_map(|of_type| of_type.actors.iter().map(move |actor| (of_type, actor)))
    }

    /// What the actor of this `type/pid` waits on.
    pub(crate) fn wait_of(&self, name: &str) -> Option<&super::catalog::WaitReport> {
        self.waits.iter().find(|wait| wait.actor.to_string() == name)
    }

    /// The messages waiting in all its mailboxes.
    pub(crate) fn queued(&self) -> u64 {
        self.actor_types.iter().map(|of_type| of_type.mailbox_queued_messages.sum()).fold(0, u64::saturating_add)
    }

    pub(crate) fn clear_states(&mut self) {
        self.state = None;
        for of_type in &mut self.actor_types {
            of_type.state = None;
            of_type.actors.iter_mut().for_each(|actor| actor.state = None);
        }
    }

    /// Its tasks, if it has a watchdog. They take about `max_bytes` as JSON at most, and each call lists them anew.
    pub(crate) fn task_listing(&self, max_bytes: usize) -> Option<TaskListing> {
        let mut listing =
            self.tasks.as_deref().cloned().or_else(|| tasks::parts_of(&self.dumps).map(TaskListing::new))?;
        listing.keep_within(max_bytes);
        Some(listing)
    }

    /// What had hung in an ended process, each in words and with its chain, and one for each root.
    pub(crate) fn last_hangs(&self) -> impl Iterator<Item = (String, &Arc<Chain>)> {
        let of_actors = self.actors().filter_map(|(of_type, actor)| {
            let stall = actor.stall_info.as_ref()?;
            let what = if stall.cause == Cause::ReplyKept { "owed a reply" } else { "had stopped" };
            stall.chain.as_ref().map(|chain| (format!("{} {what}", of_type.name_of(actor)), chain))
        });
        let mut all = Vec::from_iter(self.hangs.iter().map(|hang| (hang.in_past_tense(), &hang.hang_info.0)));
        all.extend(of_actors);
        let mut roots = Vec::new();
        all.into_iter().filter(move |(_, chain)| {
            let root = (chain.cause, &chain.root_place);
            let is_new = chain.root_place.is_none() || !roots.contains(&root);
            roots.extend(is_new.then_some(root));
            is_new
        })
    }

    /// The actors that are in a handler, the one that has stood still longest first.
    pub(crate) fn longest_in_handlers(&self) -> Vec<(&TypeReport, &ActorReport)> {
        let mut running = Vec::from_iter(self.actors().filter(|(_, actor)| actor.message_type.is_some()));
        running.sort_by(|a, b| b.1.standstill_seconds().total_cmp(&a.1.standstill_seconds()));
        running
    }

    /// Says where an ended process panicked, and what it had hung, running and queued.
    pub(crate) fn describe_last_state(&self) -> String {
        let running = self.longest_in_handlers();
        let mut parts = Vec::from_iter(self.panicked_at.iter().map(|place| format!("it panicked at {place}")));
        parts.extend(running.iter().take(MAX_NAMED_ACTORS).map(|(of_type, actor)| {
            let time = actor.handler_running_seconds.filter(|&time| time > 0.0);
            let time = time.map(|time| format!(" for {} or more", seconds(time))).unwrap_or_default();
            format!("{} was in {}{time}", of_type.name_of(actor), actor.message_type.as_deref().unwrap_or_default())
        }));
        if running.len() > MAX_NAMED_ACTORS {
            parts.push(format!("at least {} more were in handlers", running.len() - MAX_NAMED_ACTORS));
        }
        parts.extend(self.last_hangs().take(MAX_NAMED_ACTORS).map(|(text, chain)| {
            text + &chain.root_place.as_ref().map(|place| format!(", traced to {place}")).unwrap_or_default()
        }));
        if let Some(tasks) = self.watched_tasks.filter(|_| self.actor_types.is_empty()) {
            parts.push(format!("it had {}", plural(tasks, "task", "tasks")));
            return parts.join("; ");
        }
        if self.is_recalled && self.actor_types.is_empty() {
            // It had no mailbox, or the report was cut to its size limit.
            parts.push("its crash report lists no mailbox".into());
            return parts.join("; ");
        }
        let longest = self.actors().filter(|(_, actor)| actor.length() > 0).max_by_key(|(_, actor)| actor.length());
        let longest =
            longest.map(|(of_type, actor)| format!(", {} for {}", count(actor.length()), of_type.name_of(actor)));
        let queued = plural(self.queued(), "message was", "messages were");
        parts.push(format!("{queued} queued{}", longest.unwrap_or_default()));
        parts.join("; ")
    }
}

impl HangReport {
    /// How long it has lasted, at least. A receiver's losses have no age.
    pub(crate) fn seconds(&self) -> Option<f64> {
        self.lock_stuck_seconds.or(self.lock_slow_seconds).or(self.thread_blocked_seconds).or(self.workers_hung_seconds)
    }

    fn in_past_tense(&self) -> String {
        let name = &self.name;
        if let Some(time) = self.lock_stuck_seconds.or(self.lock_slow_seconds) {
            format!("{name} had served no waiter for {}", seconds(time))
        } else if let Some(time) = self.thread_blocked_seconds {
            format!("{name} had been blocked for {}", seconds(time))
        } else if let Some(time) = self.workers_hung_seconds {
            format!("workers of {name} had made no progress for {}", seconds(time))
        } else if let Some(lost) = self.broadcast_lost_messages {
            format!("a receiver of {name} had lost {}", plural(lost, "message", "messages"))
        } else {
            format!("{name} had hung")
        }
    }
}

impl TypeReport {
    /// `payments/p-3`.
    pub(crate) fn name_of(&self, actor: &ActorReport) -> String {
        format!("{}/{}", self.actor_type, actor.pid)
    }

    /// The actors that have series, and that can alert.
    pub(crate) fn listed(&self) -> impl Iterator<Item = &ActorReport> {
        self.actors.iter().take_while(|actor| !actor.is_unlisted)
    }
}

impl ActorReport {
    /// The length of the user queue.
    pub(crate) fn length(&self) -> u64 {
        self.mailbox_queue_length.user.unwrap_or(0)
    }

    /// Why it has stopped, if it has.
    pub(crate) fn stop(&self) -> Option<&Stall> {
        self.stall_info.as_deref().filter(|stall| stall.cause != Cause::ReplyKept)
    }

    pub(crate) fn dwell(&self) -> Option<Percentiles> {
        self.mailbox_queue_dwell_percentile_seconds.user
    }

    /// How long it has taken no message, while it had one in hand or waiting.
    pub(crate) fn standstill_seconds(&self) -> f64 {
        self.handler_running_seconds
            .unwrap_or(0.0)
            .max(self.mailbox_stalled_seconds.unwrap_or(0.0))
            .max(self.mailbox_overdue_seconds.unwrap_or(0.0))
    }
}

impl fmt::Display for ActorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.actor_type, self.pid)
    }
}

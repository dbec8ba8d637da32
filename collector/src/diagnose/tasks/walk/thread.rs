//! The roots that are threads: a poll that has not returned, and an executor that has stopped.

use std::slice;

use actorscope::dump::{TaskKind, TaskState, ThreadStack};

use super::Walk;
use crate::{
    diagnose::{
        cause::Cause,
        tasks::{
            trace::Trace,
            words::{MAX_IN_WORDS, some, time, who, within},
        },
    },
    text::format::plural,
};

/// The most stacks that are compared with each other.
const MAX_STACKS: usize = 64;

impl Walk<'_, '_, '_> {
    /// For a task that has not been polled, or whose poll has not returned.
    pub(super) fn tell_not_run(&mut self, place: usize, subject: &str) {
        let (graph, group) = (self.graph, self.graph.groups[place].of);
        if group.state == TaskState::Blocked {
            return self.tell_blocked(place, subject);
        }
        self.has_another_way();
        let has = if group.count > 1 { "have" } else { "has" };
        let cause = match (graph.executor_stopped_ms(), graph.blocker()) {
            (Some(_), _) => Cause::ExecutorStopped,
            (None, Some(_)) => Cause::BlockedThread,
            (None, None) => {
                return self.step(
                    Cause::Unknown,
                    None,
                    format!("{subject} {has} no trace yet{}", within(group, &[])),
                    &[],
                );
            }
        };
        self.step(cause, None, format!("{subject} {has} not been run"), &[]);
        match graph.blocker() {
            Some(blocker) => self.tell_blocked(blocker, &who(graph.groups[blocker].of)),
            None => self.tell_executor(),
        }
    }

    /// For a closure of `spawn_blocking` that has no thread yet.
    pub(super) fn tell_not_started(&mut self, subject: &str) {
        let groups = self.graph.groups.iter().map(|group| group.of).enumerate();
        let jobs = groups.filter(|(_, it)| (it.kind, it.state) == (TaskKind::Blocking, TaskState::Blocked));
        self.has_another_way();
        self.step(Cause::WaitingOnTask, None, format!("{subject} has not been given a blocking thread"), &[]);
        if let Some((place, job)) = jobs.max_by_key(|(_, it)| it.longest_ms) {
            self.tell_blocked(place, &format!("of those that have one, {}", who(job)));
        }
    }

    pub(in crate::diagnose::tasks) fn tell_blocked(&mut self, place: usize, subject: &str) {
        let (graph, group) = (self.graph, self.graph.groups[place].of);
        let Some(stack) = &group.stack else { return };
        let trace = Trace::of_stack(stack, graph.symbols);
        let (traces, time) = (slice::from_ref(&trace), time(group.longest_ms));
        let thread = if stack.thread_name.is_empty() {
            "its thread".into()
        } else {
            format!("the thread {}", stack.thread_name)
        };
        let text = format!(
            "{subject} has blocked {thread} for {time}, {}{}{}",
            trace.what,
            trace.whereabouts(),
            within(group, traces)
        );
        self.chain.root_place = group.spawned.as_ref().map(ToString::to_string);
        self.step(Cause::BlockedThread, trace.place(), text, traces);
        if graph.blocks_workers(place) || group.kind == TaskKind::Main {
            // Threads that deadlock are at different lines, and it takes each to see why.
            let others = (0..graph.groups.len()).filter(|&other| other != place && graph.blocks_workers(other));
            self.tell_stacks(
                others.filter_map(|other| graph.groups[other].of.stack.as_ref()),
                "further thread is",
                "further threads are",
            );
            self.tell_executor();
        }
    }

    /// Says that an executor has stopped, if one has, and where those of its threads are that run no watched task.
    pub(in crate::diagnose::tasks) fn tell_executor(&mut self) {
        let Some(executor) = self.graph.stopped_executor() else { return };
        let (time, tasks) = (time(executor.late_ms), plural(executor.tasks, "task", "tasks"));
        self.chain.has_stopped_executor = true;
        let has_root = self.chain.cause == Cause::BlockedThread;
        let of_stack = |stack| Trace::of_stack(stack, self.graph.symbols).place();
        let at = executor.stacks.iter().take(MAX_STACKS).filter(|_| !has_root).find_map(of_stack);
        self.step(Cause::ExecutorStopped, at, format!("the executor, with {tasks}, has been stopped for {time}"), &[]);
        self.tell_stacks(
            executor.stacks.iter(),
            "worker outside any watched task is",
            "workers outside any watched task are",
        );
    }

    fn tell_stacks<'s>(&mut self, stacks: impl Iterator<Item = &'s ThreadStack>, one: &str, many: &str) {
        let mut alike = Vec::<(Trace, u64)>::new();
        for trace in stacks.take(MAX_STACKS).map(|stack| Trace::of_stack(stack, self.graph.symbols)) {
            match alike.iter_mut().find(|(known, _)| (&known.what, &known.own) == (&trace.what, &trace.own)) {
                Some((_, threads)) => *threads += 1,
                None => alike.push((trace, 1)),
            }
        }
        for (trace, threads) in alike.into_iter().take(MAX_IN_WORDS) {
            self.chain.say(format!("{} {}{}", some(threads, one, many), trace.what, trace.whereabouts()), &[trace]);
        }
    }
}

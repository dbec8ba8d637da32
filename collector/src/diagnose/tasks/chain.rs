//! The way from a victim to the root of its wait, a sentence a step.

use serde::{Deserialize, Serialize};

use super::trace::Trace;
use crate::{diagnose::cause::Cause, text::format::count};

/// A longer chain keeps this many of its first steps, and of its last.
const KEPT_AT_EACH_END: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Chain {
    /// What is wrong at the root.
    pub(crate) cause: Cause,
    /// The root's line, such as `src/upstream.rs:88`. Without line tables it is the nearest call site.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) root_place: Option<String>,
    pub(crate) steps: Vec<Step>,
    /// What the first task on the way does.
    #[serde(skip)]
    pub(crate) first_wait: Option<Cause>,
    /// For a deadlock, the lowest index of its groups, which tells it from the process's other deadlocks.
    #[serde(skip)]
    pub(crate) cycle: Option<usize>,
    /// An executor on the way has stopped, whatever is at the root.
    #[serde(skip)]
    pub(crate) has_stopped_executor: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Step {
    /// One sentence.
    pub(crate) text: String,
    /// Those of the task or the thread that it is about.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) traces: Vec<Trace>,
}

impl Chain {
    pub(crate) fn text(&self) -> String {
        Vec::from_iter(self.steps.iter().map(|step| step.text.as_str())).join(" ")
    }

    pub(super) fn say(&mut self, mut text: String, traces: &[Trace]) {
        text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        self.steps.push(Step { text: text + ".", traces: traces.to_vec() });
    }

    /// Drops the middle of a long chain.
    pub(super) fn shorten(&mut self) {
        if let Some(middle) = self.steps.len().checked_sub(2 * KEPT_AT_EACH_END).filter(|&middle| middle > 1) {
            let gap = Step { text: format!("{} more steps follow.", count(middle as u64)), traces: Vec::new() };
            self.steps.splice(KEPT_AT_EACH_END..KEPT_AT_EACH_END + middle, [gap]);
        }
    }
}

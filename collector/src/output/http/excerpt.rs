//! Cuts a view down to what the page can show. On a crowded host the whole is tens of megabytes, and the page asks for it
//! every second.

use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use crate::report::{ActorReport, ProcessReport, TypeReport, View};

/// The query of `/api/report`.
#[derive(serde::Deserialize)]
pub(super) struct Excerpt {
    /// The most actors, and the most problems and alerts. With none, nothing is left out.
    limit: Option<usize>,
    /// Actors that have all these words go first, after those that problems are about.
    #[serde(default)]
    search: String,
    /// With `process`, this names a process whose actors are all included.
    actor_system: Option<String>,
    process: Option<String>,
}

impl Excerpt {
    pub(super) fn cut(&self, view: &mut View) {
        let Some(limit) = self.limit else { return };
        view.problems.truncate(limit);
        view.alerts.truncate(limit);
        if view.processes.iter().map(|process| process.actors().count()).sum::<usize>() <= limit {
            return;
        }
        let kept = self.worst(view, limit);
        for (nth, process) in view.processes.iter_mut().enumerate() {
            let wanted = (self.actor_system.as_deref(), self.process.as_deref());
            if wanted == (Some(&process.actor_system), Some(&process.process)) {
                continue;
            }
            let mut places = 0..;
            for of_type in &mut Arc::make_mut(process).actor_types {
                let before = of_type.actors.len();
                of_type.actors.retain(|_| places.next().is_some_and(|place| kept.contains(&(nth, place))));
                of_type.actors.shrink_to_fit();
                of_type.actors_left_out = Some((before - of_type.actors.len()) as u64).filter(|&count| count > 0);
            }
        }
    }

    /// Chooses the actors to keep, each as the index of its process and its index within that process.
    fn worst(&self, view: &View, limit: usize) -> HashSet<(usize, usize)> {
        let search = self.search.to_lowercase();
        let words = Vec::from_iter(search.split_whitespace());
        // At most half of the limit goes to actors with problems, which leaves room for those that match the search.
        let in_problems: HashSet<_> = view.problems.iter().take(limit / 2).map(|problem| &problem.subject).collect();
        let mut ranked = Vec::new();
        for (nth, process) in view.processes.iter().enumerate() {
            for (place, (of_type, actor)) in process.actors().enumerate() {
                let is_in_problem =
                    actor.state.is_some() && in_problems.contains(&process.subject(Some(of_type), Some(actor)));
                let is_searched = !words.is_empty() && has_words(process, of_type, actor, &words);
                // The lengths of healthy queues are ignored, because they fluctuate and would change the excerpt every
                // second.
                let trouble = actor.state.as_ref().map_or((0, 0), |state| (state.rank, actor.length()));
                ranked.push((Reverse((is_in_problem, is_searched, trouble)), nth, place));
            }
        }
        ranked.select_nth_unstable(limit);
        ranked[..limit].iter().map(|&(_, nth, place)| (nth, place)).collect()
    }
}

/// Whether the actor matches every word of the search. The page filters its rows by the same text.
fn has_words(process: &ProcessReport, of_type: &TypeReport, actor: &ActorReport, words: &[&str]) -> bool {
    let (state, message) =
        (actor.state.as_ref().map_or("OK", |it| &it.word), actor.message_type.as_deref().unwrap_or(""));
    let (system, name, actor) = (&process.actor_system, &process.process, of_type.name_of(actor));
    let text = format!("{system}/{name} {actor} {state} {message}").to_lowercase();
    words.iter().all(|word| text.contains(word))
}

//! `actorscope dump`: one report, of the apps that are running or of one that has died.

mod source;
pub(super) mod text;

use std::{collections::HashSet, time::SystemTime};

pub(super) use source::nothing_in;

use super::{Outcome, args::Wanted, print, sheet};
use crate::{
    Config, crash,
    report::{Filter, Lens},
    view::{self, View},
    words::{plural, printable, seconds},
};

/// So many names are offered when a filter matches nothing.
const OFFERED: usize = 12;

pub(super) fn run(config: Config, args: Wanted) -> Outcome {
    if args.crashes {
        return print(&crashes(&config)?);
    }
    let Wanted { system, process, actor_type, pid, .. } = args;
    let filter = Filter { system, process, actor_type, pid, ..Filter::default() };
    let lens = Lens { filter, limit: if args.all { usize::MAX } else { args.limit }, ..Lens::default() };
    let mut view = match &args.file {
        Some(path) => source::file(&config, path, &lens)?,
        None => source::folder(&config, &lens)?,
    };
    narrow(&mut view, &lens)?;
    if args.json {
        return print(&view::to_json(&view, true));
    }
    let kept = crash::list(&config.crash_dir()).unwrap_or_default();
    let hint = kept.first().filter(|_| args.file.is_none()).map(|(_, written, _)| {
        let reports = plural(kept.len() as u64, "crash report is", "crash reports are");
        format!("{reports} kept, the newest from {} ago: actorscope dump --crashes\n", ago(*written))
    });
    print(&(text::report(&view) + &hint.unwrap_or_default()))
}

/// Leaves what the filter admits, and of each process the worst actors up to the limit. Its problems all stay, since
/// the cause of one actor's trouble is often another.
fn narrow(view: &mut View, lens: &Lens) -> Outcome {
    let filter = &lens.filter;
    let depth = if filter.pid.is_some() { 2 } else { filter.actor_type.is_some().into() };
    if sheet::entries(view, depth, lens).is_empty() {
        let has_process = !sheet::entries(view, 0, lens).is_empty();
        let known = sheet::entries(view, has_process.into(), &Lens::default());
        let mut names = Vec::from_iter(known.iter().map(sheet::Entry::name));
        names.sort();
        names.dedup();
        let more = if names.len() > OFFERED { " and more" } else { "" };
        names.truncate(OFFERED);
        let (what, those) = if has_process { ("actor", "actor types") } else { ("process", "processes") };
        return Err(format!("no {what} matches; the {those} are: {}{more}", printable(&names.join(", "))).into());
    }

    let admits = |system: &str, process: &str| filter.admits_process(system, process);
    view.processes.retain(|it| admits(&it.actor_system, &it.process));
    view.problems.retain(|it| it.actor_system.as_ref().zip(it.process.as_ref()).is_none_or(|(a, b)| admits(a, b)));
    for nth in 0..view.processes.len() {
        let entries = sheet::entries(view, 2, lens);
        let own = Vec::from_iter(entries.iter().filter(|entry| std::ptr::eq(entry.process, &view.processes[nth])));
        let shown: HashSet<_> = own.iter().take(lens.limit).map(|entry| entry.path()[2..].join("\0")).collect();
        let (found, process) = (own.len() as u64, &mut view.processes[nth]);
        process.matching = process.matching.or(Some(found));
        process.actor_types.retain(|of_type| filter.admits_type(&of_type.actor_type));
        for of_type in &mut process.actor_types {
            of_type.actors.retain(|actor| shown.contains(&format!("{}\0{}", of_type.actor_type, actor.pid)));
        }
    }
    Ok(())
}

fn crashes(config: &Config) -> Outcome<String> {
    let reports = source::crash_reports(config)?;
    if reports.is_empty() {
        let dir = config.crash_dir();
        return Ok(format!(
            "There is no crash report in {}. If the sidecar sets crashes.dir, pass its --config. With no sidecar, \
             plain `actorscope dump` reads what a dead process left.\n",
            printable(&dir.to_string_lossy()),
        ));
    }
    let describe = |(path, written, _): &(std::path::PathBuf, SystemTime, u64)| {
        let what = match source::stored(path) {
            Ok(view) => view.processes.iter().map(|it| format!("{}: {}", it.name(), it.last_words())).collect(),
            Err(error) => error.to_string(),
        };
        format!(
            "{} ago, {}\n  actorscope dump {}\n",
            ago(*written),
            printable(&what),
            printable(&path.to_string_lossy())
        )
    };
    Ok(reports.iter().map(describe).collect())
}

fn ago(time: SystemTime) -> String {
    seconds(time.elapsed().unwrap_or_default().as_secs().max(1) as f64)
}

//! `actorscope dump`: one report, of the apps that are running or of one that has died.

pub(super) mod source;
pub(super) mod text;

use std::{collections::HashSet, path::PathBuf, slice, sync::Arc, time::SystemTime};

use clap::{Args, ValueEnum};
pub(super) use source::no_segments_message;

use super::{
    console::{Outcome, print},
    table,
};
use crate::{
    config::Config,
    incident::{CrashStore, StoredCrash},
    output::outline,
    report::{ActorQuery, Filter, ProcessReport, Tone, UnixTime, View, to_pretty_json},
    text::format::{plural, printable, seconds},
};

/// The most names that are offered when a filter matches nothing.
const MAX_SUGGESTED_NAMES: usize = 12;

/// What a dump shows.
#[derive(Debug, Args)]
pub(super) struct DumpArgs {
    /// A crash report, a segment, or the output of --json [default: every app in the folder]
    #[arg(conflicts_with = "dir")]
    pub(super) file: Option<PathBuf>,

    /// Print JSON
    #[arg(long)]
    json: bool,

    /// List the crash reports
    #[arg(long, conflicts_with_all = ["file", "json", "system", "process", "actor_type", "pid"])]
    crashes: bool,

    /// Only this actor system
    #[arg(long, value_name = "NAME")]
    system: Option<String>,

    /// Only this process
    #[arg(long, value_name = "NAME")]
    process: Option<String>,

    /// Only actors of this type
    #[arg(long = "type", value_name = "NAME")]
    actor_type: Option<String>,

    /// Only the actor with this id, or this type/id
    #[arg(long, value_name = "ID")]
    pid: Option<String>,

    /// The most actors of each process
    #[arg(long, value_name = "COUNT", default_value_t = 30)]
    limit: usize,

    /// Every actor
    #[arg(long, conflicts_with = "limit")]
    all: bool,

    /// Print the libraries' frames too, and not only their count
    #[arg(long, conflicts_with = "json")]
    all_frames: bool,

    /// Exit with 3 if there is a problem of this severity, or a worse one
    #[arg(long, value_name = "SEVERITY", conflicts_with = "crashes", ignore_case = true)]
    fail_on: Option<FailOn>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum FailOn {
    Warning,
    Critical,
}

/// Whether `--fail-on` has found its problem.
#[derive(Clone, Copy, Debug)]
pub(super) enum Verdict {
    Passed,
    Failed,
}

pub(super) fn run(config: Config, args: DumpArgs) -> Outcome<Verdict> {
    if args.crashes {
        return print(&crashes(&config.crash_store(), args.all_frames)?).map(|()| Verdict::Passed);
    }
    let DumpArgs { system, process, actor_type, pid, .. } = args;
    let filter = Filter { system, process, actor_type, pid, ..Filter::default() };
    let query = ActorQuery { filter, limit: if args.all { usize::MAX } else { args.limit }, ..ActorQuery::default() };
    let mut view = match &args.file {
        Some(path) => source::file(&config, path, &query)?,
        None => source::folder(&config, &query)?,
    };
    if view.tasks_only {
        return Err("that file lists only tasks; read it with `actorscope tasks`".into());
    }
    narrow(&mut view, &query)?;
    match args.json {
        true => print(&to_pretty_json(&view))?,
        false if args.file.is_some() => print(&text::report(&view, args.all_frames))?,
        false => print(&(text::report(&view, args.all_frames) + &what_is_kept(&config)))?,
    }
    let least = args.fail_on.map(|it| if matches!(it, FailOn::Warning) { Tone::Warning } else { Tone::Critical });
    let has_failed = least.is_some_and(|least| view.problems.iter().any(|problem| problem.severity >= least));
    Ok(if has_failed { Verdict::Failed } else { Verdict::Passed })
}

/// Points to the past, for someone who has come after the trouble.
fn what_is_kept(config: &Config) -> String {
    let (reports, archive) = (config.crash_store().list().unwrap_or_default(), config.archive(true));
    let incidents = archive.refresh().map(|()| archive.list()).unwrap_or_default();
    let of_incidents = incidents.iter().map(|incident| incident.last_seen).max().map(|UnixTime(newest)| {
        let all = plural(incidents.len() as u64, "incident is", "incidents are");
        format!("{all} kept, the newest from {} ago: actorscope incidents\n", ago(newest))
    });
    let of_reports = reports.first().map(|newest| {
        let all = plural(reports.len() as u64, "crash report is", "crash reports are");
        format!("{all} kept, the newest from {} ago: actorscope dump --crashes\n", ago(newest.written))
    });
    of_incidents.into_iter().chain(of_reports).collect()
}

/// Keeps what matches the filter, and of each process only the worst actors up to the limit. All of a process's
/// problems are kept, because the cause of one actor's problem is often another actor.
pub(super) fn narrow(view: &mut View, query: &ActorQuery) -> Outcome {
    let filter = &query.filter;
    let depth = if filter.pid.is_some() { 2 } else { filter.actor_type.is_some().into() };
    // An alert gives a lock's or a task's name as its `actor_type`.
    let names_hang = |process: &ProcessReport| {
        let mut names = process.hangs.iter().map(|it| &it.name).chain(process.locks.iter().map(|it| &it.name));
        depth == 1
            && filter.admits_process(&process.actor_system, &process.process)
            && names.any(|it| filter.admits_type(it))
    };
    if view.processes.chunks(1).all(|one| !names_hang(&one[0]) && table::entries_of(one, depth, query).is_empty()) {
        let has_process = !table::entries(view, 0, query).is_empty();
        let known = table::entries(view, has_process.into(), &ActorQuery::default());
        let mut names = Vec::from_iter(known.iter().map(table::Entry::name));
        names.sort();
        names.dedup();
        let more = if names.len() > MAX_SUGGESTED_NAMES { " and more" } else { "" };
        names.truncate(MAX_SUGGESTED_NAMES);
        let (what, those) = if has_process { ("actor", "actor types") } else { ("process", "processes") };
        if names.is_empty() {
            return Err(format!("no {what} matches; there are no {those}").into());
        }
        return Err(format!("no {what} matches; the {those} are: {}{more}", printable(&names.join(", "))).into());
    }

    let admits = |system: &str, process: &str| filter.admits_process(system, process);
    view.processes.retain(|it| admits(&it.actor_system, &it.process));
    view.problems.retain(|it| it.subject.path().next().zip(it.subject.path().nth(1)).is_none_or(|(a, b)| admits(a, b)));
    for process in &mut view.processes {
        let entries = table::entries_of(slice::from_ref(process), 2, query);
        let shown = entries
            .iter()
            .take(query.limit)
            .filter_map(|it| Some((it.of_type?.actor_type.clone(), it.actor?.pid.clone())));
        let (shown, found) = (HashSet::<_>::from_iter(shown), entries.len() as u64);
        let process = Arc::make_mut(process);
        process.matching = process.matching.or(Some(found));
        process.actor_types.retain(|of_type| filter.admits_type(&of_type.actor_type));
        for of_type in &mut process.actor_types {
            of_type.actors.retain(|actor| shown.contains(&(of_type.actor_type.clone(), actor.pid.clone())));
        }
    }
    Ok(())
}

fn crashes(store: &CrashStore, has_all_frames: bool) -> Outcome<String> {
    let reports = source::crash_reports(store)?;
    if reports.is_empty() {
        return Ok(format!(
            "There is no crash report in {}. If the sidecar sets crashes.dir, pass its --config. With no sidecar, \
             plain `actorscope dump` reads what a dead process left.\n",
            printable(&store.dir.to_string_lossy()),
        ));
    }
    let describe = |StoredCrash { path, written, .. }: &StoredCrash| {
        let mut chains = Vec::new();
        let what = match source::stored(path) {
            Ok(view) => {
                let worst = view.processes.iter().filter_map(|process| process.last_hangs().next());
                chains.extend(worst.flat_map(|(_, chain)| outline::of_chain(chain, 2, has_all_frames)));
                view.processes.iter().map(|it| format!("{}: {}", it.name(), it.describe_last_state())).collect()
            }
            Err(error) => error.to_string(),
        };
        format!(
            "{} ago, {}\n{}  actorscope dump {}\n",
            ago(*written),
            printable(&what),
            outline::to_text(&chains),
            printable(&path.to_string_lossy())
        )
    };
    Ok(reports.iter().map(describe).collect())
}

fn ago(time: SystemTime) -> String {
    seconds(time.elapsed().unwrap_or_default().as_secs().max(1) as f64)
}

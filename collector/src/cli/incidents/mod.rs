//! `actorscope incidents`: lists what has happened, and shows or saves one incident. It changes nothing.

mod list;

use std::{
    io::{self, Write},
    path::Path,
};

use clap::Args;

use super::console::{Outcome, print};
use crate::{
    config::Config,
    incident::{self, Archive, Incident, IncidentList},
    output::document::{
        self,
        html::{self, Place},
        markdown, text,
    },
    report::{Filter, to_pretty_json},
    source::explain,
    text::{
        file::{self, TextError},
        format::printable,
    },
};

const LARGEST_FILE: usize = 1 << 30;

/// What to show.
#[derive(Debug, Args)]
pub(super) struct IncidentsArgs {
    /// An id or the end of one, a link, "latest" for the last to begin, or a saved record or crash report [default: list them all]
    #[arg(value_name = "INCIDENT")]
    which: Option<String>,

    /// Print JSON
    #[arg(long, group = "form")]
    json: bool,

    /// Print it as Markdown, for a post-mortem
    #[arg(long, group = "form", requires = "which")]
    markdown: bool,

    /// Print it as one HTML file, which opens with no server
    #[arg(long, group = "form", requires = "which")]
    html: bool,

    /// Only this actor system
    #[arg(long, value_name = "NAME")]
    system: Option<String>,

    /// Only this process
    #[arg(long, value_name = "NAME")]
    process: Option<String>,

    /// Print the libraries' frames too, and not only their count
    #[arg(long, requires = "which", conflicts_with = "json")]
    all_frames: bool,
}

pub(super) fn run(config: &Config, args: IncidentsArgs) -> Outcome {
    let filter = Filter { system: args.system, process: args.process, ..Filter::default() };
    let incident = match args.which.as_deref() {
        Some(path) if Path::new(path).exists() => of_file(Path::new(path))?,
        Some(which) => find(&open(config)?, which, &filter)?,
        None => {
            let archive = open(config)?;
            let mut all = archive.list();
            let is_empty = all.is_empty();
            all.retain(|incident| incident.is_admitted_by(&filter));
            return print(&match (args.json, all.is_empty()) {
                (true, _) => to_pretty_json(&IncidentList::new(all)),
                (false, false) => list::to_text(&all),
                (false, true) if is_empty => none_kept(&archive) + "\n",
                (false, true) => "No incident matches. Without --system and --process, all are listed.\n".into(),
            });
        }
    };
    print(&match (args.json, args.markdown, args.html) {
        (true, ..) => to_pretty_json(&incident),
        (_, true, _) => markdown::write(&document::of(&incident, args.all_frames)),
        (.., true) => html::write(&document::of(&incident, true), Place::Saved),
        _ => text::write(&document::of(&incident, args.all_frames)),
    })
}

fn open(config: &Config) -> Outcome<Archive> {
    let archive = config.archive(true);
    if let (Err(error), Some(dir)) = (archive.refresh(), archive.dir()) {
        let why = explain(dir, &error);
        return Err(printable(&format!("cannot read {}: {why}; run as the sidecar's user", dir.display())).into());
    }
    for (path, why) in archive.unreadable() {
        let warning = format!("actorscope: warning: cannot read {}: {why}", path.display());
        let _ = writeln!(io::stderr(), "{}", printable(&warning));
    }
    Ok(archive)
}

fn none_kept(archive: &Archive) -> String {
    let Some(dir) = archive.dir() else { return "With incidents.keep at 0, only the collector's page has any.".into() };
    format!(
        "No incident is kept in {}. `actorscope run` records them. If it sets incidents.dir or crashes.dir and is not \
         running, pass its --config.",
        printable(&dir.to_string_lossy())
    )
}

fn find(archive: &Archive, which: &str, filter: &Filter) -> Outcome<Incident> {
    // A link's last part is the id.
    let id = which.trim().split(['#', '?']).next().unwrap_or_default().trim_end_matches('/');
    let id = id.rsplit_once("/incidents/").map_or(id, |(_, id)| id);
    if let Ok(incident) = archive.get(id) {
        return Ok(incident);
    }
    let mut found = archive.list();
    if found.is_empty() {
        return Err(format!("there is no such incident or file. {}", none_kept(archive)).into());
    }
    found.retain(|it| it.is_admitted_by(filter) && (id == "latest" || (!id.is_empty() && it.id.contains(id))));
    found.sort_by_key(|it| std::cmp::Reverse(it.occurrences.last().map_or(it.began, |latest| latest.began)));
    let failed = |why: String| printable(&format!("{why}; `actorscope incidents` lists them")).into();
    match &found[..] {
        [] => Err(failed(format!("no incident and no file matches \"{which}\""))),
        [_, _, ..] if id != "latest" => Err(failed(format!("{} incidents match \"{which}\"", found.len()))),
        [one, ..] => archive.get(&one.id).map_err(|error| failed(format!("cannot read {}: {error}", one.id))),
    }
}

fn of_file(path: &Path) -> Outcome<Incident> {
    let unreadable = |why: String| printable(&format!("cannot read {}: {why}", path.display())).into_owned();
    let text = file::read(path, LARGEST_FILE).map_err(|error| match error {
        _ if path.is_dir() => unreadable("it is a folder; name that of the segments with --dir".into()),
        TextError::Unreadable(error) => unreadable(explain(path, &error)),
        error => unreadable(error.to_string()),
    })?;
    Ok(incident::parse(text.as_bytes()).map_err(unreadable)?)
}

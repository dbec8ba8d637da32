//! The settings of `dump` and `top`. With no `--config`, they are those of a sidecar that watches the same folder.

use std::{
    ffi::OsString,
    io::{self, Write},
    path::{Path, PathBuf},
};

use super::console::Outcome;
use crate::{
    config::{Config, Flags, SharedSettings},
    engine::read_shared_settings,
    text::format::printable,
};

/// The environment of a command that exports nothing, and so must not fail over an `OTEL_*` variable that is meant for
/// the app.
pub(super) fn own_variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|_| name.starts_with("ACTORSCOPE_"))
}

/// Follows the settings of a folder's sidecar.
pub(super) struct Follower {
    flags: Flags,
    dir: PathBuf,
    last: Option<SharedSettings>,
}

impl Follower {
    /// A view's first settings, and a follower unless it has a file of its own. `segment` is the one file that it reads,
    /// if it does not read the folder.
    pub(super) fn start(flags: Flags, segment: Option<&Path>) -> Outcome<(Config, Option<Self>)> {
        let own = Config::resolve(&flags, &own_variable)?;
        if flags.config.is_some() {
            return Ok((own, None));
        }
        let beside = segment.and_then(|path| Some(path.canonicalize().ok()?.parent()?.into()));
        let mut follower = Self { flags, dir: beside.unwrap_or_else(|| own.source.dir()), last: None };
        let shared = follower.changed().unwrap_or_else(|problem| {
            let problem = printable(&problem);
            let _ = writeln!(
                io::stderr(),
                "actorscope: warning: the sidecar's settings cannot be used: {problem}; pass its file with --config"
            );
            None
        });
        Ok((shared.unwrap_or(own), Some(follower)))
    }

    /// The sidecar's settings, if they have changed since the last call. While none runs, the last ones stand.
    pub(super) fn changed(&mut self) -> Result<Option<Config>, String> {
        let Some(shared) = read_shared_settings(&self.dir)?.filter(|it| self.last.as_ref() != Some(it)) else {
            return Ok(None);
        };
        self.last.insert(shared).resolve(&self.flags, &own_variable).map(Some).map_err(|error| error.to_string())
    }
}

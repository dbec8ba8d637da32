//! The hub that a process gets when it has set up none, if it links `actorscope-tokio`.

use alloc::{format, string::String, vec::Vec};
use std::{env, path::Path, sync::OnceLock};

use super::{Hub, installed, options::Options};

/// What is done about a hub that starts by itself, in parts of this crate that the hub does not know.
#[derive(Debug)]
pub(crate) struct Hooks {
    /// Runs whenever a hub is wanted and there is none.
    pub(crate) start: fn(),
    /// Runs once the app's own hub has taken its place.
    pub(crate) replaced: fn(),
}

pub(crate) static HOOKS: OnceLock<Hooks> = OnceLock::new();

/// Installs it, and returns a sentence about each thing that went wrong.
pub(crate) fn install() -> Vec<String> {
    let (mut options, problems) = Options::new(executable_name()).with_environment();
    let mut warnings = Vec::from_iter(problems.iter().map(|problem| format!("ignoring {problem}")));
    if let Some(name) = options.resource.get("service.name").filter(|name| !name.is_empty()) {
        options.system = name.clone();
    }
    // The app may change its working directory before the file is published.
    options.dir = options.dir.map(|dir| std::path::absolute(&dir).unwrap_or(dir));
    options.is_automatic = true;
    if installed::install(|| Ok(options.build_or_warn(|warning| warnings.push(warning)))).is_err() {
        // The app has installed one meanwhile.
        crate::memory::transient::remove(false);
        warnings.clear();
    }
    warnings
}

/// Whether cargo built this program as a test or a benchmark.
pub(crate) fn is_test_binary() -> bool {
    env::current_exe().is_ok_and(|path| test_name(&path).is_some())
}

/// `api` of `target/debug/deps/api-377c595163f99a10`.
fn test_name(executable: &Path) -> Option<&str> {
    let (name, hash) = executable.file_name()?.to_str()?.rsplit_once('-')?;
    let is_hash = hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_hash && executable.parent()?.ends_with("deps")).then_some(name)
}

fn executable_name() -> String {
    let path = env::current_exe().ok().or_else(|| env::args_os().next().map(Into::into)).unwrap_or_default();
    let name = test_name(&path).map_or_else(|| path.file_name().unwrap_or_default().to_string_lossy(), Into::into);
    name.trim_end_matches(" (deleted)").into()
}

/// Ends a hub that started by itself. Its mailboxes go on writing to memory that nobody reads.
pub(super) fn retire(hub: &Hub) {
    hub.segment.region().mark_exited();
    crate::memory::transient::remove(false);
    // It gets no more heartbeats, so a collector that has it open would take it for frozen.
    hub.segment.region().unlock();
    HOOKS.get().into_iter().for_each(|hooks| (hooks.replaced)());
}

//! Starts the programs of `tests/hangs`, and finds their marked lines.

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use actorscope_tests::{Process, Scene};

use crate::builds::{build_hangs, repository, succeed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Build {
    WithLines,
    /// What `cargo build --release` gives by default: symbols, and no debug information.
    Plain,
    /// With `panic = "abort"`.
    Aborting,
}

static WITH_LINES: LazyLock<PathBuf> = LazyLock::new(|| build_hangs("with-lines"));
static PLAIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let plain = WITH_LINES.parent().unwrap().with_file_name("plain");
    succeed(Command::new("objcopy").arg("--strip-debug").args([&*WITH_LINES, &plain]));
    plain
});
static ABORTING: LazyLock<PathBuf> = LazyLock::new(|| build_hangs("aborting"));

/// The program's name is its `actor_system`.
pub(super) fn command(scene: &Scene, build: Build, program: &str) -> Command {
    let mut command = scene.command(match build {
        Build::WithLines => &*WITH_LINES,
        Build::Plain => &*PLAIN,
        Build::Aborting => &*ABORTING,
    });
    command
        .arg(program)
        .env("OTEL_SERVICE_NAME", program)
        .env("ACTORSCOPE_DIR", scene.dir())
        .env("RUST_BACKTRACE", "0");
    command
}

pub(super) fn start(scene: &Scene, build: Build, program: &str) -> Process {
    Process::spawn(&mut command(scene, build, program))
}

/// Such as `tests/hangs/src/locks.rs:41`.
pub(super) fn line_of(program: &str, mark: &str) -> String {
    let in_file = |file: &str| {
        let path = format!("tests/hangs/src/{file}.rs");
        let source = fs::read_to_string(repository().join(&path)).unwrap();
        let lines = source.lines().zip(1..).skip_while(|(line, _)| !line.contains(&format!("async fn {program}()")));
        let (_, number) =
            lines.take_while(|(line, _)| *line != "}").find(|(line, _)| line.ends_with(&format!("// @{mark}")))?;
        Some(format!("{path}:{number}"))
    };
    let found = ["locks", "semaphores", "threads", "consumers", "questions", "with_sdk", "healthy", "starts", "panics"]
        .into_iter()
        .find_map(in_file);
    found.unwrap_or_else(|| panic!("{program} marks no line as @{mark}"))
}

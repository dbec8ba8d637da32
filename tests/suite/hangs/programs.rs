//! Builds and starts the programs of `tests/hangs`, and finds their marked lines.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use actorscope_tests::{Process, Scene};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Build {
    WithLines,
    /// What `cargo build --release` gives by default: symbols, and no debug information.
    Plain,
}

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// There is no deadline, since a first build may take any time.
static BINARIES: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("hangs");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--profile", "with-lines", "--package", "actorscope-hangs", "--target-dir"]);
    // Cargo sets these for a test. Some build scripts watch them, and would run again.
    for (name, _) in
        env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let binaries = ["with-lines/hangs", "plain"].map(|name| target.join(name));
    for command in
        [cargo.arg(&target).current_dir(repository()), Command::new("objcopy").arg("--strip-debug").args(&binaries)]
    {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
    binaries
});

/// The program's name is its `actor_system`.
pub(super) fn command(scene: &Scene, build: Build, program: &str) -> Command {
    let mut command = scene.command(&BINARIES[build as usize]);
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

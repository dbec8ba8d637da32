//! Builds the programs of `tests/hangs`, in a target folder of their own.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

pub(crate) fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// There is no deadline, since a first build may take any time.
pub(crate) fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Returns the path of their binary.
pub(crate) fn build_hangs(profile: &str) -> PathBuf {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("hangs");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--profile", profile, "--package", "actorscope-hangs", "--target-dir"]);
    // Cargo sets these for a test. Some build scripts watch them, and would run again.
    for (name, _) in
        env::vars().filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    succeed(cargo.arg(&target).current_dir(repository()));
    target.join(profile).join("hangs")
}

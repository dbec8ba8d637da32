//! `deploy/Dockerfile` and its build context. No image is built.

use std::{collections::BTreeMap, process::Command};

use parse_dockerfile::Instruction;
use tempfile::TempDir;

use crate::support::{read, repository, run, run_with_input, tool};

/// What an image supplies to a container that does not say otherwise.
#[derive(Default)]
pub(crate) struct Image {
    pub(crate) user: u32,
    pub(crate) group: u32,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) entry_point: Vec<String>,
    pub(crate) arguments: Vec<String>,
}

impl Image {
    /// The last stage of the Dockerfile.
    pub(crate) fn of_actorscope() -> Self {
        let text = read("deploy/Dockerfile");
        let dockerfile = parse_dockerfile::parse(&text).unwrap();
        let mut image = Self::default();
        for instruction in dockerfile.stages().last().unwrap().instructions {
            match instruction {
                Instruction::User(user) => (image.user, image.group) = user_and_group(&user.arguments.value),
                Instruction::Env(env) => image.env.extend(env.arguments.value.split_whitespace().map(variable)),
                Instruction::Entrypoint(entry_point) => image.entry_point = exec_form(&entry_point.arguments),
                Instruction::Cmd(cmd) => image.arguments = exec_form(&cmd.arguments),
                _ => {}
            }
        }
        image
    }
}

/// Reads `10001:10000`.
pub(crate) fn user_and_group(text: &str) -> (u32, u32) {
    let numbers = text.split_once(':').and_then(|(user, group)| user.parse().ok().zip(group.parse().ok()));
    numbers.unwrap_or_else(|| panic!("{text} is not a user and a group by number"))
}

/// Reads `NAME=value`.
pub(crate) fn variable(text: &str) -> (String, String) {
    let (name, value) = text.split_once('=').unwrap_or_else(|| panic!("{text} is not NAME=value"));
    (name.into(), value.into())
}

fn exec_form(command: &parse_dockerfile::Command<'_>) -> Vec<String> {
    let parse_dockerfile::Command::Exec(words) = command else { panic!("{command:?} is not a JSON array") };
    words.value.iter().map(|word| word.value.to_string()).collect()
}

/// A copy of what the ignore file lets into the build, with symlinks left as they are.
fn build_context() -> TempDir {
    let ignore_file = read("deploy/Dockerfile.dockerignore");
    let included: Vec<_> = ignore_file.lines().filter_map(|line| line.strip_prefix('!')).collect();
    let (archive, context) = (tempfile::NamedTempFile::new().unwrap(), tempfile::tempdir().unwrap());

    let mut pack = Command::new("tar");
    pack.args(["--create", "--exclude", "target", "--files-from", "-", "--file"]).arg(archive.path());
    run_with_input(pack.current_dir(repository(".")), &included.join("\n"));
    run(Command::new("tar").args(["--extract", "--file"]).arg(archive.path()).current_dir(&context));
    context
}

#[test]
#[ignore = "needs scripts/real-servers.sh"]
fn hadolint_finds_nothing_in_the_dockerfile() {
    run(tool("hadolint").arg("deploy/Dockerfile").current_dir(repository(".")));
}

#[test]
fn the_image_has_a_command_and_a_numbered_user_who_is_not_root() {
    let image = Image::of_actorscope();
    assert_ne!(image.user, 0, "USER is root, or missing");
    assert!(!image.entry_point.is_empty(), "ENTRYPOINT is missing");
    assert!(!image.arguments.is_empty(), "CMD is missing");
}

#[test]
fn the_build_context_has_the_target_of_every_symlink() {
    let context = build_context();
    let dangling = run(Command::new("find").args([".", "-xtype", "l"]).current_dir(&context));
    assert!(dangling.is_empty(), "deploy/Dockerfile.dockerignore leaves out what these point to:\n{dangling}");
}

#[test]
fn the_build_context_has_the_lock_file_and_a_workspace_that_cargo_loads() {
    let context = build_context();
    assert!(context.path().join("Cargo.lock").is_file(), "deploy/Dockerfile.dockerignore leaves out Cargo.lock");
    let mut cargo = Command::new(env!("CARGO"));
    run(cargo.args(["metadata", "--offline", "--no-deps", "--format-version", "1"]).current_dir(&context));
}

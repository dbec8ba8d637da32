//! The `actorscope` command.

fn main() -> std::process::ExitCode {
    actorscope_collector::cli::main()
}

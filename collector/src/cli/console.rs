//! What every command shares: its outcome, its standard output, and what its terminal can do.

use std::{
    error::Error,
    io::{self, IsTerminal, Write},
};

pub(super) type Outcome<T = ()> = Result<T, Box<dyn Error>>;

pub(super) const POLLING_DIED: &str =
    "polling has stopped, which is a bug; restart the collector, and report the panic above";

/// Writes to standard output. It is not an error if the reader closes the pipe early, as `head` does.
pub(super) fn print(text: &str) -> Outcome {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub(super) fn wants_colour() -> bool {
    std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Whether keys can be read from the terminal. A background job must not try, because reading would stop it.
pub(super) fn has_keyboard() -> bool {
    io::stdin().is_terminal() && rustix::termios::tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp())
}

//! The test's end of a scripted app. `scripted_app/main.rs` lists the commands.

use std::process::{Command, ExitStatus};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Process, eventually};

/// A real app process that does what it is told, and nothing in between.
#[derive(Debug)]
pub struct App {
    /// The app's process, for sending signals and reading output.
    pub process: Process,
    answers_read: usize,
}

impl App {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        Self { process: Process::spawn(command), answers_read: 0 }
    }

    /// Runs commands, separated by `;` or line ends, each to its end. Returns the last one's answer.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        let mut answer = String::new();
        for command in script.split([';', '\n']).map(str::trim).filter(|command| !command.is_empty()) {
            self.process.write(&format!("{command}\n"));
            answer = eventually(&format!("the app to answer `{command}`"), || {
                let has_ended = self.process.is_output_closed();
                let answer = self.process.stdout().lines().nth(self.answers_read).map(String::from);
                assert!(answer.is_some() || !has_ended, "the app ended at `{command}`");
                answer.ok_or_else(String::new)
            });
            self.answers_read += 1;
        }
        answer
    }

    /// Runs a command that ends the app.
    #[track_caller]
    pub fn end(&mut self, command: &str) -> ExitStatus {
        self.process.write(&format!("{command}\n"));
        self.process.finish()
    }
}

/// Encodes any text as one word of a command.
pub fn word(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

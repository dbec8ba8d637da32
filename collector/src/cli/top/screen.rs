//! Takes over the terminal, and restores it on every kind of exit, including a panic in any thread.

use std::{io, thread};

use ratatui::{
    DefaultTerminal,
    crossterm::{
        event::{self, Event},
        execute, terminal,
    },
};
use rustix::process::{Signal, getpid, kill_process};
use tokio::sync::mpsc;

pub(super) struct Screen {
    pub(super) terminal: DefaultTerminal,
    events: mpsc::Receiver<Event>,
}

impl Screen {
    pub(super) fn open() -> io::Result<Self> {
        let (send, events) = mpsc::channel(64);
        let terminal = ratatui::try_init().inspect_err(|_| _ = ratatui::try_restore())?;
        let screen = Self { terminal, events };
        let read = move || std::iter::from_fn(|| event::read().ok()).try_for_each(|event| send.blocking_send(event));
        thread::Builder::new().name("actorscope-keys".into()).spawn(read)?;
        Ok(screen)
    }

    /// `None` once the terminal has gone.
    pub(super) async fn event(&mut self) -> Option<Event> {
        self.events.recv().await
    }

    pub(super) fn has_event(&self) -> bool {
        !self.events.is_empty()
    }

    /// Does what Ctrl-Z does outside raw mode, and returns when the shell brings the job back.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        self.terminal.show_cursor()?;
        ratatui::try_restore()?;
        kill_process(getpid(), Signal::TSTP)?;
        terminal::enable_raw_mode()?;
        execute!(io::stdout(), terminal::EnterAlternateScreen)?;
        // Make the terminal forget what it has drawn, so that it redraws everything. `clear` would ask for the cursor's
        // position, and block behind the thread that reads keys.
        let area = self.terminal.size()?.into();
        self.terminal.resize(area)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = ratatui::try_restore();
    }
}

//! Colours, from the terminal's own sixteen so that they suit its background. No meaning rests on colour alone.

use ratatui::style::{Color, Style};

use crate::report::Tone;

#[derive(Clone, Copy, Debug)]
pub(super) struct Theme {
    has_colour: bool,
}

impl Theme {
    pub(super) fn new(has_colour: bool) -> Self {
        Self { has_colour }
    }

    pub(super) fn tone(self, tone: Tone) -> Style {
        match tone {
            Tone::Ended => Style::new().dim(),
            Tone::Calm => Style::new(),
            Tone::Warning => self.paint(Color::Yellow),
            Tone::Critical => self.paint(Color::Red).bold(),
        }
    }

    pub(super) fn accent(self) -> Style {
        self.paint(Color::Cyan)
    }

    /// For the `nth` of several charts.
    pub(super) fn chart(self, nth: usize) -> Style {
        self.paint([Color::Cyan, Color::Magenta, Color::Green, Color::Blue][nth % 4])
    }

    pub(super) fn good(self) -> Style {
        self.paint(Color::Green)
    }

    fn paint(self, colour: Color) -> Style {
        if self.has_colour { Style::new().fg(colour) } else { Style::new() }
    }
}

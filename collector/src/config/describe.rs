//! Writes the settings in force as YAML, each with its origin, and without secrets.

use super::{
    Config, alerts,
    otlp::ENDPOINT,
    setting::{Draft, Setting},
    table::{INSECURE, RUNBOOK_BASE, SETTINGS},
};

const COMMENT_COLUMN: usize = 44;

impl Config {
    /// What `actorscope check` prints.
    pub(crate) fn describe(&self) -> String {
        let mut draft = Draft::of(self);
        // With no endpoint the exporter's settings have no effect. `insecure` only chooses the endpoint's scheme.
        let has_effect =
            |key: &str| key == ENDPOINT || !key.starts_with("otlp.") || (self.otlp.is_some() && key != INSECURE);
        to_yaml(SETTINGS.iter().filter(|setting| has_effect(setting.key)), |setting, indent, name| {
            let line = format!("{indent}{name}: {}", (setting.show)(&mut draft).as_deref().unwrap_or("null"));
            let origin = self.origins.of(setting.key).to_string().replace(char::is_control, " ");
            let mut lines = vec![format!("{line:COMMENT_COLUMN$} # {origin}")];
            if setting.key == RUNBOOK_BASE {
                lines.extend(alerts::describe(&self.alerts.rules));
            }
            lines
        })
    }
}

/// Nests settings under their sections. `lines_of` gets each one's indentation and the last part of its key.
pub(super) fn to_yaml<'a>(
    settings: impl Iterator<Item = &'a Setting>,
    mut lines_of: impl FnMut(&Setting, &str, &str) -> Vec<String>,
) -> String {
    let (mut lines, mut open) = (Vec::new(), Vec::new());
    for setting in settings {
        let mut sections: Vec<_> = setting.key.split('.').collect();
        let name = sections.pop().unwrap_or_default();
        let shared = open.iter().zip(&sections).take_while(|(a, b)| a == b).count();
        for (depth, section) in sections.iter().enumerate().skip(shared) {
            lines.push(format!("{}{section}:", "  ".repeat(depth)));
        }
        lines.extend(lines_of(setting, &"  ".repeat(sections.len()), name));
        open = sections;
    }
    lines.join("\n") + "\n"
}

//! The runbooks, carried inside the binary.

use pulldown_cmark::{Event, Options, Parser, Tag, html};

use crate::alert::table;

macro_rules! pages {
    ($($name:literal),*) => {
        /// Each page's name and its Markdown.
        pub(crate) static PAGES: &[(&str, &str)] = &[$(($name, include_str!(concat!("../../runbooks/", $name, ".md")))),*];
    };
}

pages!(
    "README",
    "PagerDuty",
    "ActorDeadlock",
    "ActorProcessLost",
    "ActorRestartLoop",
    "CollectorDown",
    "HandlerStuck",
    "MailboxBacklog",
    "MailboxDwellHigh",
    "MailboxNearlyFull",
    "MailboxStalled",
    "MailboxSuspended",
    "MessagesDropped",
    "TelemetryDegraded"
);

pub(crate) const INDEX: &str = "README";

/// A page by its name, with or without `.md`. The error suggests one.
pub(crate) fn find(name: &str) -> Result<(&'static str, &'static str), String> {
    let name = name.strip_suffix(".md").unwrap_or(name);
    let name = if name.eq_ignore_ascii_case("CollectorHeartbeat") { "CollectorDown" } else { name };
    let named = |name: &str| PAGES.iter().copied().find(|(known, _)| known.eq_ignore_ascii_case(name));
    named(name).map_or_else(|| named(table::find(name)?.name).ok_or_else(|| "this alert has no runbook".into()), Ok)
}

/// A page as a whole HTML document.
pub(crate) fn to_html(markdown: &str) -> String {
    let title = markdown.lines().next().unwrap_or_default().trim_start_matches("# ");
    let mut page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <title>{title} · actorscope</title><link rel=icon href=\"data:,\"><style>{}</style>\
         <nav><a href=../>actorscope</a> / <a href=./>runbooks</a></nav><main>",
        include_str!("style.css")
    );
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter().map(|(mut event, source)| {
        if let Event::Start(Tag::Heading { id, .. }) = &mut event {
            *id = Some(anchor(&markdown[source]).into());
        }
        event
    });
    html::push_html(&mut page, events);
    page + "</main>"
}

/// A heading's anchor as git hosts make it, so that a link works in both places.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
}

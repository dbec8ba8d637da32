//! A runbook as a web page.

use pulldown_cmark::{Event, Options, Parser, Tag, html};

use crate::output::document::html::THEME_SCRIPT;

/// A page as a whole HTML document.
pub(crate) fn to_html(markdown: &str) -> String {
    let title = markdown.lines().next().unwrap_or_default().trim_start_matches("# ");
    let mut page = format!(
        "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\
         <title>{title} · actorscope</title><link rel=icon href=\"data:,\"><style>{}</style>{THEME_SCRIPT}\
         <nav><a href=../>actorscope</a> / <a href=./>runbooks</a></nav><main>",
        include_str!("runbook.css")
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

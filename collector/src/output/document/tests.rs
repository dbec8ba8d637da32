//! Whatever text and numbers a record holds, each form of its document stays a document.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;

use super::{
    html::{self, Place},
    markdown, of,
};
use crate::incident::Incident;

/// A real record, with every text or every number replaced.
fn with_all(text: Option<&str>, number: Option<f64>) -> Incident {
    fn replace(value: &mut Value, key: &str, text: Option<&str>, number: Option<f64>) {
        match value {
            Value::Object(map) => map.iter_mut().for_each(|(key, value)| replace(value, key, text, number)),
            Value::Array(list) => list.iter_mut().for_each(|value| replace(value, key, text, number)),
            Value::String(old) if !["severity", "tone"].contains(&key) => *old = text.unwrap_or(old).into(),
            Value::Number(old) => match number {
                Some(new) if old.is_f64() => *value = new.into(),
                Some(new) if key != "rank" && !key.ends_with("_state") => *value = (new as u32).into(),
                _ => {}
            },
            _ => {}
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/v2/deadlock.incident.json");
    let mut record = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    replace(&mut record, "", text, number);
    serde_json::from_value(record).unwrap()
}

const HOSTILE: [&str; 9] = [
    "<img src=x onerror=\"alert('x')\"></style></title>",
    "{{ secret }} {% raw %} ${x}",
    "\x1b[2J\u{9b}\u{202e}a\n# b\r",
    "[a](http://example.com) ![b](c) <http://d> www.example.com",
    "``` `a` **b** _c_ ~~d~~ | e &amp; \\",
    "    - 1. a",
    "1) a",
    "---",
    "注文",
];

#[test]
fn no_name_becomes_markup_a_template_or_an_escape_sequence() {
    let tags = |html: &str| (html.matches('<').count(), html.matches(['"', '\'']).count(), html.matches('{').count());
    let structure = |markdown: &str| {
        let events =
            Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH);
        Vec::from_iter(events.filter_map(|event| match event {
            Event::Text(_) | Event::Code(_) | Event::End(_) => None,
            Event::Start(Tag::CodeBlock(_)) => Some("code".into()),
            other => Some(format!("{other:?}")),
        }))
    };
    let plain = of(&with_all(Some("plain"), None), true);
    for name in HOSTILE {
        let document = of(&with_all(Some(name), None), true);
        for place in [Place::Served, Place::Saved] {
            assert_eq!(tags(&html::write(&document, place)), tags(&html::write(&plain, place)), "{name}");
        }
        let as_markdown = markdown::write(&document);
        assert_eq!(structure(&as_markdown), structure(&markdown::write(&plain)), "{name}");
        let title = Parser::new(&as_markdown)
            .skip(1)
            .map_while(|it| if let Event::Text(text) = it { Some(text.to_string()) } else { None });
        assert_eq!(String::from_iter(title), crate::text::format::printable(name), "it reads as it was written");

        let mut all = vec![html::write(&document, Place::Saved), as_markdown];
        #[cfg(feature = "cli")]
        all.push(super::text::write(&document));
        assert!(!all.concat().contains(|c| c != '\n' && crate::text::format::acts_on_terminal(c)), "{name}");
    }
}

#[test]
fn no_number_in_a_stored_record_stops_its_document() {
    for number in [0.0, -1.0, 1e-300, 4e9, 1e300] {
        let document = of(&with_all(None, Some(number)), false);
        assert!(
            !html::write(&document, Place::Saved).contains("NaN") && markdown::write(&document).contains("## Timeline")
        );
    }
}

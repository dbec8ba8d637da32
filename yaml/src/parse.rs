//! Parses YAML within limits, and says what is wrong with a text in the terms of whoever typed it.

use std::ops::Range;

use serde_saphyr::{DuplicateKeyPolicy, Error, MergeKeyPolicy, NonFiniteFloatPolicy, budget::BudgetBreach};

use crate::tree::{CONVERTED, Node, Value, YamlError};

/// The longest text.
pub const MAX_BYTES: usize = 64 * 1024;
const MAX_DEPTH: usize = 16;
const MAX_BRACKETS: usize = 1000;
/// This limit and the next apply after aliases are expanded.
const MAX_NODES: usize = 10_000;
const MAX_TEXT_BYTES: usize = 1024 * 1024;
/// Each [`repair`] costs another parse.
const MAX_REPAIRS: usize = 200;

/// Line breaks in YAML 1.1, which the first release read.
const OLD_LINE_BREAKS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];

/// Parses one document.
///
/// # Errors
/// If the text is not YAML, or is past a limit.
pub fn parse(text: &str) -> Result<Node, YamlError> {
    let refuse = |line, problem: &str| Err(YamlError { line, problem: problem.into() });
    if text.len() > MAX_BYTES {
        return refuse(
            None,
            &format!("larger than the limit of {} KiB; check that this is the right file", MAX_BYTES >> 10),
        );
    }
    if text.matches(['[', '{']).count() > MAX_BRACKETS {
        return refuse(None, &format!("more than {MAX_BRACKETS} opening brackets; nest by indenting"));
    }
    let text = &text.replace(OLD_LINE_BREAKS, "\n");
    if let Some((line, problem)) = (1..).zip(text.lines()).find_map(|(at, line)| Some((at, invisible(line)?))) {
        return refuse(Some(line), problem);
    }
    parse_tree(without_empty_documents(text)).map_err(|(line, problem)| YamlError { line, problem })
}

/// People end a file with `---`, which to YAML starts another document.
fn without_empty_documents(text: &str) -> &str {
    let is_marker = |line: &str| line.starts_with(['-', '.']) && ["---", "..."].contains(&without_comment(line));
    let empty_end =
        text.split_inclusive('\n').rev().take_while(|line| is_marker(line) || without_comment(line).is_empty());
    // The lines before the first marker stay, since they may be part of a block of text.
    let cut = empty_end.scan(0, |bytes, line| {
        *bytes += line.len();
        Some(if is_marker(line) { *bytes } else { 0 })
    });
    &text[..text.len() - cut.max().unwrap_or(0)]
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

/// An error has its line, where that is known.
fn parse_tree(text: &str) -> Result<Node, (Option<usize>, String)> {
    let (mut text, mut repairs) = (text.to_owned(), 0..MAX_REPAIRS);
    loop {
        match serde_saphyr::from_str_with_options(&text, options()) {
            Ok(mut root) => {
                restore_typed_text(&mut root, &text);
                return Ok(root);
            }
            Err(error) if repairs.next().and_then(|_| repair(&mut text, &error)).is_some() => {}
            Err(error) => return Err(explain(&error, &text)),
        }
    }
}

/// Mends what YAML forbids but the first release read, so that its files go on loading. `None` for any other error.
fn repair(text: &mut String, error: &Error) -> Option<()> {
    let (at, found) = text.char_indices().chain([(text.len(), '\n')]).nth(error.location()?.span().offset() as usize)?;
    if let Some(tag) = ignored_tag_before(&text[..at]) {
        text.replace_range(tag, "");
        return Some(());
    }
    let line = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let is_in_brackets = text[..line].matches(['[', '{']).count() > text[..line].matches([']', '}']).count();
    match found {
        // `"value"#comment`
        '#' if text[..at].ends_with(|before: char| !before.is_whitespace()) => text.insert(at, ' '),
        // Two files that were joined, each with its byte order mark.
        '\u{feff}' => _ = text.remove(at),
        _ if is_in_brackets && text[line..].starts_with('\t') => text.replace_range(line..=line, "        "),
        _ => return None,
    }
    Some(())
}

/// Finds the tag of the key or value that follows `text`, if it is one that the first release ignored, such as `!!timestamp`.
fn ignored_tag_before(text: &str) -> Option<Range<usize>> {
    const CHECKED: [&str; 4] = ["!!bool", "!!int", "!!float", "!!null"];
    let start = text.rfind("!!").max(text.rfind("!<"))?;
    let (tag, between) = text[start..].split_at(text[start..].find(char::is_whitespace).unwrap_or(text.len() - start));
    let mut words = between.lines().flat_map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    // An anchor may come between them, and so may the mark that starts a block of text or a list.
    let is_adjacent = words.all(|word| word.starts_with(['&', '|', '>']) || word == "-");
    let is_whole_word = start == 0 || text[..start].ends_with(|c: char| c.is_whitespace() || "[{,".contains(c));
    // The spaces after it go too, or they would indent a key.
    let end = text.len() - between.trim_start_matches(' ').len();
    (is_adjacent && is_whole_word && !CHECKED.contains(&tag)).then_some(start..end)
}

fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            flow_nesting_limit: MAX_BRACKETS,
            max_nodes: MAX_NODES,
            max_total_scalar_bytes: MAX_TEXT_BYTES,
            enforce_alias_anchor_ratio: false,
        },
        // `entries` handles duplicate keys and merge keys, because it knows which spellings are the same key.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: MergeKeyPolicy::AsOrdinary,
        // These two leave a value such as `84e1234` to be read as it was typed.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        ignore_binary_tag_for_string: true,
        reject_unsupported_tags: true,
        // A snippet could show a secret.
        with_snippet: false,
    }
}

/// Characters that an editor does not show, and for which the parser names no line or the wrong cause.
fn invisible(line: &str) -> Option<&'static str> {
    let code = line.split('#').next().unwrap_or_default().trim_start_matches(' ');
    if line.contains(|c: char| c.is_control() && !c.is_whitespace()) {
        Some("this line holds a control character; remove it")
    } else if code.starts_with('\u{a0}') || code.contains(":\u{a0}") {
        Some("this line holds a no-break space, as pasted text often does; type an ordinary space")
    } else {
        None
    }
}

fn explain(error: &Error, text: &str) -> (Option<usize>, String) {
    let (line, column) = error.location().map(|at| (at.line() as usize, at.column())).unzip();
    // A tab after a plain value is reported at that value, which is on an earlier line.
    let lines_to_search = if error.to_string().contains("found a tab") { usize::MAX } else { 1 };
    let mut lines = (1..).zip(text.lines()).skip(line.map_or(usize::MAX, |line| line - 1)).take(lines_to_search);
    let with_tab = lines.find(|(_, line)| line.trim_start_matches(' ').starts_with('\t')).map(|(line, _)| line);
    let problem = match (error.budget_breach(), error.original_error()) {
        (Some(BudgetBreach::Depth { .. }), _) | (_, Error::RecursiveReferencesRequireWeakTypes { .. }) => {
            format!("nested deeper than the limit of {MAX_DEPTH} levels; check the indentation and aliases")
        }
        (Some(_), _) => {
            format!(
                "more than {MAX_NODES} keys and values, or {} MiB, with aliases expanded; use fewer",
                MAX_TEXT_BYTES >> 20
            )
        }
        (_, Error::MultipleDocuments { .. }) => {
            "there is more than one YAML document; remove any `---`, and write each setting as `key: value`".into()
        }
        _ if with_tab.is_some() => "YAML does not allow tabs for indenting; use spaces".into(),
        (_, Error::ExternalMessage { msg, .. }) => {
            let column = column.map(|column| format!(", at column {column}")).unwrap_or_default();
            format!("not valid YAML: {msg}{column}; check the indentation, and quote values that hold punctuation")
        }
        // The messages of the other errors quote the value, which may be a secret.
        (_, Error::UnknownAnchor { .. }) => "this alias has no anchor; quote a value that starts with `*`".into(),
        (_, Error::UnsupportedTag { .. }) => "YAML tags are not supported; quote a value that starts with `!`".into(),
        _ => "this value does not fit its tag; remove the tag".into(),
    };
    (with_tab.or(line), problem)
}

/// The parser turns the header `1.10` into the number 1.1, so numbers and booleans are taken from the text instead.
fn restore_typed_text(node: &mut Node, text: &str) {
    match &mut node.value {
        Value::Text(typed) if typed == CONVERTED => {
            let span = node.defined.span();
            let bytes = span.byte_offset().zip(span.byte_len()).map(|(at, bytes)| at as usize..(at + bytes) as usize);
            *typed = bytes.and_then(|bytes| text.get(bytes)).unwrap_or_default().into();
        }
        Value::List(items) => items.iter_mut().for_each(|item| restore_typed_text(item, text)),
        Value::Map(map) => {
            map.iter_mut().flat_map(|(key, value)| [key, value]).for_each(|it| restore_typed_text(it, text))
        }
        Value::Null | Value::Text(_) => {}
    }
}

//! Slack's incoming webhook: what it refuses, and what the channel shows of the rest.

use axum::http::StatusCode;
use serde_json::Value;

use super::{Refusal, text};

const MAX_ATTACHMENTS: usize = 100;

/// A message's first attachment, which is all that Alertmanager sends. The text is as it came, with its escapes.
#[derive(Clone, Debug)]
pub struct Message {
    /// The first line.
    pub title: String,
    /// Where the title leads.
    pub link: String,
    /// What is under the title.
    pub text: String,
    /// Whether its bar is green.
    pub is_good: bool,
    /// Every field.
    pub attachment: Value,
}

pub(super) fn read(body: &[u8]) -> Result<Message, Refusal> {
    let refuse = |why| Err((StatusCode::BAD_REQUEST, why));
    let Ok(message @ Value::Object(_)) = serde_json::from_slice(body) else { return refuse("invalid_payload") };
    if message["attachments"].as_array().is_some_and(|all| all.len() > MAX_ATTACHMENTS) {
        return refuse("too_many_attachments");
    }
    let attachment = &message["attachments"][0];
    let field = |name: &str| text(&attachment[name]).to_owned();
    if text(&message["text"]).is_empty() && field("title").is_empty() && field("text").is_empty() {
        return refuse("no_text");
    }
    let (title, link, is_good) = (field("title"), field("title_link"), field("color") == "good");
    Ok(Message { title, link, text: field("text"), is_good, attachment: attachment.clone() })
}

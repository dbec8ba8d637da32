//! The URL and headers of every request, with the secrets among them kept out of what is shown.

use std::{cmp::Reverse, fmt};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::{
    HeaderMap, HeaderValue, Uri,
    header::{AUTHORIZATION, USER_AGENT},
};
use percent_encoding::percent_decode_str;

const MAX_QUOTED_CHARS: usize = 300;

#[derive(Clone)]
pub(crate) struct Destination {
    /// The URL has no `user:password@`, which HTTP/2 would send as part of the authority.
    pub(crate) url: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) secrets: Secrets,
}

impl Destination {
    /// `None` unless it is an `http` or `https` URL with a host.
    pub(crate) fn new(endpoint: &Uri, mut headers: HeaderMap) -> Option<Self> {
        let (Some(scheme @ ("http" | "https")), Some(authority)) = (endpoint.scheme_str(), endpoint.authority()) else {
            return None;
        };
        let (login, host) = authority.as_str().rsplit_once('@').unwrap_or(("", authority.as_str()));
        let path = endpoint.path_and_query().map_or("/", |path| path.as_str());
        let url = format!("{scheme}://{host}{path}").parse().ok()?;

        if !login.is_empty() {
            headers.entry(AUTHORIZATION).or_insert_with(|| basic_authorization(login));
        }
        let secrets = Secrets::new(&headers, login, endpoint.query().unwrap_or_default());
        headers
            .entry(USER_AGENT)
            .or_insert(HeaderValue::from_static(concat!("actorscope/", env!("CARGO_PKG_VERSION"))));
        Some(Self { url, headers, secrets })
    }

    /// The URL for logs. The query is left out, since some back ends take their key there.
    pub(crate) fn shown(&self) -> String {
        let mut url = self.url.to_string();
        url.truncate(url.find('?').unwrap_or(url.len()));
        url
    }
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown())
    }
}

fn basic_authorization(login: &str) -> HeaderValue {
    let mut login: Vec<u8> = percent_decode_str(login).collect();
    if !login.contains(&b':') {
        login.push(b':');
    }
    let mut value = HeaderValue::try_from(format!("Basic {}", STANDARD.encode(login))).expect("base64 is plain ASCII");
    value.set_sensitive(true);
    value
}

/// The secrets that a back end may echo in an error, and that the log must not repeat.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<String>);

impl Secrets {
    fn new(headers: &HeaderMap, login: &str, query: &str) -> Self {
        let mut secrets = Vec::new();
        for value in headers.values() {
            let value = String::from_utf8_lossy(value.as_bytes());
            // The token of `Bearer <token>` is often quoted alone.
            secrets.extend(value.split_once(' ').map(|(_, token)| token.trim().to_owned()));
            secrets.push(value.into_owned());
        }
        let query_values = query.split('&').map(|pair| pair.split_once('=').map_or(pair, |(_, value)| value));
        for part in login.splitn(2, ':').chain(query_values) {
            secrets.extend([part.to_owned(), percent_decode_str(part).decode_utf8_lossy().into_owned()]);
        }
        // A secret may also come back escaped in a JSON answer, and some encoders escape slashes too.
        for json in secrets.iter().filter_map(|secret| serde_json::to_string(secret).ok()).collect::<Vec<_>>() {
            let json = &json[1..json.len() - 1];
            secrets.extend([json.to_owned(), json.replace('/', "\\/")]);
        }
        secrets.retain(|secret| !secret.is_empty());
        // Longest first, or hiding a short secret could break up a long one and leave the rest of it showing.
        secrets.sort_by_key(|secret| (Reverse(secret.len()), secret.clone()));
        secrets.dedup();
        Self(secrets)
    }

    /// Makes a back end's words fit for a log: one short line with no secret.
    pub(crate) fn quote(&self, text: &str) -> String {
        let hidden = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        hidden.trim().chars().take(MAX_QUOTED_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
    }
}

#[test]
fn a_secret_is_hidden_as_json_spells_it_too() {
    let headers = HeaderMap::from_iter([(AUTHORIZATION, HeaderValue::from_static(r#"Bearer a/b"c"#))]);
    let secrets = Secrets::new(&headers, "", "");
    assert_eq!(secrets.quote(r#"a/b"c, a/b\"c or a\/b\"c"#), "***, *** or ***");
}

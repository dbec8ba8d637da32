//! Which `Host` a server on loopback with no token answers to.
//!
//! Any web page can make its own name point at 127.0.0.1, and then read such a server as its own. Only `Host` gives it away.

use std::net::IpAddr;

use axum::response::{IntoResponse, Response};
use http::{Request, StatusCode, header::HOST, uri::Authority};

use super::HttpSettings;

/// Stands for every name in `http.allowed_hosts`.
const ANY: &str = "*";

/// A name as it is compared: in lower case, and with no port and no last dot.
fn name_of(authority: &Authority) -> String {
    authority.host().trim_end_matches('.').to_ascii_lowercase()
}

/// Reads an entry of `http.allowed_hosts`.
pub(crate) fn parse_host(text: &str) -> Result<String, String> {
    let authority = text.trim().parse::<Authority>().ok().filter(|it| !it.as_str().contains('@'));
    authority.map(|it| name_of(&it)).filter(|name| name == ANY || !(name.is_empty() || name.contains('*'))).ok_or_else(
        || {
            format!(
                "{:?} is not a host name; write one like actors.example.com, with no scheme or path, or \"*\" for all",
                text.trim()
            )
        },
    )
}

pub(super) fn admits<B>(settings: &HttpSettings, request: &Request<B>) -> bool {
    let is_ours = |authority: Authority| {
        let name = name_of(&authority);
        // No page can change what an address means, and browsers keep these names for loopback.
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name == "localhost"
            || name.ends_with(".localhost")
            || settings.allowed_hosts.iter().chain(&settings.external_host).any(|it| *it == name || it == ANY)
    };
    let is_guarded = settings.token_file.is_none() && settings.listen.ip().to_canonical().is_loopback();
    // A request with no `Host` is not a browser's.
    let mut named = request.headers().get_all(HOST).iter().filter(|host| !host.is_empty());
    !is_guarded || named.all(|host| Authority::try_from(host.as_bytes()).is_ok_and(is_ours))
}

pub(super) fn refusal() -> Response {
    let text = "this collector listens on loopback with no token, so it answers only to localhost and to IP addresses; \
                behind a proxy, add the name to http.allowed_hosts, or set http.external_url\n";
    (StatusCode::FORBIDDEN, text).into_response()
}

#[test]
fn only_a_name_that_another_site_could_own_is_refused() {
    let is_admitted =
        |settings: &HttpSettings, host| admits(settings, &Request::get("/").header(HOST, host).body(()).unwrap());
    let plain = HttpSettings::default();
    for host in ["127.0.0.1:9464", "[::1]:9464", "10.0.0.7", "LocalHost:1", "localhost.", "shop.localhost", ""] {
        assert!(is_admitted(&plain, host), "{host}");
    }
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:9464", "xlocalhost", "a b"] {
        assert!(!is_admitted(&plain, host), "{host}");
    }
    let allowing = |host| HttpSettings { allowed_hosts: vec![parse_host(host).unwrap()], ..plain.clone() };
    assert!(
        is_admitted(&allowing(" Example.com:8443"), "example.COM.:443") && is_admitted(&allowing("*"), "example.com")
    );
    assert!(!is_admitted(&allowing("example.com"), "www.example.com"));
    assert!(is_admitted(&HttpSettings { token_file: Some("token".into()), ..plain.clone() }, "example.com"));
    assert!(is_admitted(&HttpSettings { listen: "[::]:9464".parse().unwrap(), ..plain.clone() }, "example.com"));
    assert!(["https://example.com", "example.com/a", "*.example.com", "a@b"].iter().all(|it| parse_host(it).is_err()));
}

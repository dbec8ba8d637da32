//! The page at `/`: static files that read `/api/report`, `/api/history`, `/api/tasks` and `/api/incidents`.
//! `main.js` is where it starts.
//!
//! Every URL in them is relative, so a proxy may serve the page under any path. `scripts/check-page.sh` lints them.

use axum::{Router, http::header, routing::get};

/// Only the collector's own files run or load, and no string becomes markup, whatever a name holds.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// A file of this folder, at `/page/<name>`.
macro_rules! asset {
    ($name:literal, $content_type:expr) => {
        (concat!("/page/", $name), $content_type, include_str!($name))
    };
}

const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Each file's route, content type and text.
static FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("index.html")),
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("colours.css", "text/css; charset=utf-8"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("actor.js", SCRIPT),
    asset!("api.js", SCRIPT),
    asset!("cards.js", SCRIPT),
    asset!("cells.js", SCRIPT),
    asset!("chains.js", SCRIPT),
    asset!("charts.js", SCRIPT),
    asset!("document.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("frames.js", SCRIPT),
    asset!("graph.js", SCRIPT),
    asset!("heatmap.js", SCRIPT),
    asset!("incidents.js", SCRIPT),
    asset!("lines.js", SCRIPT),
    asset!("locks.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("model.js", SCRIPT),
    asset!("names.js", SCRIPT),
    asset!("plot.js", SCRIPT),
    asset!("problems.js", SCRIPT),
    asset!("route.js", SCRIPT),
    asset!("scroll.js", SCRIPT),
    asset!("status.js", SCRIPT),
    asset!("table.js", SCRIPT),
    asset!("tasks.js", SCRIPT),
    asset!("theme.js", SCRIPT),
];

pub(crate) fn router() -> Router {
    FILES.iter().fold(Router::new(), |router, &(route, content_type, text)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            // After an upgrade, a script from the cache might not fit the others.
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(route, get((headers, text)))
    })
}

#[test]
fn the_page_has_words_for_every_cause() {
    for cause in crate::report::Cause::ALL.map(|cause| cause.as_str()) {
        assert!(include_str!("problems.js").contains(&format!("[\"{cause}\", \"")), "{cause}");
    }
}

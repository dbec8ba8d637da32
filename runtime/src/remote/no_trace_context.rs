//! Stands for `trace_context` without the feature `tracing-opentelemetry-0_34`.

use std::string::String;

use tracing::Span;

use super::wire::TraceContext;

pub(super) fn current() -> Option<TraceContext<String>> {
    None
}

pub(super) fn arrival(_: TraceContext<&str>, _: &str, _: &str) -> Span {
    Span::none()
}

//! Carries a span across a link as W3C trace context.

use std::{collections::HashMap, string::String};

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use super::wire::{MAX_TRACE_STATE_BYTES, TraceContext};

const PARENT: &str = "traceparent";
const STATE: &str = "tracestate";

/// The context of the caller's span, if that is one of OpenTelemetry's.
pub(super) fn current() -> Option<TraceContext<String>> {
    let mut headers = HashMap::new();
    TraceContextPropagator::new().inject_context(&Span::current().context(), &mut headers);
    let mut state: String = headers.remove(STATE).unwrap_or_default();
    // W3C has a long state cut at the end of an entry.
    while state.len() > MAX_TRACE_STATE_BYTES {
        state.truncate(state.rfind(',').unwrap_or(0));
    }
    Some(TraceContext { parent: headers.remove(PARENT)?, state })
}

/// A span for a message that has arrived, as a child of its sender's.
pub(super) fn arrival(context: TraceContext<&str>, actor: &str, message_type: &str) -> Span {
    let span = tracing::info_span!(parent: None, "remote", actor, message_type);
    let headers: HashMap<String, String> =
        [(PARENT.into(), context.parent.into()), (STATE.into(), context.state.into())].into();
    // This fails only if the subscriber has no layer for OpenTelemetry, or the span is filtered out.
    _ = span.set_parent(TraceContextPropagator::new().extract_with_context(&opentelemetry::Context::new(), &headers));
    span
}

//! What the log record of an incident's start or end holds. `docs/incidents.md` lists it.

use std::time::SystemTime;

use opentelemetry::{
    InstrumentationScope,
    logs::{AnyValue, LogRecord, Logger, LoggerProvider, Severity},
};
use opentelemetry_sdk::{
    Resource,
    logs::{SdkLogRecord, SdkLoggerProvider},
};

use crate::{incident::Event, output::outline, report::Tone, text::format::printable};

pub(super) fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("actorscope").with_version(env!("CARGO_PKG_VERSION")).build()
}

pub(super) fn of(event: &Event) -> SdkLogRecord {
    // Only a logger can make a record. This one has no processor, and so does nothing else.
    let provider = SdkLoggerProvider::builder().with_resource(Resource::builder_empty().build()).build();
    let (mut record, incident) = (provider.logger("").create_log_record(), &event.incident);
    let (name, severity, body) = match (incident.ending, incident.severity) {
        (Some(ending), _) => {
            ("actorscope.incident.ended", Severity::Info, format!("{}: {}", incident.title, ending.as_str()))
        }
        (None, Tone::Critical) => ("actorscope.incident.began", Severity::Error, event.text.clone()),
        (None, _) => ("actorscope.incident.began", Severity::Warn, event.text.clone()),
    };
    record.set_event_name(name);
    record.set_severity_number(severity);
    record.set_severity_text(severity.name());
    record.set_timestamp(event.time.0);
    record.set_observed_timestamp(SystemTime::now());
    // A body is often printed as it is. The attributes keep the names exact, to match the metrics' labels.
    record.set_body(printable(&body).into_owned().into());

    let place = incident.root_place.as_deref().and_then(|place| place.rsplit_once(':'));
    let place = place.and_then(|(file, line)| Some((file, line.parse::<i64>().ok()?)));
    let text = |text: &str| AnyValue::from(text.to_owned());
    let list = |names: &[String]| (!names.is_empty()).then(|| names.iter().map(|name| text(name)).collect());
    let alerts = Vec::from_iter(incident.alert_names.iter().map(ToString::to_string));
    let own = [
        ("actorscope.incident.id", Some(text(&incident.id))),
        ("actorscope.incident.url", Some(text(&event.url))),
        ("actorscope.incident.title", Some(text(&printable(&incident.title)))),
        ("actorscope.incident.kind", Some(text(&incident.runbook))),
        ("actorscope.incident.severity", Some(text(incident.severity.as_str()))),
        ("actorscope.incident.occurrence", Some(i64::try_from(incident.count).unwrap_or(i64::MAX).into())),
        ("actorscope.incident.cause", incident.cause.map(|cause| text(cause.as_str()))),
        ("actorscope.incident.victims", list(&incident.victims)),
        ("actorscope.incident.alerts", list(&alerts)),
        ("actorscope.incident.ending", incident.ending.map(|ending| text(ending.as_str()))),
        ("actorscope.incident.panicked_at", incident.panicked_at.as_deref().map(text)),
        ("actorscope.incident.seconds", incident.ending.map(|_| event.seconds.into())),
        ("code.file.path", place.map(|(file, _)| text(file))),
        ("code.line.number", place.map(|(_, line)| line.into())),
        (
            "code.stacktrace",
            event.chain.as_ref().map(|chain| outline::to_text(&outline::of_chain(chain, 0, false)).into()),
        ),
    ];
    record.add_attributes(incident.subject.labels().map(|(label, value)| (label.to_owned(), text(value))));
    record.add_attributes(own.into_iter().filter_map(|(key, value)| Some((key, value?))));
    record
}

//! The exporter's behaviour. `reference`, `security` and `wire` talk to mocks on loopback; the rest run on a paused clock.

mod deltas;
mod fixtures;
#[cfg(feature = "otlp-logs")]
mod logs;
mod mock;
mod policy;
mod receivers;
mod reference;
mod scripted;
mod security;
mod store;
mod streams;
mod wire;

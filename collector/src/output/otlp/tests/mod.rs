//! The exporter's behaviour. `reference`, `security` and `wire` talk to mocks on loopback; the rest run on a paused clock.

mod deltas;
mod fixtures;
mod mock;
mod policy;
mod receivers;
mod reference;
mod scripted;
mod security;
mod store;
mod streams;
mod wire;

//! The exporter's behaviour. `policy` and `streams` run on a paused clock; the rest talk to mocks on loopback.

mod fixtures;
mod mock;
mod policy;
mod reference;
mod scripted;
mod security;
mod streams;
mod wire;

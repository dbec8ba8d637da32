//! A harness for tests that cross processes: real apps, the real `actorscope` binary and real servers.
//!
//! A test makes a [`Scene`], starts [`App`]s and a [`Collector`] in it, scripts the apps, and states what a [`Source`]
//! of metrics must come to show. Everything listens on loopback, and ends when it is dropped.

mod alertmanager;
mod app;
mod collector;
mod expect;
mod http;
mod metrics;
mod otlp_mock;
mod port;
mod process;
mod receivers;
mod scene;
mod servers;
mod wait;

pub use alertmanager::{Alertmanager, amtool};
pub use app::{App, word};
pub use collector::Collector;
pub use expect::Source;
pub use http::{get, post, scrape};
pub use metrics::{Labels, Metrics};
pub use otlp_mock::{MockBehaviour, OtlpMock, Resource};
pub use port::Port;
pub use process::{Process, has_ended};
pub use receivers::{Incident, Message, Received, Receivers};
pub use rustix::process::Signal;
pub use scene::Scene;
pub use servers::{Age, Backend, Rotel, Vmalert, fetched, promtool};
pub use wait::{eventually, eventually_within, wait_until};

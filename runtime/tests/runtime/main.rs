//! The runtime through its public API. Most tests run on the test handle and on tokio, each with and without a hub.

mod accounting;
mod config;
mod corners;
mod dispatch;
mod lifecycle;
mod mailboxes;
mod messages;
mod supervision;
mod support;
mod threads;
mod timers;

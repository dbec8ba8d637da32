//! The runtime through its public API. Most tests run on the test handle and on tokio, each with and without a hub.

mod accounting;
mod causes;
mod config;
mod coordinators;
mod corners;
mod dispatch;
mod drains;
mod groups;
mod lifecycle;
mod mailboxes;
mod messages;
mod pool_drains;
mod pools;
mod shutdown;
mod stress;
mod supervision;
mod support;
mod threads;
mod timers;
mod topics;
mod work;
mod wrappers;

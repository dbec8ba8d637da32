//! Remote actors through the public API: two systems in one process, over loopback.

mod flow;
mod guards;
mod links;
mod messages;
mod support;
mod tls;
mod wire;

//! Remote actors through the public API: two systems in one process, over loopback.

mod flow;
mod guards;
mod kit;
mod links;
mod messages;
mod tls;
mod wire;

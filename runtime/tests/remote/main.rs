//! Remote actors through the public API: two systems in one process, over loopback.

mod drains;
mod flow;
mod guards;
mod links;
mod messages;
mod sizes;
mod support;
mod tls;
mod wire;

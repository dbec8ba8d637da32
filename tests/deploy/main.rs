//! The examples in `deploy/`, checked with no container engine and no cluster.
//!
//! Each is validated by its own tool. Then its programs are run with the users, mounts, variables and arguments that it
//! names, in a network that has only loopback. The tests that need a tool or root are ignored by default;
//! `scripts/real-servers.sh` runs them.

mod compose;
mod image;
mod kubernetes;
mod restart_when_hung;
mod support;
mod systemd;

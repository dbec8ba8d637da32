//! Tells and asks an actor in another process, over one gRPC stream for each peer.
//!
//! A [`Listener`] makes the actors that are [`Exposed`] on it reachable. A [`Peer`] is the way to one listener, and gives
//! a [`RemoteRef`] for each name. Delivery is at most once, and in order for each sender and actor.
//!
//! ```
//! use actorscope_runtime::{ActorSystem, remote::{Exposed, Listener, Message, Peer}};
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Greeting(String);
//!
//! impl Message for Greeting {
//!     const NAME: &str = "example.Greeting";
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let system = ActorSystem::new();
//! let (greeter, mut inbox) = system.inbox::<String>();
//! let exposed = Exposed::new("greeter", &greeter).tell(|Greeting(text)| text);
//! let listener = Listener::builder().expose(exposed).bind(&system).await?;
//!
//! // In another process:
//! let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
//! peer.actor("greeter").tell(Greeting("hello".into())).await?;
//! # assert_eq!(inbox.recv().await.unwrap(), "hello");
//! # Ok(())
//! # }
//! ```
//!
//! In the other examples of this module, `listener` exposes an actor as `stock`, and `peer` is connected to it. That
//! actor can be told `Restock(u32)`, and asked `InStock`, to which it replies with the sum so far.

// The sending side: `reference` → `writer` → `link`. The receiving side: `listener` → `server` → `session` →
// `exposed` → `receipts` → `questions`.
mod error;
mod exposed;
mod link;
mod listener;
mod message;
mod peer;
mod questions;
mod receipts;
mod reference;
mod server;
mod session;
mod tls;
#[cfg_attr(not(feature = "tracing-opentelemetry-0_34"), path = "no_trace_context.rs")]
mod trace_context;
mod transport;
mod wire;
mod writer;

pub use error::{ErrorKind, RemoteError, SetupError};
pub use exposed::Exposed;
pub use listener::{Listener, ListenerBuilder};
pub use message::{Message, Question};
pub use peer::{Peer, PeerBuilder};
pub use reference::RemoteRef;
pub use tls::Tls;
pub use wire::MAX_MESSAGE_BYTES;
#[cfg(fuzzing)]
pub use wire::{MAX_ENTRIES_BYTES, recode};
pub use writer::Counts;

/// Runs the guide's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/runtime/remote.md")]
struct Guide;

//! What can cross a link, and its bytes: MessagePack, with the names of fields and variants.

use std::{format, vec::Vec};

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{
    ErrorKind,
    error::DeliveryError,
    wire::{MAX_MESSAGE_BYTES, MAX_NAME_BYTES},
};

/// The deepest nesting of a message. A deeper one could overflow the stack while a recursive type is decoded.
const MAX_DEPTH: usize = 128;

/// A message that can be sent to another process.
///
/// ```
/// use actorscope_runtime::remote::Message;
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Restock(u32);
///
/// impl Message for Restock {
///     const NAME: &str = "shop.Restock";
/// }
///
/// assert_eq!(Restock::NAME, "shop.Restock");
/// ```
pub trait Message: Serialize + DeserializeOwned + Send + 'static {
    /// The type's name on the wire, of 1 to 255 bytes, such as `shop.Charge`. Both ends identify the type by this name
    /// alone, so the Rust type may move or be renamed. Change the name when the old and the new type can no longer read
    /// each other.
    const NAME: &'static str;
}

/// A message that is [asked](super::RemoteRef::ask).
///
/// ```
/// # mod setup { include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/doc/remote.rs")); } use setup::*;
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let system = ActorSystem::new();
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Price(String);
///
/// impl Message for Price {
///     const NAME: &str = "shop.Price";
/// }
///
/// impl Question for Price {
///     type Reply = u32;
/// }
///
/// let (prices, mut inbox) = system.inbox::<ReplyTo<u32>>();
/// tokio::spawn(async move { inbox.recv().await.unwrap().send(250) });
/// let exposed = Exposed::new("prices", &prices).ask(|_: Price, reply| reply);
/// let listener = Listener::builder().expose(exposed).bind(&system).await?;
///
/// let peer = Peer::builder(listener.address().to_string()).connect(&system)?;
/// assert_eq!(peer.actor("prices").ask(Price("socks".into()), Duration::from_secs(60)).await?, 250);
/// # Ok(())
/// # }
/// ```
pub trait Question: Message {
    /// The type of the reply.
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

pub(super) fn name_of<M: Message>() -> &'static str {
    const { assert!(!M::NAME.is_empty() && M::NAME.len() <= MAX_NAME_BYTES, "Message::NAME must have 1 to 255 bytes") };
    M::NAME
}

/// Encodes a message or a reply. `what` names the value at the start of an error's text.
pub(super) fn encode(value: &impl Serialize, what: &str) -> Result<Vec<u8>, DeliveryError> {
    let mut bytes = Vec::with_capacity(56);
    rmp_serde::encode::write_named(&mut bytes, value)
        .map_err(|error| DeliveryError::new(ErrorKind::Malformed, format!("{what} cannot be encoded: {error}")))?;
    if bytes.len() > MAX_MESSAGE_BYTES {
        let text = format!("{what} has {} bytes, and the limit is {MAX_MESSAGE_BYTES}; send it in parts", bytes.len());
        return Err(DeliveryError::new(ErrorKind::TooLarge, text));
    }
    Ok(bytes)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T, DeliveryError> {
    let decoded = check_depth(bytes).and_then(|()| rmp_serde::from_slice(bytes));
    decoded.map_err(|error| {
        let text = format!("{what} does not decode; check that both ends have the same type: {error}");
        DeliveryError::new(ErrorKind::Malformed, text)
    })
}

/// Checks the nesting by skipping over the value. The decoder's own limit ignores nested enums when it decodes, but
/// counts them when it skips.
fn check_depth(bytes: &[u8]) -> Result<(), rmp_serde::decode::Error> {
    // Each level takes at least a byte, so a short message cannot be too deep.
    if bytes.len() > MAX_DEPTH {
        let mut skipper = rmp_serde::Deserializer::from_read_ref(bytes);
        skipper.set_max_depth(MAX_DEPTH + 1);
        IgnoredAny::deserialize(&mut skipper)?;
    }
    Ok(())
}

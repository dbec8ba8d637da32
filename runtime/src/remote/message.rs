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

/// Deeper values could overflow the stack of whoever decodes a recursive type.
const MAX_DEPTH: usize = 128;

/// A message that can be sent to another process.
pub trait Message: Serialize + DeserializeOwned + Send + 'static {
    /// Its name on the wire, of 1 to 255 bytes, such as `shop.Charge`. Both ends go by this alone, so the Rust type may
    /// move or be renamed. Give it a new one when old and new can no longer read each other.
    const NAME: &'static str;
}

/// A message that is [asked](super::RemoteRef::ask).
pub trait Question: Message {
    /// What comes back.
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

pub(super) fn name_of<M: Message>() -> &'static str {
    const { assert!(!M::NAME.is_empty() && M::NAME.len() <= MAX_NAME_BYTES, "Message::NAME must have 1 to 255 bytes") };
    M::NAME
}

/// `what` begins the sentence of an error.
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

/// The decoder's own limit does not count the nesting of enums, but skipping over a value counts all of it.
fn check_depth(bytes: &[u8]) -> Result<(), rmp_serde::decode::Error> {
    // Each level takes a byte.
    if bytes.len() > MAX_DEPTH {
        let mut skipper = rmp_serde::Deserializer::from_read_ref(bytes);
        skipper.set_max_depth(MAX_DEPTH + 1);
        IgnoredAny::deserialize(&mut skipper)?;
    }
    Ok(())
}

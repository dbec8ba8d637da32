//! The frames of the protocol, as pure functions to and from bytes. Each is one message of the gRPC stream.
//!
//! `docs/runtime/remote.md` has the layout, which later releases have to keep reading.

use std::{string::String, vec::Vec};

use bytes::BufMut;

use super::error::{DeliveryError, ErrorKind};

pub(super) const OLDEST_VERSION: u16 = 1;
/// It adds trace contexts, the frames `Closing` and `Finished`, and the code for an actor that failed.
pub(super) const VERSION: u16 = 2;

/// The most bytes that one message or reply may have when it is encoded: 4 MiB.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// The largest frame, which has room for the largest message with the longest names and trace context.
pub(super) const MAX_FRAME_BYTES: usize = MAX_MESSAGE_BYTES + 2048;
/// The longest `tracestate`, which is the least that W3C asks to be passed on.
pub(super) const MAX_TRACE_STATE_BYTES: usize = 512;
pub(super) const MAX_NAME_BYTES: usize = u8::MAX as usize;
pub(super) const MAX_BATCH: usize = 512;
const MAX_TEXT_BYTES: usize = 1024;

const HELLO: u8 = 0;
const WELCOME: u8 = 1;
const BATCH: u8 = 2;
const RECEIPT: u8 = 3;
const ANSWER: u8 = 4;
const CANCEL: u8 = 5;
const CLOSING: u8 = 6;
const FINISHED: u8 = 7;

const HAS_TYPE: u8 = 1;
const IS_QUESTION: u8 = 2;
const HAS_TRACE: u8 = 4;

/// The error kinds that can be sent. A kind's code on the wire is its position here, counted from 1.
const CODES: [ErrorKind; 8] = [
    ErrorKind::Full,
    ErrorKind::Closed,
    ErrorKind::Timeout,
    ErrorKind::UnknownActor,
    ErrorKind::UnknownType,
    ErrorKind::Malformed,
    ErrorKind::TooLarge,
    ErrorKind::NoReply,
];
/// `NoReply`, because the actor failed.
const ACTOR_FAILED: u8 = 9;

/// How much of its actor's window a message uses. The minimum makes the window limit the number of messages as well as
/// their bytes.
pub(super) fn cost(payload: &[u8]) -> usize {
    payload.len().max(256)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Frame<'a> {
    /// Opens a link. `link` numbers the connection attempts of one `sender`.
    Hello {
        lowest: u16,
        highest: u16,
        sender: u128,
        link: u64,
    },
    /// Accepts a link. A message may be sent while the messages in flight to its actor [`cost`] less than `window`.
    Welcome {
        version: u16,
        window: u32,
    },
    Batch(Batch<'a>),
    /// Reports the outcome of the next `count` messages of one batch.
    Receipt {
        first: u64,
        count: u16,
        outcome: Result<(), DeliveryError>,
    },
    Answer {
        question: u64,
        reply: Result<&'a [u8], DeliveryError>,
    },
    /// Says that the asker has stopped waiting for an answer.
    Cancel {
        question: u64,
    },
    /// Asks the sender to keep its further messages for another link.
    Closing,
    /// Answers `Closing`: no batch follows.
    Finished,
}

/// Messages for one actor, numbered from `first`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Batch<'a> {
    pub(super) first: u64,
    pub(super) actor: &'a str,
    pub(super) entries: Vec<BatchEntry<'a>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct BatchEntry<'a> {
    pub(super) message_type: &'a str,
    pub(super) question: Option<u64>,
    pub(super) trace: Option<TraceContext<&'a str>>,
    pub(super) payload: &'a [u8],
}

/// The values of W3C's headers `traceparent` and `tracestate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct TraceContext<T> {
    pub(super) parent: T,
    pub(super) state: T,
}

/// What is wrong with a frame, worded to follow "a frame" in an error message.
type FrameError = &'static str;

impl<'a> Frame<'a> {
    /// Encodes the frame. The caller has already checked that names and sizes are within their limits.
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(64);
        match self {
            Self::Hello { lowest, highest, sender, link } => {
                out.put_u8(HELLO);
                out.put_u16(*lowest);
                out.put_u16(*highest);
                out.put_u128(*sender);
                out.put_u64(*link);
            }
            Self::Welcome { version, window } => {
                out.put_u8(WELCOME);
                out.put_u16(*version);
                out.put_u32(*window);
            }
            Self::Batch(batch) => batch.encode(&mut out),
            Self::Receipt { first, count, outcome } => {
                out.put_u8(RECEIPT);
                out.put_u64(*first);
                out.put_u16(*count);
                put_outcome(&mut out, outcome.as_ref().map(|()| &[][..]));
            }
            Self::Answer { question, reply } => {
                out.put_u8(ANSWER);
                out.put_u64(*question);
                put_outcome(&mut out, reply.as_ref().copied());
            }
            Self::Cancel { question } => {
                out.put_u8(CANCEL);
                out.put_u64(*question);
            }
            Self::Closing => out.put_u8(CLOSING),
            Self::Finished => out.put_u8(FINISHED),
        }
        out
    }

    /// Decodes a frame. It checks every length, and allocates at most a batch's entries or an error's text. Bytes after
    /// a frame's last field are ignored, so that a later version can add fields.
    pub(super) fn decode(bytes: &'a [u8]) -> Result<Self, FrameError> {
        let mut input = FrameReader(bytes);
        Ok(match input.u8()? {
            HELLO => Self::Hello {
                lowest: input.u16()?,
                highest: input.u16()?,
                sender: u128::from_be_bytes(input.array()?),
                link: input.u64()?,
            },
            WELCOME => Self::Welcome { version: input.u16()?, window: input.u32()? },
            BATCH => Self::Batch(Batch::decode(input)?),
            RECEIPT => Self::Receipt { first: input.u64()?, count: input.u16()?, outcome: input.outcome()?.map(drop) },
            ANSWER => Self::Answer { question: input.u64()?, reply: input.outcome()? },
            CANCEL => Self::Cancel { question: input.u64()? },
            CLOSING => Self::Closing,
            FINISHED => Self::Finished,
            _ => return Err("is of an unknown kind"),
        })
    }
}

impl<'a> Batch<'a> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.reserve(self.entries.iter().map(|entry| 5 + entry.payload.len()).sum::<usize>() + 64);
        out.put_u8(BATCH);
        out.put_u64(self.first);
        put_name(out, self.actor);
        let mut last_type = None;
        for BatchEntry { message_type, question, trace, payload } in &self.entries {
            let has_type = last_type.replace(message_type) != Some(message_type);
            let flag = |is_set, flag| if is_set { flag } else { 0 };
            out.put_u8(
                flag(has_type, HAS_TYPE) | flag(question.is_some(), IS_QUESTION) | flag(trace.is_some(), HAS_TRACE),
            );
            if has_type {
                put_name(out, message_type);
            }
            if let Some(question) = question {
                out.put_u64(*question);
            }
            if let Some(TraceContext { parent, state }) = trace {
                put_name(out, parent);
                out.put_u16(state.len() as u16);
                out.put_slice(state.as_bytes());
            }
            out.put_u32(payload.len() as u32);
            out.put_slice(payload);
        }
    }

    fn decode(mut input: FrameReader<'a>) -> Result<Self, FrameError> {
        let mut batch = Self { first: input.u64()?, actor: input.name()?, entries: Vec::new() };
        if batch.first.checked_add(MAX_BATCH as u64).is_none() {
            return Err("has a message number that is too high");
        }
        while batch.entries.is_empty() || !input.0.is_empty() {
            if batch.entries.len() == MAX_BATCH {
                return Err("has more than 512 messages");
            }
            let flags = input.u8()?;
            if flags & !(HAS_TYPE | IS_QUESTION | HAS_TRACE) != 0 {
                return Err("has a message with an unknown flag");
            }
            let message_type = match flags & HAS_TYPE {
                0 => batch.entries.last().ok_or("starts with a message that has no type")?.message_type,
                _ => input.name()?,
            };
            let question = (flags & IS_QUESTION != 0).then(|| input.u64()).transpose()?;
            let trace = (flags & HAS_TRACE != 0).then(|| input.trace_context()).transpose()?;
            let length = input.u32()?;
            batch.entries.push(BatchEntry { message_type, question, trace, payload: input.take(length as usize)? });
        }
        Ok(batch)
    }
}

fn put_name(out: &mut Vec<u8>, name: &str) {
    out.put_u8(name.len() as u8);
    out.put_slice(name.as_bytes());
}

fn put_outcome(out: &mut Vec<u8>, outcome: Result<&[u8], &DeliveryError>) {
    let (code, rest) = match outcome {
        Ok(bytes) => (0, bytes),
        Err(DeliveryError { has_actor_failed: true, text, .. }) => (ACTOR_FAILED, truncate_text(text).as_bytes()),
        Err(DeliveryError { kind, text, .. }) => {
            let place = CODES.iter().position(|known| known == kind).expect("only the sender loses a link");
            (place as u8 + 1, truncate_text(text).as_bytes())
        }
    };
    out.put_u8(code);
    out.put_slice(rest);
}

/// Shortens an error's text for the wire, because a decoder's error may quote the whole message.
fn truncate_text(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

struct FrameReader<'a>(&'a [u8]);

impl<'a> FrameReader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], FrameError> {
        self.0.split_off(..length).ok_or("ends too soon")
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], FrameError> {
        self.take(N).map(|bytes| core::array::from_fn(|at| bytes[at]))
    }

    fn u8(&mut self) -> Result<u8, FrameError> {
        self.array().map(u8::from_be_bytes)
    }

    fn u16(&mut self) -> Result<u16, FrameError> {
        self.array().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Result<u32, FrameError> {
        self.array().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Result<u64, FrameError> {
        self.array().map(u64::from_be_bytes)
    }

    fn text(&mut self, length: usize) -> Result<&'a str, FrameError> {
        str::from_utf8(self.take(length)?).map_err(|_| "has a text that is not UTF-8")
    }

    fn name(&mut self) -> Result<&'a str, FrameError> {
        let length = self.u8()?;
        self.text(length.into())
    }

    fn trace_context(&mut self) -> Result<TraceContext<&'a str>, FrameError> {
        let (parent, length) = (self.name()?, self.u16()?.into());
        if length > MAX_TRACE_STATE_BYTES {
            return Err("has a trace state of over 512 bytes");
        }
        Ok(TraceContext { parent, state: self.text(length)? })
    }

    /// Reads an outcome, which takes up the rest of the frame.
    fn outcome(&mut self) -> Result<Result<&'a [u8], DeliveryError>, FrameError> {
        let (kind, has_actor_failed) = match self.u8()? {
            0 => return Ok(Ok(self.0)),
            ACTOR_FAILED => (ErrorKind::NoReply, true),
            code => (*CODES.get(usize::from(code - 1)).ok_or("has an unknown code")?, false),
        };
        let text = String::from(truncate_text(self.text(self.0.len())?));
        Ok(Err(DeliveryError { has_actor_failed, ..DeliveryError::new(kind, text) }))
    }
}

/// The most memory that the entries of a decoded batch may take.
#[cfg(any(test, fuzzing))]
#[cfg_attr(not(fuzzing), expect(unreachable_pub, reason = "only the fuzzer's build exports it"))]
pub const MAX_ENTRIES_BYTES: usize = 40 << 10;

/// Decodes a frame and encodes it again, to bytes that must decode to the same frame.
#[cfg(any(test, fuzzing))]
#[cfg_attr(not(fuzzing), expect(unreachable_pub, reason = "only the fuzzer's build exports it"))]
pub fn recode(bytes: &[u8]) -> Result<Vec<u8>, FrameError> {
    let frame = Frame::decode(bytes)?;
    let again = frame.encode();
    assert_eq!(Frame::decode(&again), Ok(frame));
    Ok(again)
}

#[cfg(test)]
mod tests;

//! What both ends share below the frames: the gRPC method and its codec, the socket, and the keepalive.

use core::{error::Error, time::Duration};
use std::{
    boxed::Box,
    format,
    string::{String, ToString},
    vec::Vec,
};

use bytes::{Buf, BufMut};
use futures_util::Stream;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::mpsc,
};
use tonic::{
    Status,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use super::SetupError;

/// The gRPC method. It is the same in every version of the protocol; the first frames negotiate the version.
pub(super) const PATH: &str = "/actorscope.remote.Mailbox/Link";

/// HTTP/2's own flow-control window. Both ends always read, so it only has to be large enough not to limit the actors'
/// windows.
pub(super) const HTTP_WINDOW_BYTES: u32 = 4 << 20;

/// TCP, with or without TLS.
pub(super) type Socket = Box<dyn Io>;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

#[derive(Clone, Copy, Debug)]
pub(super) struct Keepalive {
    pub(super) interval: Duration,
    pub(super) timeout: Duration,
}

impl Keepalive {
    pub(super) const DEFAULT: Self = Self { interval: Duration::from_secs(2), timeout: Duration::from_secs(8) };

    pub(super) fn check(self) -> Result<(), SetupError> {
        check_time("the keepalive's interval", self.interval)?;
        check_time("the keepalive's timeout", self.timeout)
    }
}

/// Checks that an option is from 1 ms to 24 h. The upper limit keeps deadlines from overflowing.
pub(super) fn check_time(what: &str, time: Duration) -> Result<(), SetupError> {
    match (Duration::from_millis(1)..=Duration::from_secs(86_400)).contains(&time) {
        true => Ok(()),
        false => Err(SetupError(format!("{what} is {time:?}; use 1 ms to 24 h"))),
    }
}

/// Passes frames through as bytes.
#[derive(Clone, Copy)]
pub(super) struct FrameCodec;

impl Codec for FrameCodec {
    type Encode = Vec<u8>;
    type Decode = Vec<u8>;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for FrameCodec {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, frame: Vec<u8>, out: &mut EncodeBuf<'_>) -> Result<(), Status> {
        out.put_slice(&frame);
        Ok(())
    }
}

impl Decoder for FrameCodec {
    type Item = Vec<u8>;
    type Error = Status;

    /// Copies the frame. Otherwise a small frame that waits for a stuck actor would keep the whole read buffer alive.
    fn decode(&mut self, input: &mut DecodeBuf<'_>) -> Result<Option<Vec<u8>>, Status> {
        let mut frame = Vec::with_capacity(input.remaining());
        frame.put(input);
        Ok(Some(frame))
    }
}

pub(super) fn stream_of<T>(mut receiver: mpsc::Receiver<T>) -> impl Stream<Item = T> {
    futures_util::stream::poll_fn(move |cx| receiver.poll_recv(cx))
}

/// Formats an error together with its causes, since the outer errors alone say little.
pub(super) fn explain(error: &(dyn Error + 'static)) -> String {
    let mut text = error.downcast_ref::<Status>().map_or_else(|| error.to_string(), |status| status.message().into());
    for cause in core::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

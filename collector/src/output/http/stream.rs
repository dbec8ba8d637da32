//! Sends an answer while it is being written, so that a large one is never in memory at once.

use std::{
    fmt, io,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use hyper::body::{Body, Frame};
use tokio::sync::mpsc;

const CHUNK_BYTES: usize = 128 * 1024;
/// The writer waits while its client is this many chunks behind.
const CHUNKS_AHEAD: usize = 2;

/// Runs `write` off the thread that serves, so that `/healthz` never waits for it. It gets an error once the client has
/// gone. If it fails or panics, the connection is cut, so that a part of the answer cannot pass for the whole.
pub(super) fn body(write: impl FnOnce(&mut ChunkWriter) -> io::Result<()> + Send + 'static) -> axum::body::Body {
    let (sender, chunks) = mpsc::channel(CHUNKS_AHEAD);
    tokio::task::spawn_blocking(move || {
        let mut writer = ChunkWriter { chunk: Vec::new(), sender };
        write(&mut writer).and_then(|()| io::Write::flush(&mut writer)).map(|()| writer.sender.blocking_send(None))
    });
    axum::body::Body::new(Chunks(chunks))
}

/// Reads a whole answer into memory, so that it is sent with its length. `guard` is dropped once it has been sent.
pub(super) async fn with_length(
    body: axum::body::Body,
    guard: impl Send + 'static,
) -> Result<axum::body::Body, axum::Error> {
    struct Guarded<G>(Bytes, G);
    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Ok(Bytes::from_owner(Guarded(axum::body::to_bytes(body, usize::MAX).await?, guard)).into())
}

pub(super) struct ChunkWriter {
    chunk: Vec<u8>,
    /// `None` marks the end of a whole answer.
    sender: mpsc::Sender<Option<Bytes>>,
}

impl io::Write for ChunkWriter {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.chunk.len() + bytes.len() > CHUNK_BYTES {
            self.flush()?;
            self.chunk.reserve(CHUNK_BYTES);
        }
        self.chunk.extend_from_slice(bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let chunk = std::mem::take(&mut self.chunk).into();
        self.sender.blocking_send(Some(chunk)).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

impl fmt::Write for ChunkWriter {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        io::Write::write_all(self, text.as_bytes()).map_err(|_| fmt::Error)
    }
}

struct Chunks(mpsc::Receiver<Option<Bytes>>);

impl Body for Chunks {
    type Data = Bytes;
    type Error = &'static str;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        self.0.poll_recv(cx).map(|next| next.ok_or("encoding failed").transpose().map(|chunk| chunk.map(Frame::data)))
    }
}

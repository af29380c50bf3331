//! Decompresses records a piece at a time, into a buffer that each thread reuses.
//!
//! Memory is bounded whatever a stream claims. Gzip and zstd fill a fixed piece; an LZ4 block has at most 4 MiB; a
//! Snappy block must fit the allowance and be plausible for its size. Zstd's window is capped by the library at
//! 128 MiB, as in Kafka, and only as much of it is touched as has been decompressed.

use std::cell::Cell;
use std::io::{Read, Write};

use flate2::bufread::MultiGzDecoder;
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::header::Codec;
use super::{Invalid, lz4, snappy};

/// How much a streaming codec yields at a time: small enough to stay in the processor's cache.
const PIECE_BYTES: usize = 64 << 10;
/// A thread keeps a buffer or a zstd context up to this size, which covers every client's default settings.
const KEPT_BYTES: usize = 9 << 20;

thread_local! {
    static BUFFER: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static ZSTD: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

#[derive(Clone, Copy, Debug)]
pub(super) enum DecompressError {
    Undecodable,
    AllowanceSpent,
}

impl From<DecompressError> for Invalid {
    fn from(failure: DecompressError) -> Invalid {
        match failure {
            DecompressError::Undecodable => Invalid::Undecodable,
            DecompressError::AllowanceSpent => Invalid::AllowanceSpent,
        }
    }
}

/// The bytes of a batch's records.
pub(super) trait Input {
    /// The next bytes; none only at the end.
    fn peek(&mut self) -> Result<&[u8], DecompressError>;

    /// Steps over some of the bytes that `peek` showed.
    fn advance(&mut self, count: usize);
}

impl Input for &[u8] {
    fn peek(&mut self) -> Result<&[u8], DecompressError> {
        Ok(self)
    }

    fn advance(&mut self, count: usize) {
        *self = &self[count..];
    }
}

/// One codec's reading of a stream.
pub(super) trait Decoder {
    /// Decodes the next piece, which may be empty, into `output`. False at the end of the stream.
    fn decode(&mut self, output: &mut Output<'_>) -> Result<bool, DecompressError>;
}

/// The buffer that decoders write to. Every decompressed byte is subtracted from the request's allowance.
pub(super) struct Output<'a> {
    buffer: &'a mut Vec<u8>,
    filled: usize,
    allowance: &'a mut usize,
}

impl Output<'_> {
    pub fn allowance(&self) -> usize {
        *self.allowance
    }

    /// Lets `write` replace the buffer's contents with up to `room` bytes. `write` returns how many bytes it wrote, or
    /// `None` if it failed.
    pub fn fill(&mut self, room: usize, write: impl FnOnce(&mut [u8]) -> Option<usize>) -> Result<(), DecompressError> {
        if self.buffer.len() < room {
            *self.buffer = vec![0; room];
        }
        let written = write(&mut self.buffer[..room]);
        // A decoder that fails does not say how much it decompressed, so charge all of `room`. Otherwise malformed
        // batches could use CPU without using up the allowance.
        let left = self.allowance.checked_sub(written.unwrap_or(room));
        *self.allowance = left.unwrap_or(0);
        self.filled = written.ok_or(DecompressError::Undecodable)?;
        left.map(drop).ok_or(DecompressError::AllowanceSpent)
    }
}

/// Gzip and zstd, whose libraries stream by themselves.
struct Streaming<R>(R);

impl<R: Read> Decoder for Streaming<R> {
    fn decode(&mut self, output: &mut Output<'_>) -> Result<bool, DecompressError> {
        // One byte beyond the allowance tells a stream that ends exactly there from one that goes on.
        let room = PIECE_BYTES.min(output.allowance().saturating_add(1));
        output.fill(room, |piece| self.0.read(piece).ok())?;
        Ok(output.filled > 0)
    }
}

/// A compressed batch's records.
pub(super) struct Decompressed<'a> {
    decoder: &'a mut dyn Decoder,
    output: Output<'a>,
    position: usize,
}

impl Decompressed<'_> {
    #[cold]
    fn refill(&mut self) -> Result<(), DecompressError> {
        (self.position, self.output.filled) = (0, 0);
        while self.output.filled == 0 && self.decoder.decode(&mut self.output)? {}
        Ok(())
    }
}

impl Input for Decompressed<'_> {
    #[inline]
    fn peek(&mut self) -> Result<&[u8], DecompressError> {
        if self.position == self.output.filled {
            self.refill()?;
        }
        Ok(&self.output.buffer[self.position..self.output.filled])
    }

    #[inline]
    fn advance(&mut self, count: usize) {
        self.position += count;
    }
}

/// `body` decompressed, unless that is more than `limit` bytes.
pub fn decompressed(codec: Codec, body: &[u8], mut limit: usize) -> Result<Vec<u8>, Invalid> {
    let mut plain = Vec::new();
    copy(codec, body, &mut limit, &mut plain).map(|()| plain)
}

/// Writes `body` to `output`, decompressed. An output that is full counts as a spent allowance.
pub(super) fn copy(codec: Codec, body: &[u8], allowance: &mut usize, output: &mut dyn Write) -> Result<(), Invalid> {
    with(codec, body, allowance, |input| {
        while let piece @ [_, ..] = input.peek()? {
            let length = piece.len();
            output.write_all(piece).map_err(|_| Invalid::AllowanceSpent)?;
            input.advance(length);
        }
        Ok(())
    })
}

/// Calls `read` with a stream of the decompressed `body`, and subtracts the bytes that get decompressed from
/// `allowance`.
pub(super) fn with(
    codec: Codec,
    body: &[u8],
    allowance: &mut usize,
    read: impl FnOnce(&mut Decompressed<'_>) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    let run = |decoder: &mut dyn Decoder| {
        let mut buffer = BUFFER.take();
        let output = Output { buffer: &mut buffer, filled: 0, allowance };
        let outcome = read(&mut Decompressed { decoder, output, position: 0 });
        if buffer.len() <= KEPT_BYTES {
            BUFFER.set(buffer);
        }
        outcome
    };
    match codec {
        Codec::None => run(&mut Streaming(body)),
        Codec::Gzip => run(&mut Streaming(MultiGzDecoder::new(body))),
        Codec::Snappy => run(&mut snappy::Blocks::new(body)),
        Codec::Lz4 => run(&mut lz4::Lz4Frame::open(body).ok_or(Invalid::Undecodable)?),
        Codec::Zstd => {
            let mut context = ZSTD.take().unwrap_or_default();
            let outcome = run(&mut Streaming(zstd::Decoder::with_context(body, &mut context)));
            if context.sizeof() <= KEPT_BYTES && context.reset(ResetDirective::SessionOnly).is_ok() {
                ZSTD.set(Some(context));
            }
            outcome
        }
    }
}

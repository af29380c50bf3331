//! Compresses records in the forms that every client reads.

use std::io::{self, BufWriter, Write};

use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use super::header::Codec;
use super::snappy::XERIAL_MAGIC;

/// The block size that Kafka's Java producer uses.
const SNAPPY_BLOCK_BYTES: usize = 32 << 10;
/// The version of xerial's framing, and the oldest that can read it.
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
/// Higher levels need a window of up to 128 MiB, in the agent and in every consumer.
const HIGHEST_ZSTD_LEVEL: i32 = 19;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compression {
    pub codec: Codec,
    /// Only gzip and zstd have levels. `None` is the codec's default.
    pub level: Option<i32>,
}

/// Appends to `output` what `write` writes, compressed.
pub(super) fn with(
    Compression { codec, level }: Compression,
    output: &mut dyn Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let buffered = |encoder: &mut dyn Write| {
        let mut buffer = BufWriter::with_capacity(SNAPPY_BLOCK_BYTES, encoder);
        write(&mut buffer)?;
        buffer.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
    };
    match codec {
        Codec::None => buffered(output),
        Codec::Gzip => {
            let level = level.and_then(|level| u32::try_from(level).ok()).map(flate2::Compression::new);
            let mut encoder = flate2::write::GzEncoder::new(output, level.unwrap_or_default());
            buffered(&mut encoder)?;
            encoder.finish().map(drop)
        }
        Codec::Snappy => {
            output.write_all(&[XERIAL_MAGIC, &XERIAL_VERSIONS].concat())?;
            buffered(&mut SnappyBlocks(output))
        }
        Codec::Lz4 => {
            let mut encoder = FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), output);
            buffered(&mut encoder)?;
            Ok(encoder.finish().map(drop)?)
        }
        Codec::Zstd => {
            let level = level.unwrap_or(zstd::DEFAULT_COMPRESSION_LEVEL).min(HIGHEST_ZSTD_LEVEL);
            let mut encoder = zstd::Encoder::new(output, level)?;
            buffered(&mut encoder)?;
            encoder.finish().map(drop)
        }
    }
}

/// Compresses each write into one block of xerial's framing.
struct SnappyBlocks<'a>(&'a mut dyn Write);

impl Write for SnappyBlocks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(SNAPPY_BLOCK_BYTES);
        let block = snap::raw::Encoder::new().compress_vec(&bytes[..taken])?;
        self.0.write_all(&(block.len() as u32).to_be_bytes())?;
        self.0.write_all(&block)?;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

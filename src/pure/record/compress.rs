//! Compresses records in the forms that every client reads.

use std::io::{self, BufWriter, Write};

use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};

use super::header::Codec;
use super::snappy::XERIAL_MAGIC;

/// The block size that Kafka's Java producer uses.
const SNAPPY_BLOCK_BYTES: usize = 32 << 10;
/// The version of xerial's framing, and the oldest that can read it.
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];

/// Appends to `output` what `write` writes, compressed.
pub(super) fn with(
    codec: Codec,
    output: &mut Vec<u8>,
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
            let mut encoder = flate2::write::GzEncoder::new(output, flate2::Compression::default());
            buffered(&mut encoder)?;
            encoder.finish().map(drop)
        }
        Codec::Snappy => {
            output.extend(XERIAL_MAGIC.iter().chain(&XERIAL_VERSIONS));
            buffered(&mut SnappyBlocks(output))
        }
        Codec::Lz4 => {
            let mut encoder = FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), output);
            buffered(&mut encoder)?;
            Ok(encoder.finish().map(drop)?)
        }
        Codec::Zstd => {
            let mut encoder = zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?;
            buffered(&mut encoder)?;
            encoder.finish().map(drop)
        }
    }
}

/// Compresses each write into one block of xerial's framing.
struct SnappyBlocks<'a>(&'a mut Vec<u8>);

impl Write for SnappyBlocks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(SNAPPY_BLOCK_BYTES);
        let block = snap::raw::Encoder::new().compress_vec(&bytes[..taken])?;
        self.0.extend((block.len() as u32).to_be_bytes());
        self.0.extend(block);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! The LZ4 frame format, as far as Kafka's Java consumer can read it.
//!
//! `lz4_flex`'s own frame reader would accept frames that the consumer cannot (linked blocks, no end mark), and would
//! clear up to 4 MiB for every batch, however small.

use xxhash_rust::xxh32::xxh32;

use super::decompress::{Decoder, DecompressError, Output};

const MAGIC: u32 = 0x184d_2204;

const BLOCK_CHECKSUMS: u8 = 0x10;
const CONTENT_SIZE: u8 = 0x08;
const CONTENT_CHECKSUM: u8 = 0x04;
const OPTIONAL_FLAGS: u8 = BLOCK_CHECKSUMS | CONTENT_SIZE | CONTENT_CHECKSUM;
/// Version 1, independent blocks, no dictionary.
const REQUIRED_FLAGS: u8 = 0x60;

/// Marks a block that is stored as it is.
const UNCOMPRESSED: u32 = 1 << 31;
/// The most that LZ4 can expand its input: each extra byte of a match's length adds at most 255 bytes of output.
const MAX_EXPANSION: usize = 255;

pub(super) struct Lz4Frame<'a> {
    rest: &'a [u8],
    flags: u8,
    max_block_bytes: usize,
}

enum Block<'a> {
    Compressed(&'a [u8]),
    Plain(&'a [u8]),
    EndMark,
}

impl<'a> Lz4Frame<'a> {
    pub fn open(mut stream: &'a [u8]) -> Option<Lz4Frame<'a>> {
        take_u32(&mut stream).filter(|&magic| magic == MAGIC)?;
        let &[flags, block_size] = stream.first_chunk()?;
        let descriptor = stream.split_off(..if flags & CONTENT_SIZE == 0 { 2 } else { 10 })?;
        let checksum = *stream.split_off_first()?;
        let max_block_bytes = match block_size {
            0x40 => 64 << 10,
            0x50 => 256 << 10,
            0x60 => 1 << 20,
            0x70 => 4 << 20,
            _ => return None,
        };
        let is_sound = flags & !OPTIONAL_FLAGS == REQUIRED_FLAGS && checksum == xxh32(descriptor, 0).to_le_bytes()[1];
        is_sound.then_some(Lz4Frame { rest: stream, flags, max_block_bytes })
    }

    fn take_block(&mut self) -> Option<Block<'a>> {
        let word = take_u32(&mut self.rest)?;
        let length = (word & !UNCOMPRESSED) as usize;
        if length == 0 {
            // Like Kafka, skip the content checksum. The batch's CRC already covers these bytes.
            if self.flags & CONTENT_CHECKSUM != 0 {
                take_u32(&mut self.rest)?;
            }
            return Some(Block::EndMark);
        }
        let block = self.rest.split_off(..length).filter(|block| block.len() <= self.max_block_bytes)?;
        if self.flags & BLOCK_CHECKSUMS != 0 {
            take_u32(&mut self.rest).filter(|&checksum| checksum == xxh32(block, 0))?;
        }
        Some(if word & UNCOMPRESSED == 0 { Block::Compressed(block) } else { Block::Plain(block) })
    }
}

impl Decoder for Lz4Frame<'_> {
    fn decode(&mut self, output: &mut Output<'_>) -> Result<bool, DecompressError> {
        match self.take_block().ok_or(DecompressError::Undecodable)? {
            Block::EndMark => return Ok(false),
            // An LZ4 block does not state its decompressed size, so the allowance is charged only afterwards. Once the
            // allowance is used up, refuse before decompressing another block.
            _ if output.allowance() == 0 => return Err(DecompressError::AllowanceSpent),
            Block::Plain(block) => output.fill(block.len(), |piece| {
                piece.copy_from_slice(block);
                Some(block.len())
            })?,
            Block::Compressed(block) => {
                let room = self.max_block_bytes.min(block.len() * MAX_EXPANSION);
                output.fill(room, |piece| lz4_flex::block::decompress_into(block, piece).ok())?;
            }
        }
        Ok(true)
    }
}

fn take_u32(bytes: &mut &[u8]) -> Option<u32> {
    bytes.split_off(..4)?.try_into().ok().map(u32::from_le_bytes)
}

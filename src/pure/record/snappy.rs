//! Snappy as Kafka clients send it: one raw block, or a series in the framing of xerial's Java library.

use super::decompress::{Decoder, DecompressError, Output};

pub(super) const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The magic number and two version fields. The versions are not checked, because some clients write them wrongly.
const XERIAL_HEADER_BYTES: usize = 16;
/// Snappy's densest element turns 3 bytes into 64.
const MAX_EXPANSION: usize = 22;

pub(super) struct Blocks<'a> {
    rest: &'a [u8],
    is_framed: bool,
}

impl<'a> Blocks<'a> {
    pub fn new(stream: &'a [u8]) -> Blocks<'a> {
        Blocks { rest: stream, is_framed: stream.starts_with(XERIAL_MAGIC) }
    }

    fn take_block(&mut self) -> Option<&'a [u8]> {
        if !self.is_framed {
            return Some(std::mem::take(&mut self.rest));
        }
        let length = self.rest.split_off(..4)?.try_into().ok().map(u32::from_be_bytes)?;
        self.rest.split_off(..length as usize)
    }
}

impl Decoder for Blocks<'_> {
    fn decode(&mut self, output: &mut Output<'_>) -> Result<bool, DecompressError> {
        // Framed streams may be concatenated.
        while self.rest.starts_with(XERIAL_MAGIC) {
            self.rest.split_off(..XERIAL_HEADER_BYTES).ok_or(DecompressError::Undecodable)?;
        }
        if self.rest.is_empty() {
            return Ok(false);
        }
        let block = self.take_block().ok_or(DecompressError::Undecodable)?;
        let claimed = snap::raw::decompress_len(block).map_err(|_| DecompressError::Undecodable)?;
        if claimed > block.len().saturating_mul(MAX_EXPANSION) {
            return Err(DecompressError::Undecodable);
        }
        if claimed > output.allowance() {
            return Err(DecompressError::AllowanceSpent);
        }
        output.fill(claimed, |piece| snap::raw::Decoder::new().decompress(block, piece).ok())?;
        Ok(true)
    }
}

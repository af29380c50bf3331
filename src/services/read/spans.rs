//! Which ranges of an object to download for some of its extents. Pure.

use crate::pure::limits::{CHUNK_BYTES, CHUNK_PARTS, MAX_SPAN_BYTES};
use crate::pure::object::ByteRange;

/// The aligned chunks that hold `wanted`, which is in order. Readers of any partition arrive at the same ones.
fn chunks(wanted: impl Iterator<Item = ByteRange>, object_len: u32) -> Vec<ByteRange> {
    let mut numbers: Vec<u32> =
        wanted.flat_map(|range| range.start / CHUNK_BYTES..range.end().div_ceil(CHUNK_BYTES)).collect();
    numbers.dedup();
    let chunk = |number: u32| {
        ByteRange::between(number * CHUNK_BYTES, object_len.min((number + 1).saturating_mul(CHUNK_BYTES)))
    };
    numbers.into_iter().map(chunk).collect()
}

/// `wanted`, which is in order, cut at the chunks' borders, each part after its chunk. A chunk of which half or many
/// parts are wanted is one part.
pub fn parts(wanted: &[ByteRange], object_len: u32) -> Vec<(ByteRange, ByteRange)> {
    let of_chunk = |chunk: ByteRange| {
        let within = |range: &ByteRange| ByteRange::between(range.start.max(chunk.start), range.end().min(chunk.end()));
        let parts = Vec::from_iter(wanted.iter().map(within).filter(|part| part.len > 0));
        let is_whole = parts.len() >= CHUNK_PARTS || parts.iter().map(|part| part.len).sum::<u32>() >= chunk.len / 2;
        let parts = if is_whole { vec![chunk] } else { parts };
        parts.into_iter().map(move |part| (chunk, part))
    };
    chunks(wanted.iter().copied(), object_len).into_iter().flat_map(of_chunk).collect()
}

/// `wanted`, which is in order, with neighbours joined across up to `gap` bytes.
pub fn joined(wanted: impl Iterator<Item = ByteRange>, gap: u32) -> Vec<ByteRange> {
    let mut spans: Vec<ByteRange> = Vec::new();
    for range in wanted {
        match spans.last_mut() {
            Some(span)
                if range.start <= span.end().saturating_add(gap) && range.end() - span.start <= MAX_SPAN_BYTES =>
            {
                *span = ByteRange::between(span.start, span.end().max(range.end()));
            }
            _ => spans.push(range),
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ranges(bounds: &[(u32, u32)]) -> Vec<ByteRange> {
        bounds.iter().map(|&(start, end)| ByteRange::between(start, end)).collect()
    }

    #[test]
    fn chunks_are_aligned_and_end_with_the_object() {
        const C: u32 = CHUNK_BYTES;
        let of = |wanted| chunks(ranges(wanted).into_iter(), 2 * C + 9);
        assert_eq!(of(&[(5, 6), (7, C)]), ranges(&[(0, C)]));
        assert_eq!(of(&[(5, C + 1), (C + 1, C + 2)]), ranges(&[(0, C), (C, 2 * C)]));
        assert_eq!(of(&[(2 * C, 2 * C + 1)]), ranges(&[(2 * C, 2 * C + 9)]));
    }

    #[test]
    fn a_chunk_is_asked_for_whole_only_if_much_of_it_is_wanted() {
        const C: u32 = CHUNK_BYTES;
        let of = |wanted| Vec::from_iter(parts(&ranges(wanted), 2 * C).into_iter().map(|(_, part)| part));
        assert_eq!(of(&[(5, 6), (C - 1, C + 1)]), ranges(&[(5, 6), (C - 1, C), (C, C + 1)]));
        assert_eq!(of(&[(C / 2, C + 1)]), ranges(&[(0, C), (C, C + 1)]));
        assert_eq!(of(&[(1, 2), (3, 4), (5, 6), (7, 8)]), ranges(&[(0, C)]));
    }

    #[test]
    fn only_near_neighbours_are_joined() {
        const G: u32 = 1000;
        let wanted = ranges(&[(1, 2), (2, 3), (3 + G, 4 + G), (5 + 2 * G, 6 + 2 * G)]);
        assert_eq!(joined(wanted.into_iter(), G), ranges(&[(1, 4 + G), (5 + 2 * G, 6 + 2 * G)]));
    }
}

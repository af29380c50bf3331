//! An object, or part of one, that is held in memory as several separate buffers.

use bytes::Bytes;

use super::ByteRange;

/// Pieces in order, each with its position in the object.
#[derive(Clone, Debug, Default)]
pub struct Scattered(Vec<(u32, Bytes)>);

impl Scattered {
    pub fn push(&mut self, start: u32, piece: Bytes) {
        self.0.push((start, piece));
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Bytes> {
        self.0.iter().map(|(_, piece)| piece)
    }

    /// A copy of `range`, unless part of it is missing.
    pub fn gather(&self, range: ByteRange) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(range.len as usize);
        let first = self.0.partition_point(|(start, _)| *start <= range.start).checked_sub(1)?;
        for (start, piece) in &self.0[first..] {
            let missing = range.len as usize - bytes.len();
            if missing == 0 {
                break;
            }
            let rest = piece.get((range.start as usize + bytes.len()).checked_sub(*start as usize)?..)?;
            bytes.extend_from_slice(&rest[..rest.len().min(missing)]);
        }
        (bytes.len() == range.len as usize).then_some(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gathers_across_pieces_but_not_across_holes() {
        let mut object = Scattered::default();
        for (start, piece) in [(2, "cd"), (4, "efg"), (9, "jk")] {
            object.push(start, Bytes::from(piece));
        }
        let gather = |start, end| object.gather(ByteRange::between(start, end)).map(|b| String::from_utf8(b).unwrap());
        assert_eq!(gather(3, 6).as_deref(), Some("def"));
        assert_eq!(gather(2, 7).as_deref(), Some("cdefg"));
        assert_eq!(gather(10, 11).as_deref(), Some("k"));
        for (start, end) in [(1, 3), (6, 10), (8, 10), (10, 12)] {
            assert_eq!(gather(start, end), None, "{start}..{end}");
        }
    }
}

//! Decodes untrusted Kafka messages: the requests of clients, and the answers of a cluster that is being imported.
//!
//! kafka-protocol allocates for an array before it reads any item, so a few bytes that claim 2^31 items abort the
//! process. A probe therefore runs the decoder first, over a buffer that never shows it a length that cannot be true.

use std::ops::Range;

use bytes::{Buf, Bytes, TryGetError};
use kafka_protocol::protocol::Decodable;
use kafka_protocol::protocol::buf::{ByteBuf, NotEnoughBytesError};

use crate::pure::limits::MAX_REQUEST_FIELDS;

/// A varint up to this is passed on even if fewer bytes follow, since it may be the number of a tagged field and not a
/// length.
const HARMLESS_VARINT: usize = 16_384;
/// Shown in place of a large varint. It reads as a byte string of length 1, or a tagged field of length 2.
const VARINT_STAND_IN: u8 = 2;
const REFUSED: TryGetError = TryGetError { requested: 1, available: 0 };

/// Decodes the message at the front of `bytes`, and moves past it.
pub fn decode<T: Decodable>(bytes: &mut Bytes, version: i16) -> Option<T> {
    count_fields::<T>(bytes, version)?;
    T::decode(bytes, version).ok()
}

/// About how many fields the message at the front of `bytes` has. If there is an answer, decoding it is safe.
pub fn count_fields<T: Decodable>(bytes: &Bytes, version: i16) -> Option<usize> {
    let mut probe = Probe { rest: bytes.clone(), fields: 0, hidden: Hidden::Nothing };
    let decoded = T::decode(&mut probe, version).is_ok() && !matches!(probe.hidden, Hidden::Varint(_));
    decoded.then_some(probe.fields)
}

struct Probe {
    rest: Bytes,
    fields: usize,
    hidden: Hidden,
}

/// The probe shows the decoder a smaller number in place of one that is too large for an array's length. This is the
/// difference, which is added back if the number turns out to be the length of a byte string.
#[derive(Clone, Copy)]
enum Hidden {
    Nothing,
    /// The number shown is small enough to allocate for, but more than the frame can hold, so an array of that length
    /// still fails. If it is no length at all, its value does not matter to the probe.
    Integer(usize),
    /// The number shown would pass for an array's length, so the probe refuses every next read but that of a byte
    /// string.
    Varint(usize),
}

impl Probe {
    /// More items than any array here can have.
    fn too_many(&self) -> usize {
        self.rest.len().min(MAX_REQUEST_FIELDS) + 1
    }
}

impl Buf for Probe {
    fn remaining(&self) -> usize {
        let refusing = self.fields >= MAX_REQUEST_FIELDS || matches!(self.hidden, Hidden::Varint(_));
        if refusing { 0 } else { self.rest.len() }
    }

    fn chunk(&self) -> &[u8] {
        &self.rest[..self.remaining()]
    }

    fn advance(&mut self, count: usize) {
        self.fields += 1;
        self.hidden = Hidden::Nothing;
        self.rest.advance(count);
    }

    fn try_get_i32(&mut self) -> Result<i32, TryGetError> {
        let value = i32::from_be_bytes(*self.chunk().first_chunk().ok_or(REFUSED)?);
        self.advance(size_of::<i32>());
        let shown = value.min(self.too_many() as i32);
        self.hidden = Hidden::Integer(value.abs_diff(shown) as usize);
        Ok(shown)
    }

    /// The decoder reads varints and booleans through this, a byte at a time.
    fn try_get_u8(&mut self) -> Result<u8, TryGetError> {
        let chunk = self.chunk();
        // No frame is long enough to need a fifth byte.
        let width = 1 + chunk.iter().take(4).position(|byte| byte & 0x80 == 0).ok_or(REFUSED)?;
        let first = chunk[0];
        let value = chunk[..width].iter().rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7f));
        if value <= self.too_many().max(HARMLESS_VARINT) {
            self.advance(1);
            return Ok(first);
        }
        self.advance(width);
        self.hidden = Hidden::Varint(value - usize::from(VARINT_STAND_IN));
        Ok(VARINT_STAND_IN)
    }
}

impl ByteBuf for Probe {
    fn peek_bytes(&mut self, range: Range<usize>) -> Bytes {
        self.rest.slice(range)
    }

    fn get_bytes(&mut self, size: usize) -> Bytes {
        self.rest.split_to(size)
    }

    fn try_get_bytes(&mut self, shown: usize) -> Result<Bytes, NotEnoughBytesError> {
        let size = match std::mem::replace(&mut self.hidden, Hidden::Nothing) {
            Hidden::Nothing => shown,
            Hidden::Integer(hidden) | Hidden::Varint(hidden) => shown + hidden,
        };
        self.rest.try_get_bytes(size)
    }
}

#[cfg(test)]
mod tests {
    use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
    use kafka_protocol::messages::{MetadataRequest, ProduceRequest};
    use kafka_protocol::protocol::Encodable;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn produce(partitions: usize, records: usize, version: i16) -> (ProduceRequest, Vec<u8>) {
        let partition =
            PartitionProduceData::default().with_index(i32::MAX).with_records(Some(vec![0xff; records].into()));
        let topic = TopicProduceData::default().with_partition_data(vec![partition; partitions]);
        let request = ProduceRequest::default().with_timeout_ms(i32::MAX).with_topic_data(vec![topic]);
        let mut bytes = Vec::new();
        request.encode(&mut bytes, version).unwrap();
        (request, bytes)
    }

    #[test]
    fn false_counts_are_refused() {
        for (version, body) in [
            (1, &[0x7f, 0xff, 0xff, 0xff][..]),
            (9, &[0xff, 0xff, 0xff, 0xff, 0x07]),
            (9, &[0xff, 0xff, 0xff, 0x7f, 1, 0, 1, 0, 0, 0]),
        ] {
            assert!(decode::<MetadataRequest>(&mut Bytes::from(body), version).is_none(), "{body:?}");
        }
    }

    #[test]
    fn long_records_pass_but_too_many_items_do_not() {
        for version in [8, 9] {
            let (request, bytes) = produce(2, 3 * MAX_REQUEST_FIELDS, version);
            assert!(decode(&mut bytes.into(), version) == Some(request));
            assert!(
                decode::<ProduceRequest>(&mut produce(MAX_REQUEST_FIELDS / 2, 0, version).1.into(), version).is_none()
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_the_probe_passes_decodes(version in 8..=9i16, damage in proptest::collection::vec(any::<(prop::sample::Index, u8)>(), 1..5)) {
            let mut bytes = produce(2, 3, version).1;
            for (place, byte) in damage {
                *place.get_mut(&mut bytes) = byte;
            }
            let mut bytes = Bytes::from(bytes);
            if count_fields::<ProduceRequest>(&bytes, version).is_some() {
                prop_assert!(ProduceRequest::decode(&mut bytes, version).is_ok());
            }
        }
    }
}

//! Makes batches, for writers that have no Kafka client.

use super::header::{HEADER_BYTES, Header, MAGIC, at, put};
use crate::pure::ids::Timestamp;
use crate::pure::varint::put_zigzag;

/// A record that is yet to be written.
pub struct Draft {
    pub timestamp: Timestamp,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

/// Uncompressed batches of `drafts` in order, each with its count of records. Only a batch of one record can be larger
/// than `max_bytes`.
pub fn build_batches(mut drafts: &[&Draft], max_bytes: usize) -> Vec<(usize, Vec<u8>)> {
    let mut batches = Vec::new();
    while let Some(first) = drafts.first() {
        let (mut body, mut count) = (Vec::new(), 0);
        for draft in drafts {
            let before = body.len();
            put_bytes(&mut body, Some(&draft.encode(first.timestamp, count)));
            if count > 0 && HEADER_BYTES + body.len() > max_bytes {
                body.truncate(before);
                break;
            }
            count += 1;
        }
        let (taken, rest) = drafts.split_at(count);
        batches.push((count, [&header(taken, &body).0[..], &body].concat()));
        drafts = rest;
    }
    batches
}

fn header(drafts: &[&Draft], body: &[u8]) -> Header {
    let (mut header, count) = (Header([0; HEADER_BYTES]), drafts.len() as i32);
    let newest = drafts.iter().map(|draft| draft.timestamp).max().unwrap_or_default();
    let fields = &mut header.0;
    put(fields, at::MAGIC, MAGIC.to_be_bytes());
    put(fields, at::LAST_OFFSET_DELTA, (count - 1).to_be_bytes());
    put(fields, at::BASE_TIMESTAMP, drafts[0].timestamp.0.to_be_bytes());
    put(fields, at::MAX_TIMESTAMP, newest.0.to_be_bytes());
    // No producer id, epoch or sequence.
    fields[at::PRODUCER_ID..at::RECORD_COUNT].fill(0xff);
    put(fields, at::RECORD_COUNT, count.to_be_bytes());
    header.around(body).unwrap_or(header)
}

impl Draft {
    fn encode(&self, base: Timestamp, index: usize) -> Vec<u8> {
        let mut record = vec![0];
        put_zigzag(&mut record, self.timestamp.0.wrapping_sub(base.0));
        put_zigzag(&mut record, index as i64);
        put_bytes(&mut record, self.key.as_deref());
        put_bytes(&mut record, self.value.as_deref());
        put_zigzag(&mut record, self.headers.len() as i64);
        for (name, value) in &self.headers {
            put_bytes(&mut record, Some(name.as_bytes()));
            put_bytes(&mut record, value.as_deref());
        }
        record
    }
}

pub(super) fn put_bytes(output: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_zigzag(output, bytes.map_or(-1, |bytes| bytes.len() as i64));
    output.extend_from_slice(bytes.unwrap_or_default());
}

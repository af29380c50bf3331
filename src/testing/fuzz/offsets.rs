//! The keys that are read back from `__consumer_offsets`.

use super::Target;
use crate::pure::ledger::Ledger;
use crate::pure::offsets_topic::Published;

pub const OFFSETS: Target = Target { name: "offsets", run, examples };

/// The ledger has no group, so a key that is understood must get one tombstone, and no more once that is written.
fn run(key: &[u8]) -> bool {
    let (mut published, ledger) = (Published::default(), Ledger::default());
    published.note(key, Some(b"value"));
    let missing = published.compare(&ledger, "").records;
    for record in &missing {
        assert!(missing.len() == 1 && record.value.is_none() && key.starts_with(&record.key), "{missing:?}");
        published.note(&record.key, None);
    }
    assert!(published.compare(&ledger, "").records.is_empty());
    !missing.is_empty()
}

/// The key of a committed offset, and that of a group's metadata.
fn examples() -> Vec<Vec<u8>> {
    vec![b"\0\x01\0\x05group\0\x06orders\0\0\0\x07".to_vec(), b"\0\x02\0\x05group".to_vec()]
}

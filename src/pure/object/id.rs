//! What objects are called.

use super::{Generation, ObjectId, ObjectKind};
use crate::pure::ids::Timestamp;

pub const FIRST_GENERATION: Generation = 0;

impl ObjectKind {
    pub fn folder(self) -> &'static str {
        match self {
            ObjectKind::Ingest => "ingest",
            ObjectKind::Segment => "segments",
        }
    }
}

impl ObjectId {
    pub fn ingest(generation: Generation, created: Timestamp, nonce: u64) -> ObjectId {
        ObjectId { kind: ObjectKind::Ingest, generation, created, nonce }
    }

    pub fn segment(generation: Generation, created: Timestamp, nonce: u64) -> ObjectId {
        ObjectId { kind: ObjectKind::Segment, generation, created, nonce }
    }

    /// The inverse of `key`. It returns `None` for any key that Virga would not have written in exactly this form, so
    /// that the sweep never takes somebody else's file for an orphan.
    pub fn parse(key: &str) -> Option<ObjectId> {
        let kind = [ObjectKind::Ingest, ObjectKind::Segment].into_iter().find(|kind| key.starts_with(kind.folder()))?;
        let mut fields = key.rsplit('/').next()?.split('-');
        let (generation, created) = (fields.next()?.parse().ok()?, Timestamp(fields.next()?.parse().ok()?));
        let id = ObjectId { kind, generation, created, nonce: u64::from_str_radix(fields.next()?, 16).ok()? };
        (id.key() == key).then_some(id)
    }

    /// What the index finds the object's rows by. One row names many adopted objects, so ingest objects share the tag of
    /// the minute in which they were made. Stored rows depend on this, so it must not change.
    pub fn tag(self) -> i64 {
        match self.kind {
            ObjectKind::Segment => self.nonce.cast_signed(),
            ObjectKind::Ingest => self.created.0 / 60_000,
        }
    }

    /// The key below the cluster's prefix. S3 limits request rates per prefix, hence the 256 folders.
    pub fn key(self) -> String {
        let ObjectId { kind, generation, created, nonce } = self;
        format!("{}/{:02x}/{generation}-{:013}-{nonce:016x}", kind.folder(), nonce >> 56, created.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_spelling_is_recognised() {
        let id = ObjectId::segment(3, Timestamp(1_700_000_000_000), 0xab00_0000_0000_00cd);
        assert_eq!(id.key(), "segments/ab/3-1700000000000-ab000000000000cd");
        assert_eq!(ObjectId::parse(&id.key()), Some(id));
        for foreign in [
            "segments/ab/3-1700000000000-ab000000000000cd.bak",
            "segments/ab/3-1700000000000-ab000000000000cd-1",
            "segments/ab/3-1700000000000-AB000000000000CD",
            "segments/ac/3-1700000000000-ab000000000000cd",
            "segments/segments/ab/3-1700000000000-ab000000000000cd",
            "segments2/ab/3-1700000000000-ab000000000000cd",
            "cluster.json",
        ] {
            assert_eq!(ObjectId::parse(foreign), None, "{foreign}");
        }
    }
}

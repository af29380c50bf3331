use bytes::Bytes;
use uuid::Uuid;

use super::*;
use crate::pure::ledger::{CommittedOffset, OffsetAndMetadata};

const PARTITION: PartitionId = PartitionId { topic: TopicId(Uuid::nil()), index: 0 };
const RETENTION: Duration = Duration::from_millis(100);

/// When an offset that was committed at time 10 expires, if it does.
fn expiry(has_members: bool, changed_at: i64, is_subscribed: bool, chosen: Option<u64>) -> Option<i64> {
    let mut group = StoredGroup { changed_at: Timestamp(changed_at), ..StoredGroup::default() };
    group.snapshot.members.extend(has_members.then(|| ("member".to_owned(), Bytes::new())));
    let value = OffsetAndMetadata { offset: 1, leader_epoch: None, metadata: String::new() };
    let retention = chosen.map(Duration::from_millis);
    group.offsets.insert(PARTITION, CommittedOffset { value, committed_at: Timestamp(10), retention });
    let in_use = is_subscribed.then_some(PARTITION.topic).into_iter().collect();
    (0..1000).find(|now| !expired(&group, &in_use, RETENTION, Timestamp(*now)).is_empty())
}

#[test]
fn retention_counts_from_the_commit_or_from_when_the_last_member_left() {
    assert_eq!(expiry(true, 50, true, None), None);
    assert_eq!(expiry(true, 50, false, None), Some(110));
    assert_eq!(expiry(false, 50, false, None), Some(150));
    assert_eq!(expiry(false, 5, false, None), Some(110));
    assert_eq!(expiry(false, 50, false, Some(500)), Some(510));
}

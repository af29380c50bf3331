use uuid::Uuid;

use super::*;
use crate::pure::ids::Incarnation;
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{Claim, ClaimGroup, CommitOffsets, OffsetAndMetadata, SaveGroup};

const RETENTION: Duration = Duration::from_millis(100);

/// When an offset that was committed at time 10 expires, if it does.
fn expiry(has_members: bool, changed_at: i64, is_subscribed: bool, chosen: Option<u64>) -> Option<i64> {
    let mut harness = Harness::default();
    let (partition, owner) = (harness.create_topic("t", 1), Incarnation(Uuid::nil()));
    harness.run(ClaimGroup { group: "g".into(), owner, from: None, may_create: true }).unwrap();
    let claim =
        |harness: &Harness| Claim { group: "g".into(), owner, revision: harness.ledger.group("g").unwrap().revision };
    let mut times = [10, changed_at];
    times.sort_unstable();
    for time in times {
        harness.now = Timestamp(time);
        if time == changed_at {
            let members = [("member".to_owned(), has_members.then(|| "saved".into()))].into();
            harness.run(SaveGroup { claim: claim(&harness), head: "head".into(), members }).unwrap();
        } else {
            let offsets =
                [(partition, OffsetAndMetadata { offset: 1, leader_epoch: None, metadata: String::new() })].into();
            harness
                .run(CommitOffsets { claim: claim(&harness), offsets, retention: chosen.map(Duration::from_millis) })
                .unwrap();
        }
    }
    let (group, in_use) =
        (harness.ledger.group("g").unwrap(), is_subscribed.then_some(partition.topic).into_iter().collect());
    (0..1000).find(|now| !expired(group, &in_use, RETENTION, Timestamp(*now)).is_empty())
}

#[test]
fn retention_counts_from_the_commit_or_from_when_the_last_member_left() {
    assert_eq!(expiry(true, 50, true, None), None);
    assert_eq!(expiry(true, 50, false, None), Some(110));
    assert_eq!(expiry(false, 50, false, None), Some(150));
    assert_eq!(expiry(false, 5, false, None), Some(110));
    assert_eq!(expiry(false, 50, false, Some(500)), Some(510));
}

use super::GroupError::*;
use super::*;

#[test]
fn a_live_group_moves_to_the_consumer_protocol_and_back() {
    let (mut owner, leader, follower) = classic_pair([None, None]);
    owner.ask(Request::Leave(vec![identity(&follower.member, None)])).unwrap();
    let old = owner.join_now(join(&leader.member, &[0, 1]));
    owner.sync_now(&old, &[(&old.member, assignment(&[0, 1, 2, 3]))]);

    assert_eq!(owner.beat(hello("new")), Ok((3, Some(vec![]))));
    assert_eq!(owner.commit(&old.member, 2, &[3]), Ok(()));
    assert_eq!(owner.heartbeat(&old), Err(RebalanceInProgress));
    let old = owner.join_now(join(&old.member, &[0, 1, 2, 3]));
    assert_eq!((old.generation, read_assignment(&owner.sync_now(&old, &[]))), (2, vec![0, 1]));
    assert_eq!(owner.beat(idle("new", 3)), Ok((3, None)));
    let old = owner.join_now(join(&old.member, &[0, 1]));
    owner.sync_now(&old, &[]);
    assert_eq!(owner.beat(idle("new", 3)), Ok((3, Some(vec![2, 3]))));
    assert_eq!((owner.heartbeat(&old), owner.state()), (Ok(()), State::Stable));

    owner.beat(idle("new", -1)).unwrap();
    assert_eq!((Summary::of(&owner.saved.head).kind, owner.state()), (GroupKind::Classic, State::PreparingRebalance));
    assert_eq!(owner.heartbeat(&old), Err(RebalanceInProgress));
    assert_eq!(owner.commit(&old.member, old.generation, &[0]), Ok(()));
    let old = owner.join_now(join(&old.member, &[0, 1]));
    assert_eq!((old.generation, &old.leader), (4, &old.member));
}

#[test]
fn a_group_that_the_broker_could_not_assign_for_stays_classic() {
    let with_user_data = Bytes::from_static(&[0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 42]);
    for (protocol_type, assigned) in
        [("connect", assignment(&[0])), ("consumer", with_user_data), ("consumer", Bytes::from_static(b"?"))]
    {
        let mut owner = Owner::new();
        let joined = owner.join_now(Join { protocol_type: protocol_type.to_owned(), ..join("", &[]) });
        owner.sync_now(&joined, &[(&joined.member, assigned)]);
        assert!(matches!(owner.beat(hello("new")), Err(CannotUpgrade(_))));
        assert_eq!(owner.heartbeat(&joined), Ok(()));
    }
}

#[test]
fn an_empty_group_takes_either_protocol() {
    let mut owner = Owner::new();
    owner.beat(hello("a")).unwrap();
    owner.beat(idle("a", -1)).unwrap();
    assert_eq!(Summary::of(&owner.saved.head).kind, GroupKind::Consumer);
    let joined = owner.join_now(Join { protocol_type: "connect".to_owned(), ..join("", &[]) });
    assert_eq!(joined.generation, 1);
}

/// Snapshots outlive releases. If this fails, old ones can no longer be read.
#[test]
fn the_snapshot_format_does_not_change() {
    let digest = |snapshot: &Snapshot| {
        xxhash_rust::xxh3::xxh3_64(&crate::pure::format::encode(&(&snapshot.head, &snapshot.members)))
    };
    let (mut owner, ..) = classic_pair([Some("one"), None]);
    let classic = digest(&owner.saved);
    owner.beat(ConsumerHeartbeat { assignor: Some("range".to_owned()), ..hello("new") }).unwrap();
    assert_eq!((classic, digest(&owner.saved)), (9_937_389_980_876_603_748, 11_540_670_480_182_721_402));
}

use uuid::Uuid;

use super::GroupRefusal::{Fenced, NoRoom};
use super::*;
use crate::pure::ids::Timestamp;
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{CommitOffsets, DeleteOffsets, DeleteTopic, OffsetAndMetadata};

const A: Incarnation = Incarnation(Uuid::from_u128(1));
const B: Incarnation = Incarnation(Uuid::from_u128(2));
const C: Incarnation = Incarnation(Uuid::from_u128(3));

fn claim(
    harness: &mut Harness,
    group: &str,
    owner: Incarnation,
    from: Option<Incarnation>,
) -> Result<Claim, GroupRefusal> {
    harness.run(ClaimGroup { group: group.into(), owner, from, may_create: true })?;
    Ok(Claim { group: group.into(), owner, revision: harness.ledger.group(group).unwrap().revision })
}

fn snapshot(members: &[(&str, &'static str)]) -> Snapshot {
    let members = members.iter().map(|&(id, member)| (id.to_owned(), Bytes::from(member)));
    Snapshot { head: "head".into(), members: members.collect() }
}

fn save(harness: &mut Harness, claim: &Claim, members: &[(&str, &'static str)]) -> Result<Claim, GroupRefusal> {
    let saved = harness.ledger.group(&claim.group).unwrap();
    let revision = harness.run(SaveGroup::between(claim.clone(), saved, snapshot(members)).unwrap())?;
    Ok(Claim { revision, ..claim.clone() })
}

fn commit(harness: &mut Harness, claim: &Claim, partition: PartitionId, note: &str) -> Result<(), GroupRefusal> {
    let offsets = [(partition, OffsetAndMetadata { offset: 1, leader_epoch: None, metadata: note.to_owned() })].into();
    harness.run(CommitOffsets { claim: claim.clone(), offsets, retention: None })
}

#[test]
fn only_the_present_claim_is_obeyed() {
    let mut harness = Harness::default();
    let partition = harness.create_topic("t", 1);
    let first = claim(&mut harness, "g", A, None).unwrap();
    let saved = save(&mut harness, &first, &[("m", "1")]).unwrap();
    assert_eq!(commit(&mut harness, &first, partition, ""), Err(Fenced), "judged by an older membership");
    assert_eq!(commit(&mut harness, &saved, partition, ""), Ok(()));

    assert_eq!(claim(&mut harness, "g", B, None).unwrap_err(), Fenced);
    let taken = claim(&mut harness, "g", B, Some(A)).unwrap();
    assert_eq!(claim(&mut harness, "g", C, Some(A)).unwrap_err(), Fenced, "the second to find it dead");
    assert_eq!(commit(&mut harness, &saved, partition, ""), Err(Fenced));
    assert_eq!(save(&mut harness, &saved, &[]).unwrap_err(), Fenced);

    harness.run(ReleaseGroups { owner: B });
    assert_eq!(commit(&mut harness, &taken, partition, ""), Err(Fenced));
    assert!(claim(&mut harness, "g", C, None).is_ok());
    assert_eq!(harness.ledger.group("g").unwrap().snapshot(), snapshot(&[("m", "1")]));
}

#[test]
fn a_save_carries_only_the_members_that_changed() {
    let mut harness = Harness::default();
    let before = [("gone", "1"), ("moved", "1"), ("same", "1")];
    let claim = claim(&mut harness, "g", A, None).unwrap();
    let claim = save(&mut harness, &claim, &before).unwrap();
    let saved = harness.ledger.group("g").unwrap();
    let save = SaveGroup::between(claim.clone(), saved, snapshot(&[("moved", "2"), ("same", "1")])).unwrap();
    assert_eq!(Vec::from_iter(save.members), [("gone".into(), None), ("moved".into(), Some("2".into()))]);
    assert!(SaveGroup::between(claim, saved, snapshot(&before)).is_none());
}

#[test]
fn a_restart_after_any_command_changes_nothing_and_deleting_frees_all() {
    let mut harness = Harness::default();
    let image = |ledger: &Ledger| {
        let groups =
            ledger.groups().map(|it| format!("{:?}", (it.id, &*it, it.snapshot(), Vec::from_iter(it.offsets()))));
        (Vec::from_iter(groups), ledger.group_bytes())
    };
    let restart = |harness: &mut Harness| {
        let before = image(&harness.ledger);
        harness.restart();
        assert_eq!(image(&harness.ledger), before);
    };
    let (kept, doomed) = (harness.create_topic("kept", 1), harness.create_topic("doomed", 1));
    let mut claim = claim(&mut harness, "g", A, None).unwrap();
    restart(&mut harness);
    for members in [&[("a", "1"), ("b", "1")][..], &[("b", "22")], &[]] {
        claim = save(&mut harness, &claim, members).unwrap();
        restart(&mut harness);
    }
    for (partition, note) in [(kept, "long note"), (kept, "note"), (doomed, "")] {
        commit(&mut harness, &claim, partition, note).unwrap();
        restart(&mut harness);
    }
    harness.run(DeleteTopic { id: doomed.topic }).unwrap();
    commit(&mut harness, &claim, doomed, "too late").unwrap();
    restart(&mut harness);
    assert!(harness.ledger.group("g").unwrap().offsets().map(|(partition, _)| partition).eq([kept]));

    assert_eq!(harness.run(DeleteGroup { claim: claim.clone(), with_offsets: false }), Err(Fenced));
    harness.run(DeleteGroup { claim, with_offsets: true }).unwrap();
    restart(&mut harness);
    assert_eq!((harness.ledger.groups().count(), harness.ledger.group_bytes()), (0, 0));
}

#[test]
fn expiry_spares_a_commit_that_overtook_it() {
    let mut harness = Harness::default();
    let partition = harness.create_topic("t", 1);
    let claim = claim(&mut harness, "g", A, None).unwrap();
    harness.now = Timestamp(5);
    commit(&mut harness, &claim, partition, "").unwrap();
    for (committed_by, left) in [(4, 1), (5, 0)] {
        let committed_by = Some(Timestamp(committed_by));
        harness.run(DeleteOffsets { claim: claim.clone(), partitions: vec![partition], committed_by }).unwrap();
        assert_eq!(harness.ledger.group("g").unwrap().offsets().count(), left);
    }
}

#[test]
fn a_full_ledger_refuses_new_groups_first_and_never_a_repeated_commit() {
    let mut harness = Harness::default();
    harness.ledger.header.parameters.max_group_bytes = 1000;
    let partition = harness.create_topic("t", 1);
    let live = claim(&mut harness, "g", A, None).unwrap();
    commit(&mut harness, &live, partition, &"x".repeat(400)).unwrap();
    assert_eq!(claim(&mut harness, "new", A, None).unwrap_err(), NoRoom);
    assert_eq!(commit(&mut harness, &live, partition, &"x".repeat(700)), Ok(()));
    assert_eq!(commit(&mut harness, &live, partition, &"x".repeat(800)), Err(NoRoom));
    harness.ledger.header.parameters.max_group_bytes = 0;
    assert_eq!(commit(&mut harness, &live, partition, &"y".repeat(700)), Ok(()));
}

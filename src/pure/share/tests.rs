use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use uuid::Uuid;

use super::AcknowledgeType::*;
use super::*;
use crate::pure::config::{Configs, GroupConfig};
use crate::pure::format::v2::shares::{RecordState, SharePartitionRow};
use crate::pure::group::testing::{ORDERS, orders, settings};
use crate::pure::group::{Catalog, Changes, GroupError, Snapshot};
use crate::pure::ids::{Incarnation, Offset, PartitionId, Timestamp};

const FIRST: PartitionId = PartitionId { topic: ORDERS, index: 0 };

fn rules() -> Rules {
    let configs = Configs::from([("errors.deadletterqueue.topic.name".into(), "dlq.orders".into())]);
    GroupConfig { group: &configs, settings: &settings() }.share_rules()
}

fn holder(member: &str) -> Arc<Holder> {
    Arc::new(Holder { member: member.into(), agent: Incarnation(Uuid::nil()), session: 1 })
}

/// A queue on one partition.
struct Bench {
    queue: Queue,
    rules: Rules,
    supply: Supply,
    now: Timestamp,
}

impl Bench {
    fn new(records: Offset) -> Bench {
        let mut queue = Queue::default();
        queue.set_start(FIRST, Some(0));
        Bench { queue, rules: rules(), supply: Supply { offsets: 0..records, sharers: 1 }, now: Timestamp(0) }
    }

    /// Each range as its start, its end and its deliveries.
    fn acquire(&mut self, member: &str, most: u64) -> Vec<(Offset, Offset, i16)> {
        let supply = |_| Some(self.supply.clone());
        let got = self.queue.acquire(&holder(member), &[FIRST], most, supply, self.now, &self.rules).partitions;
        got.into_iter()
            .flat_map(|(_, ranges)| ranges)
            .map(|it| (it.offsets.start, it.offsets.end, it.deliveries))
            .collect()
    }

    fn acknowledge(
        &mut self,
        member: &str,
        offsets: Range<Offset>,
        kind: AcknowledgeType,
    ) -> Result<(), AcknowledgeError> {
        self.queue.acknowledge(member, FIRST, &vec![(offsets, kind)], self.supply.offsets.start, self.now, &self.rules)
    }

    fn amend(&mut self, member: &str, amendment: Amendment) -> Option<Acquired> {
        self.queue.amend(&holder(member), FIRST, &amendment, &self.supply, self.now, &self.rules)
    }

    fn pass(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        let now = self.now;
        self.queue.abandon(|_, _, expires| expires <= now, &self.rules);
    }

    fn saved(&mut self) -> SharePartitionRow {
        self.queue.take_changes().remove(&FIRST).flatten().expect("a change to save")
    }
}

#[test]
fn a_lock_ends_unless_it_is_renewed_and_only_its_member_may_acknowledge() {
    let mut it = Bench::new(10);
    assert_eq!([it.acquire("a", 4), it.acquire("b", 4)], [[(0, 4, 1)], [(4, 8, 1)]]);
    assert_eq!(it.acknowledge("a", 3..5, Accept), Err(AcknowledgeError::NotHeld));
    assert_eq!(it.acknowledge("b", 7..9, Accept), Err(AcknowledgeError::NeverAcquired));
    it.pass(20);
    it.acknowledge("a", 2..4, Renew).unwrap();
    it.pass(20);
    assert_eq!(it.acknowledge("a", 0..2, Accept), Err(AcknowledgeError::NotHeld));
    assert_eq!(it.acquire("c", 99), [(0, 2, 2), (4, 8, 2), (8, 10, 1)]);
    it.acknowledge("a", 2..4, Accept).unwrap();
    it.rules.may_renew = false;
    assert_eq!(it.acknowledge("c", 0..2, Renew), Err(AcknowledgeError::RenewalDisabled));
    it.acknowledge("c", 0..2, Accept).unwrap();
    assert_eq!(it.saved(), SharePartitionRow { start: 4, runs: vec![(4, RecordState::Available { deliveries: 1 })] });
}

#[test]
fn a_slow_record_does_not_stop_its_partition_and_locks_are_shared_out() {
    let mut it = Bench::new(1_000_000);
    assert_eq!(it.acquire("slow", 1), [(0, 1, 1)]);
    for _ in 0..100 {
        let [(start, end, 1)] = it.acquire("fast", 5000)[..] else { panic!("the partition has stopped") };
        assert_eq!((end - start, it.acquire("late", 1).len()), (1999, 0));
        it.acknowledge("fast", start..end, Accept).unwrap();
    }
    assert_eq!(it.saved().runs.len(), 2);
    it.supply.sharers = 20;
    assert!(
        (0..20)
            .all(|member| matches!(it.acquire(&member.to_string(), 500)[..], [(start, end, 1)] if end - start >= 99))
    );
}

#[test]
fn members_that_fetch_alternately_starve_none_of_their_partitions() {
    let (mut it, all) = (Bench::new(1000), orders(&[0, 1, 2, 3]));
    all.iter().for_each(|id| it.queue.set_start(*id, Some(0)));
    let (partitions, mut served) = (Vec::from_iter(all.clone()), BTreeSet::new());
    for (member, own) in [("a", &partitions[..2]), ("b", &partitions[2..])].repeat(20) {
        let got = it.queue.acquire(&holder(member), own, 1, |_| Some(it.supply.clone()), it.now, &it.rules);
        served.insert(got.partitions[0].0);
    }
    assert_eq!(served, all);
}

#[test]
fn a_poison_record_goes_alone_even_if_its_member_fetches_ahead() {
    for (limit, poison) in [(2, 0), (3, 499), (5, 250), (10, 7)] {
        let mut it = Bench::new(1200);
        it.rules.delivery_limit = limit;
        while let held = [it.acquire("a", 500), it.acquire("a", 500)].concat()
            && !held.is_empty()
        {
            if held.iter().any(|(start, end, _)| (*start..*end).contains(&poison)) {
                it.pass(30);
            } else {
                held.into_iter().for_each(|(start, end, _)| it.acknowledge("a", start..end, Accept).unwrap());
            }
        }
        let letters = it.queue.dead_letters(99, |_| true);
        let expected = DeadLetters { offsets: poison..poison + 1, deliveries: limit, cause: Cause::DeliveryLimit };
        assert_eq!((&letters[..], it.queue.tally.accepted), (&[(FIRST, expected)][..], 1199));
        it.queue.archive(&letters);
        assert_eq!(it.saved(), SharePartitionRow { start: 1200, runs: vec![] });
    }
}

#[test]
fn the_next_owner_owes_the_dead_letters_of_all_partitions_and_each_gets_its_turn() {
    let rejected = RecordState::Archiving { deliveries: 1, cause: Cause::Rejected };
    let (row, all) = (SharePartitionRow { start: 0, runs: vec![(5, rejected)] }, orders(&[0, 1]));
    let mut it = Bench { queue: Queue::resume(all.iter().map(|id| (*id, &row))), ..Bench::new(5) };
    let mut first = BTreeSet::new();
    for _ in 0..20 {
        it.acquire("a", 1);
        first.extend(it.queue.dead_letters(5, |_| true).into_iter().map(|(id, _)| id));
    }
    assert_eq!((first, it.queue.is_in_use()), (all, true));
    assert!(it.queue.dead_letters(10, |_| false).is_empty(), "those of a deleted topic wait");
    it.queue.archive(&it.queue.dead_letters(10, |_| true));
    assert!(it.queue.dead_letters(10, |_| true).is_empty() && !it.queue.is_in_use());
}

#[test]
fn what_was_read_corrects_what_was_acquired() {
    const HOLE: Offset = 600_000_000_000_000;
    let mut it = Bench::new(HOLE + 30);
    let read = |granted: Vec<(Offset, Offset, i16)>, batches: &[(Range<Offset>, bool)]| {
        let granted = granted.into_iter().map(|(start, end, deliveries)| Acquired { offsets: start..end, deliveries });
        let mut delivery = Delivery::new(granted.collect());
        batches.iter().for_each(|(offsets, has_records)| delivery.see(offsets.clone(), *has_records));
        (delivery.records(), delivery.amendment(true).unwrap())
    };
    let (records, amendment) = read(it.acquire("a", 500), &[(0..3, true), (HOLE - 1..HOLE, false)]);
    assert_eq!((records, it.amend("a", amendment)), (3, None));
    it.acknowledge("a", 0..3, Accept).unwrap();
    assert_eq!(it.saved(), SharePartitionRow { start: HOLE, runs: vec![] });

    let (records, amendment) = read(it.acquire("a", 15), &[(HOLE..HOLE + 10, true)]);
    assert_eq!((records, it.amend("a", amendment)), (10, None));
    let (records, amendment) = read(it.acquire("b", 2), &[(HOLE + 10..HOLE + 20, true)]);
    assert_eq!(
        (records, it.amend("b", amendment)),
        (2, Some(Acquired { offsets: HOLE + 12..HOLE + 20, deliveries: 1 }))
    );
}

#[test]
fn records_that_retention_took_may_still_be_acknowledged() {
    let mut it = Bench::new(10);
    it.acquire("a", 6);
    it.supply.offsets.start = 4;
    it.acknowledge("a", 0..6, Release).unwrap();
    assert_eq!(it.acquire("b", 99), [(4, 6, 2), (6, 10, 1)]);
}

#[test]
fn malformed_acknowledgements_are_refused() {
    let parse = |batches: &[(Offset, Offset, &[i8])]| parse_acknowledgements(batches.iter().copied(), false).ok();
    let expected = vec![(0..2, Accept), (2..3, Gap), (5..9, Reject)];
    assert_eq!(parse(&[(0, 2, &[1, 1, 0]), (5, 8, &[3])]), Some(expected));
    assert_eq!(parse(&[(0, 2, &[1]), (2, 3, &[1])]), None);
    for batch in [
        (3, 2, &[1_i8][..]),
        (-1, 2, &[1]),
        (0, Offset::MAX, &[1]),
        (0, 2, &[1, 1]),
        (0, 0, &[]),
        (0, 0, &[4]),
        (0, 0, &[5]),
    ] {
        assert_eq!(parse(&[batch]), None, "{batch:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// The model has one state for each offset: who holds it, or `None` once it is finished.
    #[test]
    fn the_queue_agrees_with_a_model(steps in proptest::collection::vec((0..9_u8, 0..2_usize, 0..30_i64, 1..6_i64), 0..120)) {
        let (mut it, mut model) = (Bench::new(30), BTreeMap::<Offset, Option<&str>>::new());
        it.rules = Rules { max_locks: 12, delivery_limit: 100, dead_letters: None, ..it.rules };
        let mut saved = it.saved();
        for (step, member, start, len) in steps {
            let (member, offsets) = (["a", "b"][member], start..start + len);
            match step {
                0..3 => for offset in it.acquire(member, len as u64).into_iter().flat_map(|(start, end, _)| start..end) {
                    prop_assert_eq!(model.insert(offset, Some(member)), None);
                },
                3..8 => {
                    let kind = [Accept, Accept, Release, Reject, Renew][step as usize - 3];
                    let is_held = offsets.clone().all(|offset| model.get(&offset) == Some(&Some(member)));
                    prop_assert_eq!(it.acknowledge(member, offsets.clone(), kind).is_ok(), is_held);
                    for offset in offsets.filter(|_| is_held && kind != Renew) {
                        if kind == Release { model.remove(&offset) } else { model.insert(offset, None) };
                    }
                }
                _ => {
                    it.queue = Queue::resume([(FIRST, &saved)].into_iter());
                    model.retain(|_, holder| holder.is_none());
                }
            }
            saved = it.queue.take_changes().remove(&FIRST).flatten().unwrap_or(saved);
            let finished = saved.ranges().filter(|(_, state)| *state == RecordState::Finished).flat_map(|(offsets, _)| offsets);
            let expected = model.iter().filter(|(_, holder)| holder.is_none()).map(|(offset, _)| *offset);
            prop_assert!((0..saved.start).chain(finished).eq(expected));
            prop_assert!(model.values().flatten().count() <= 12);
        }
    }
}

/// A group that is resumed from its save before every request.
#[derive(Default)]
struct Members {
    saved: Snapshot,
    told: BTreeMap<String, (i32, BTreeSet<PartitionId>)>,
}

impl Members {
    fn beat(&mut self, partitions: i32, member: &str, epoch: Option<i32>) -> Result<(), GroupError> {
        let (rules, catalog) = (rules(), Catalog::new(1, [("orders".to_owned(), ORDERS, partitions)]));
        let turn = Turn { now: Timestamp(0), rules: &rules, catalog: &catalog };
        let mut group = ShareGroup::resume(turn, &self.saved, 0).unwrap();
        let epoch = epoch.or(self.told.get(member).map(|(epoch, _)| *epoch)).unwrap_or(0);
        let topics = (epoch == 0).then(|| ["orders".to_owned()].into());
        let reply =
            group.heartbeat(turn, ShareHeartbeat { member: member.into(), epoch, topics, ..Default::default() })?;
        let told = self.told.entry(member.into()).or_default();
        *told = (reply.epoch, reply.partitions.unwrap_or(told.1.clone()));
        self.told.retain(|_, (epoch, _)| *epoch > 0);
        if let Some(Changes::Only { head, members }) = group.take_changes() {
            self.saved.head = head;
            for (id, member) in members {
                match member {
                    Some(member) => self.saved.members.insert(id, member),
                    None => self.saved.members.remove(&id),
                };
            }
        }
        Ok(())
    }

    /// How many members each partition has once all have sent heartbeats, and how many partitions each member has.
    fn settle(&mut self, partitions: i32) -> [Vec<usize>; 2] {
        for member in Vec::from_iter(self.told.keys().cloned()).iter().cycle().take(2 * self.told.len()) {
            self.beat(partitions, member, None).unwrap();
        }
        let sharers = |index| self.told.values().filter(|(_, own)| own.is_superset(&orders(&[index]))).count();
        let mut counts: [Vec<usize>; 2] =
            [(0..partitions).map(sharers).collect(), self.told.values().map(|(_, own)| own.len()).collect()];
        counts.iter_mut().for_each(|counts| counts.sort_unstable());
        counts
    }
}

#[test]
fn partitions_are_spread_evenly_and_shared_only_if_they_are_too_few() {
    let mut group = Members::default();
    ["a", "b"].iter().for_each(|member| group.beat(3, member, None).unwrap());
    assert_eq!(group.settle(3), [vec![1, 1, 1], vec![1, 2]]);
    ["c", "d", "e"].iter().for_each(|member| group.beat(3, member, None).unwrap());
    assert_eq!(group.settle(3), [vec![1, 2, 2], vec![1; 5]]);
    assert_eq!(group.settle(11), [vec![1; 11], vec![2, 2, 2, 2, 3]]);

    let before = group.told.clone();
    group.beat(11, "a", Some(ShareHeartbeat::LEAVE)).unwrap();
    assert_eq!(group.settle(11), [vec![1; 11], vec![2, 3, 3, 3]]);
    assert!(group.told.iter().all(|(member, (_, own))| own.is_superset(&before[member].1)));
}

#[test]
fn the_next_owner_knows_before_any_heartbeat_how_many_share_a_partition() {
    let mut members = Members::default();
    ["a", "b", "c"].iter().for_each(|member| members.beat(1, member, None).unwrap());
    let turn = Turn { now: Timestamp(0), rules: &rules(), catalog: &Catalog::default() };
    assert_eq!(ShareGroup::resume(turn, &members.saved, 0).unwrap().sharers(FIRST), 3);
}

#[test]
fn a_member_may_miss_one_reply_and_no_more() {
    let mut group = Members::default();
    group.beat(2, "a", None).unwrap();
    let first = group.told["a"].0;
    group.beat(2, "b", None).unwrap();
    group.beat(2, "a", None).unwrap();
    group.told.get_mut("a").unwrap().1.clear();
    group.beat(2, "a", Some(first)).unwrap();
    assert_eq!(group.told["a"].1.len(), 1);
    group.settle(3);
    group.settle(4);
    assert_eq!(group.beat(4, "a", Some(first)), Err(GroupError::FencedEpoch));
    assert_eq!(group.beat(4, "nobody", Some(first)), Err(GroupError::UnknownMember));
}

#[test]
fn a_group_is_bounded_and_drops_silent_members() {
    let (rules, catalog) = (rules(), Catalog::default());
    let turn = Turn { now: Timestamp(0), rules: &rules, catalog: &catalog };
    let mut group = ShareGroup::resume(turn, &Snapshot::default(), 0).unwrap();
    let mut join =
        |member: usize| group.heartbeat(turn, ShareHeartbeat { member: member.to_string(), ..Default::default() });
    assert!((0..200).all(|member| join(member).is_ok()));
    assert_eq!(join(200).err(), Some(GroupError::Full));
    group.expire(Timestamp(44_999));
    assert_eq!(group.describe().members.len(), 200);
    group.expire(Timestamp(45_000));
    assert!(group.is_empty());
}

//! The calls that reach a share group's owner, and what its members and records make of any series of them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use super::{Target, assert_round_trip, concatenate, sequence};
use crate::pure::config::{Configs, GroupConfig};
use crate::pure::format;
use crate::pure::group::testing::{ORDERS, orders, settings};
use crate::pure::group::{Catalog, Changes, Snapshot};
use crate::pure::ids::{Incarnation, Offset, PartitionId, Timestamp};
use crate::pure::ledger::SharePartitionRow;
use crate::pure::share::*;

pub const SHARES: Target = Target { name: "shares", run, examples };

/// A call, behind a byte that says how many seconds pass before it, and whether the group changes hands.
type Timed = (u8, ShareCall);

/// What every partition holds.
const SUPPLY: Supply = Supply { offsets: 0..10_000, sharers: 2 };

#[derive(Default)]
struct Owner {
    group: ShareGroup,
    queue: Queue,
    saved_group: Snapshot,
    saved_rows: BTreeMap<PartitionId, SharePartitionRow>,
    accepted: BTreeMap<PartitionId, Vec<Range<Offset>>>,
}

fn run(input: &[u8]) -> bool {
    drop(format::decode::<ShareResponse>(input).inspect(assert_round_trip));
    let configs = Configs::from([("errors.deadletterqueue.topic.name".into(), "letters".into())]);
    let rules = GroupConfig { group: &configs, settings: &settings() }.share_rules();
    let catalog = Catalog::new(1, [("orders".to_owned(), ORDERS, 2)]);
    let (mut owner, mut turn) = (Owner::default(), Turn { now: Timestamp(0), rules: &rules, catalog: &catalog });
    owner.take_over(turn);
    let calls = sequence::<Timed>(input);
    for (choices, call) in &calls {
        assert_round_trip(call);
        turn.now = turn.now + Duration::from_secs((choices >> 1).into());
        if choices & 1 == 1 {
            let before = format::encode(&owner.group.describe());
            owner.take_over(turn);
            assert_eq!(format::encode(&owner.group.describe()), before, "the last save lacks a change");
        }
        owner.group.expire(turn.now);
        owner.queue.abandon(|_, _, expires| expires <= turn.now, &rules);
        owner.serve(turn, call.clone());
        owner.save();
    }
    !calls.is_empty()
}

impl Owner {
    fn serve(&mut self, turn: Turn<'_>, call: ShareCall) {
        let Turn { now, rules, .. } = turn;
        match call {
            ShareCall::Heartbeat(beat) if beat.validate().is_ok() => _ = self.group.heartbeat(turn, beat),
            ShareCall::Acquire(Acquire { holder, partitions, max_records, .. }) => {
                let (holder, supply) = (Arc::new(holder), |_| Some(SUPPLY));
                let got = self.queue.acquire(&holder, &partitions, max_records.into(), supply, now, rules);
                for (id, ranges) in got.partitions {
                    ranges.iter().for_each(|acquired| self.check_delivery(id, acquired));
                }
            }
            ShareCall::Amend { holder, amendments } => {
                let holder = Arc::new(holder);
                for (id, amendment) in amendments {
                    self.queue.amend(&holder, id, &amendment, &SUPPLY, now, rules);
                }
            }
            ShareCall::Acknowledge { member, partitions } => {
                partitions.into_iter().for_each(|(id, sent)| self.acknowledge(turn, &member, id, &sent));
            }
            ShareCall::Release { holder, .. } => self.queue.abandon(|_, other, _| *other == holder, rules),
            ShareCall::SetOffsets { offsets, .. } => {
                for (id, start) in offsets {
                    self.queue.set_start(id, start);
                    self.accepted.remove(&id);
                }
            }
            _ => {
                let letters = self.queue.dead_letters(10, |_| true);
                self.queue.archive(&letters);
            }
        }
    }

    /// The acknowledgements are first put into the form that a client sends, so that its parser sees them too.
    fn acknowledge(&mut self, turn: Turn<'_>, member: &str, id: PartitionId, sent: &Acknowledgements) {
        let codes = Vec::from_iter(sent.iter().map(|(_, kind)| [*kind as i8]));
        let batches = sent.iter().zip(&codes).map(|((it, _), code)| (it.start, it.end.wrapping_sub(1), &code[..]));
        let Ok(parsed) = parse_acknowledgements(batches, true) else { return };
        assert_eq!(&parsed, sent);
        if self.queue.acknowledge(member, id, &parsed, SUPPLY.offsets.start, turn.now, turn.rules).is_ok() {
            let accepted = parsed.into_iter().filter(|(_, kind)| *kind == AcknowledgeType::Accept);
            self.accepted.entry(id).or_default().extend(accepted.map(|(offsets, _)| offsets));
        }
    }

    fn check_delivery(&self, id: PartitionId, Acquired { offsets, .. }: &Acquired) {
        assert!(SUPPLY.offsets.start <= offsets.start && offsets.end <= SUPPLY.offsets.end, "{offsets:?}");
        let mut accepted = self.accepted.get(&id).into_iter().flatten();
        assert!(accepted.all(|it| it.end <= offsets.start || offsets.end <= it.start), "{offsets:?} come again");
    }

    fn save(&mut self) {
        if let Some(Changes::Only { head, members }) = self.group.take_changes() {
            self.saved_group.head = head;
            apply(&mut self.saved_group.members, members);
        }
        apply(&mut self.saved_rows, self.queue.take_changes());
    }

    fn take_over(&mut self, turn: Turn<'_>) {
        self.group = ShareGroup::resume(turn, &self.saved_group, 0).unwrap();
        self.queue = Queue::resume(self.saved_rows.iter().map(|(id, row)| (*id, row)));
    }
}

fn apply<K: Ord, V>(saved: &mut BTreeMap<K, V>, changes: BTreeMap<K, Option<V>>) {
    for (key, value) in changes {
        match value {
            Some(value) => saved.insert(key, value),
            None => saved.remove(&key),
        };
    }
}

fn examples() -> Vec<Vec<u8>> {
    use AcknowledgeType::{Accept, Reject, Release, Renew};
    let (partitions, first) = (Vec::from_iter(orders(&[0])), PartitionId { topic: ORDERS, index: 0 });
    let holder = |member: &str| Holder { member: member.into(), agent: Incarnation(Uuid::nil()), session: 1 };
    let beat = |member: &str, epoch| {
        let topics = Some(["orders".to_owned()].into());
        ShareCall::Heartbeat(ShareHeartbeat { member: member.into(), epoch, topics, ..ShareHeartbeat::default() })
    };
    let acquire = |member: &str| {
        let (holder, partitions) = (holder(member), partitions.clone());
        ShareCall::Acquire(Acquire { holder, partitions, max_records: 10, wait: Duration::ZERO })
    };
    let amendment = Amendment { unsent: vec![17..18, 19..20], gaps: vec![10..11, 12..13], rest: Some(20..22) };
    let verdicts = vec![(0..2, Release), (2..5, Accept), (5..6, Reject), (6..10, Renew)];
    let calls = [
        beat("a", ShareHeartbeat::JOIN),
        beat("b", ShareHeartbeat::JOIN),
        ShareCall::SetOffsets { offsets: [(first, Some(0))].into(), may_create: true },
        acquire("a"),
        acquire("b"),
        ShareCall::Amend { holder: holder("b"), amendments: vec![(first, amendment)] },
        ShareCall::Acknowledge { member: "a".into(), partitions: vec![(first, verdicts)] },
        ShareCall::Release { holder: holder("b"), partitions: None },
        beat("b", ShareHeartbeat::LEAVE),
        ShareCall::Expire,
        acquire("a"),
    ];
    // The group stays with one owner, or changes hands before one of the last calls.
    let example = |handover: usize| {
        concatenate(calls.iter().enumerate().map(|(place, call)| (2 + u8::from(place == handover), call)))
    };
    [usize::MAX, 7, 10].map(example).into()
}

//! The calls that agents forward to each other, and what a group makes of any series of them.

use std::collections::BTreeSet;
use std::time::Duration;

use uuid::Uuid;

use super::call::{GroupCall, GroupResponse, Served};
use crate::pure::format;
use crate::pure::group::testing::{ORDERS, assignment, caller, hello, identity, join, owning, settings};
use crate::pure::group::{Catalog, Committer, Group, Request, Step, Sync, Ticket, answer_idle_heartbeat};
use crate::pure::ids::Timestamp;
use crate::testing::fuzz::{Target, assert_round_trip, concatenate, sequence};

pub const CALLS: Target = Target { name: "calls", run, examples };

/// A call, behind a byte that says how many seconds pass before it, and whether the group changes hands.
type Turn = (u8, GroupCall);

fn run(input: &[u8]) -> bool {
    drop(format::decode::<Served>(input).inspect(assert_round_trip));
    let (settings, catalog) = (settings(), Catalog::new(1, [("orders".to_owned(), ORDERS, 4)]));
    let (mut group, mut now, mut waiting) = (Group::default(), Timestamp(0), BTreeSet::new());
    let turns = sequence::<Turn>(input);
    for (number, (choices, call)) in (0..).zip(&turns) {
        assert_round_trip(call);
        now = now + Duration::from_secs((choices >> 1).into());
        let mut step = Step::new(now, &settings, &catalog);
        if choices & 1 == 1 {
            group = Group::resume(&mut step, &group.snapshot()).unwrap();
        }
        group.expire(&mut step);
        match call {
            GroupCall::Member(request) if request.validate(&settings).is_ok() => {
                let saved = group.snapshot();
                answer_idle_heartbeat(&saved.head, |id| saved.members.get(id), request, &settings);
                waiting.insert(Ticket(number));
                group.handle(&mut step, Ticket(number), request.clone(), Uuid::from_u128(number.into()));
            }
            GroupCall::Commit { committer, .. } => _ = group.check_commit(&mut step, committer, call.partitions()),
            GroupCall::Stage { caller, .. } => _ = group.check_transactional_commit(caller, call.partitions()),
            GroupCall::CheckFetch(caller) => _ = group.check_fetch(caller),
            GroupCall::Describe => assert_round_trip(&GroupResponse::Description(group.describe())),
            _ => _ = group.topics_in_use(&catalog),
        }
        for (ticket, answer) in step.replies {
            assert!(waiting.remove(&ticket), "{ticket:?} was answered twice");
            assert_round_trip(&answer);
        }
    }
    !turns.is_empty()
}

fn examples() -> Vec<Vec<u8>> {
    let first = format!("-{}", Uuid::nil());
    let assignments = vec![(first.clone(), assignment(&[0, 1, 2, 3]))];
    let committer = Committer { caller: caller(&first, 1), knows_epochs: true };
    let classic = vec![
        GroupCall::Member(Request::Join(join("", &[]))),
        GroupCall::Member(Request::Sync(Sync {
            caller: caller(&first, 1),
            protocol_type: None,
            protocol: None,
            assignments,
        })),
        GroupCall::Member(Request::Heartbeat(caller(&first, 1))),
        GroupCall::Commit { committer, offsets: [].into(), retention: None, may_rewind: false },
        GroupCall::Member(Request::Join(join("", &[1]))),
        GroupCall::Describe,
    ];
    let beats = [hello("a"), hello("b"), owning("a", 2, &[0, 1]), owning("b", 3, &[]), owning("a", -1, &[])];
    let modern = Vec::from_iter(beats.map(|beat| GroupCall::Member(Request::ConsumerHeartbeat(beat))));
    let leave = GroupCall::Member(Request::Leave(vec![identity("b", None), identity("", Some("instance"))]));
    let mixed = [classic.clone(), modern.clone(), vec![leave, GroupCall::Expire]].concat();
    [classic, modern, mixed].into_iter().map(|calls| concatenate(calls.into_iter().map(|call| (2_u8, call)))).collect()
}

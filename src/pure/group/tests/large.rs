//! The work of a large KIP-848 group is counted, not timed.

use super::*;
use crate::pure::limits::{GROUP_PATTERNS, SMALL_GROUP_MEMBERS};

#[test]
fn thousands_of_members_settle_with_few_assignments_and_small_saves() {
    const MEMBERS: usize = 4000;
    let mut owner = Owner::new();
    owner.checks_saves = false;
    owner.set_topics(&[("orders", MEMBERS as i32)]);
    let mut members: Vec<(Epoch, Vec<i32>)> = vec![Default::default(); MEMBERS];
    let mut targets = BTreeSet::new();
    let mut rounds = 0;
    while rounds == 0 || owner.state() != State::Stable {
        rounds += 1;
        assert!(rounds <= 5, "it does not settle");
        for (number, (epoch, owned)) in members.iter_mut().enumerate() {
            let id = number.to_string();
            let (new_epoch, told) =
                owner.beat(if *epoch == 0 { hello(&id) } else { owning(&id, *epoch, owned) }).unwrap();
            *epoch = new_epoch;
            *owned = told.unwrap_or(owned.clone());
            targets.insert(owner.target_epoch());
            owner.pass(Duration::from_millis(1));
        }
    }
    assert!(members.iter().all(|(_, owned)| owned.len() == 1));
    assert_eq!(owner.saved, owner.group.snapshot());
    // The joins take four seconds.
    assert!(targets.len() <= SMALL_GROUP_MEMBERS + 5, "{} targets were computed", targets.len());
    assert!(owner.members_encoded <= 8 * MEMBERS, "{} members were encoded", owner.members_encoded);
}

#[test]
fn a_pattern_counts_towards_the_limit_while_any_member_has_it() {
    let by = |member: &str, pattern: usize| ConsumerHeartbeat { pattern: Some(format!("t{pattern}")), ..hello(member) };
    let mut owner = Owner::new();
    for number in 0..GROUP_PATTERNS {
        owner.beat(by(&number.to_string(), number)).unwrap();
    }
    assert_eq!(owner.beat(by("new", 100)), Err(GroupError::Full));
    owner.beat(by("0", 100)).unwrap();
    owner.beat(by("twin", 1)).unwrap();
    assert_eq!(owner.beat(by("1", 101)), Err(GroupError::Full));
    owner.beat(idle("twin", ConsumerHeartbeat::LEAVE)).unwrap();
    owner.beat(by("1", 101)).unwrap();
}

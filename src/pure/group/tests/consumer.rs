use super::GroupError::*;
use super::*;

fn told(epoch: Epoch, partitions: &[i32]) -> Result<(Epoch, Option<Vec<i32>>), GroupError> {
    Ok((epoch, Some(partitions.to_vec())))
}

fn as_static(beat: ConsumerHeartbeat) -> ConsumerHeartbeat {
    ConsumerHeartbeat { identity: identity(&beat.identity.member, Some("one")), ..beat }
}

/// `a` has been told to give partitions 2 and 3 up to `b`.
fn revoking() -> Owner {
    let mut owner = Owner::new();
    assert_eq!(owner.beat(hello("a")), told(2, &[0, 1, 2, 3]));
    assert_eq!(owner.beat(hello("b")), told(3, &[]));
    assert_eq!(owner.beat(idle("a", 2)), told(2, &[0, 1]));
    owner
}

#[test]
fn a_partition_moves_only_after_it_was_given_up() {
    let mut owner = revoking();
    assert_eq!(owner.beat(owning("a", 2, &[0, 1, 2])), Ok((2, None)));
    assert_eq!(owner.beat(idle("b", 3)), Ok((3, None)));
    assert_eq!(owner.beat(owning("a", 2, &[0, 1])), Ok((3, None)));
    assert_eq!(owner.state(), State::Reconciling);
    assert_eq!(owner.beat(idle("b", 3)), told(3, &[2, 3]));
    assert_eq!(owner.state(), State::Stable);

    let saves = owner.saves;
    owner.set_topics(&[("orders", 4), ("unrelated", 1)]);
    assert_eq!(owner.beat(idle("a", 3)), Ok((3, None)));
    assert_eq!(owner.beat(ConsumerHeartbeat { epoch: 3, ..hello("b") }), told(3, &[2, 3]));
    assert_eq!(owner.saves, saves);
    assert!(!owner.step(|group, step| group.may_assign(step, &Request::ConsumerHeartbeat(idle("a", 3)))));
}

#[test]
fn a_member_whose_news_went_to_an_abandoned_request_hears_it_within_a_session() {
    let mut owner = Owner::new();
    assert_eq!(owner.beat(hello("a")), told(2, &[0, 1, 2, 3]));
    for expected in [Ok((2, None)), told(2, &[0, 1, 2, 3]), Ok((2, None))] {
        owner.pass(SESSION / 2);
        assert_eq!(owner.beat(idle("a", 2)), expected);
    }
}

#[test]
fn a_member_that_does_not_give_up_is_fenced_even_after_a_handover() {
    let mut owner = revoking();
    owner.hand_over();
    for _ in 0..REBALANCE.as_secs() {
        assert_eq!(owner.beat(idle("a", 2)).unwrap().0, 2);
        assert!(owner.beat(idle("b", 3)).unwrap().1.unwrap_or_default().is_empty());
        owner.pass(Duration::from_secs(1));
    }
    assert_eq!(owner.beat(idle("a", 2)), Err(UnknownMember));
    assert_eq!(owner.state(), State::Assigning);
    assert_eq!(owner.beat(idle("b", 3)), told(4, &[0, 1, 2, 3]));
}

#[test]
fn the_previous_epoch_is_accepted_only_from_a_member_that_missed_a_reply() {
    let mut owner = revoking();
    assert_eq!(owner.beat(owning("a", 2, &[0, 1])), Ok((3, None)));
    assert_eq!(owner.beat(owning("a", 2, &[0, 1])), told(3, &[0, 1]));
    for stale in [owning("a", 2, &[0, 2]), idle("a", 2), owning("a", 1, &[0]), owning("a", 4, &[0])] {
        assert_eq!(owner.beat(stale), Err(FencedEpoch));
    }
}

#[test]
fn a_commit_is_checked_against_the_epoch_in_which_the_partition_came() {
    let mut owner = revoking();
    assert_eq!(owner.commit("a", 2, &[3]), Ok(()));
    owner.set_topics(&[("orders", 6)]);
    assert_eq!(owner.beat(owning("a", 2, &[0, 1])), told(4, &[0, 1, 4]));
    let cases = [
        (4, 4, Ok(())),
        (2, 0, Ok(())),
        (2, 4, Err(StaleEpoch)),
        (2, 3, Err(StaleEpoch)),
        (1, 0, Err(StaleEpoch)),
        (5, 0, Err(StaleEpoch)),
    ];
    for (epoch, partition, expected) in cases {
        assert_eq!(owner.commit("a", epoch, &[partition]), expected, "partition {partition} in epoch {epoch}");
    }
    assert_eq!(owner.commit("", -1, &[0]), Err(UnknownMember));
    assert_eq!(owner.group.check_fetch(&caller("a", 4)), Ok(()));
    assert_eq!(owner.group.check_fetch(&caller("a", 2)), Err(StaleEpoch));
}

#[test]
fn a_static_member_keeps_its_partitions_while_it_is_away() {
    let mut owner = Owner::new();
    assert_eq!(owner.beat(as_static(hello("a"))), told(2, &[0, 1, 2, 3]));
    assert_eq!(owner.beat(as_static(hello("b"))), Err(UnreleasedInstance));
    assert_eq!(owner.beat(as_static(idle("a", -2))), Ok((-2, None)));
    owner.hand_over();
    assert_eq!(owner.beat(as_static(hello("b"))), told(2, &[0, 1, 2, 3]));
    assert_eq!(owner.beat(as_static(idle("a", 2))), Err(FencedInstance));
    assert_eq!(owner.beat(as_static(idle("b", -2))), Ok((-2, None)));
    owner.pass(SESSION);
    assert_eq!(owner.state(), State::Empty);
}

#[test]
fn a_pattern_follows_topics_as_they_come_and_go() {
    let mut owner = Owner::new();
    let by_pattern = ConsumerHeartbeat { topics: None, pattern: Some("log-.*".to_owned()), ..hello("a") };
    assert_eq!(owner.beat(by_pattern), told(2, &[]));
    owner.set_topics(&[("orders", 4), ("log-a", 2), ("catalog-a", 1)]);
    assert_eq!(owner.beat(idle("a", 2)), told(3, &[0, 1]));
    owner.set_topics(&[("orders", 4)]);
    assert_eq!(owner.beat(idle("a", 3)), told(3, &[]));
}

#[test]
fn malformed_heartbeats_are_refused_and_change_nothing() {
    let text = |text: &str| Some(text.to_owned());
    let mut owner = revoking();
    let saves = owner.saves;
    let invalid = [
        idle("", 3),
        idle("a", -3),
        idle("a", -2),
        ConsumerHeartbeat { rack: text(" "), ..hello("c") },
        ConsumerHeartbeat { rebalance_timeout: None, ..hello("c") },
        ConsumerHeartbeat { topics: None, ..hello("c") },
        ConsumerHeartbeat { owned: Some(orders(&[0])), ..hello("c") },
        hello(&"c".repeat(10_000)),
    ];
    for beat in invalid {
        assert!(matches!(owner.beat(beat.clone()), Err(Invalid(_))), "{beat:?}");
    }
    let unknown_assignor = ConsumerHeartbeat { assignor: text("sticky"), ..hello("c") };
    assert_eq!(owner.beat(unknown_assignor), Err(UnsupportedAssignor("sticky".to_owned())));
    assert!(matches!(owner.beat(ConsumerHeartbeat { pattern: text("("), ..idle("b", 3) }), Err(InvalidPattern(_))));
    assert_eq!(owner.beat(idle("c", 3)), Err(UnknownMember));
    assert_eq!(owner.saves, saves);
}

#[test]
fn a_snapshot_answers_only_idle_heartbeats() {
    let owner = revoking();
    let resubscribing = ConsumerHeartbeat { topics: Some(BTreeSet::new()), ..idle("b", 3) };
    let cases = [
        (idle("b", 3), true),
        (ConsumerHeartbeat { epoch: 3, ..hello("b") }, true),
        (idle("b", 2), false),
        (idle("b", -1), false),
        (resubscribing, false),
        (owning("a", 2, &[0, 1]), false),
        (idle("c", 3), false),
    ];
    for (beat, expected) in cases {
        let reply = answer_idle_heartbeat(
            &owner.saved.head,
            |id| owner.saved.members.get(id),
            &Request::ConsumerHeartbeat(beat.clone()),
            &owner.settings,
        );
        assert_eq!(reply.is_some(), expected, "{beat:?}");
    }
}

use super::GroupError::*;
use super::*;

const SECOND: Duration = Duration::from_secs(1);

fn offering(names: &[&str]) -> Join {
    let protocols = names.iter().map(|&name| Protocol { name: name.to_owned(), metadata: Bytes::from_static(b"\xff") });
    Join { protocol_type: "connect".to_owned(), protocols: Protocols(protocols.collect()), ..join("", &[]) }
}

#[test]
fn the_protocol_is_chosen_by_vote_among_those_that_all_offer() {
    let cases: [(&[&[&str]], &str); 3] = [
        (&[&["a", "b"], &["b", "a"], &["b", "a"]], "b"),
        (&[&["a", "b"], &["a", "b"], &["b"]], "b"),
        (&[&["a", "b"], &["b", "a"]], "a"),
    ];
    for (offers, winner) in cases {
        let mut owner = Owner::new();
        owner.settings.initial_rebalance_delay = SECOND;
        let tickets: Vec<_> = offers.iter().map(|names| owner.send(Request::Join(offering(names)))).collect();
        owner.pass(2 * SECOND);
        let leader = owner.joined(tickets[0]);
        assert_eq!((leader.protocol.as_str(), leader.members.len()), (winner, offers.len()));
        assert_eq!(leader.members[0].1, b"\xff"[..], "metadata is opaque");
        assert!(owner.joined(tickets[1]).members.is_empty());
    }
}

#[test]
fn bad_requests_are_refused_and_change_nothing() {
    let (mut owner, leader, _) = classic_pair([Some("one"), None]);
    let as_one = |member| Caller { identity: identity(member, Some("one")), epoch: 1 };
    let sync_as = |protocol: &str| Sync {
        caller: caller(&leader.member, 1),
        protocol_type: None,
        protocol: Some(protocol.to_owned()),
        assignments: Vec::new(),
    };
    let huge =
        Protocol { name: "range".to_owned(), metadata: vec![0; crate::pure::limits::GROUP_METADATA_BYTES].into() };
    let cases = [
        (Request::Join(join("stranger", &[])), UnknownMember),
        (Request::Join(offering(&["range"])), InconsistentProtocol),
        (Request::Join(Join { protocols: Protocols::default(), ..join("", &[]) }), InconsistentProtocol),
        (Request::Join(Join { session_timeout: SECOND, ..join("", &[]) }), InvalidSessionTimeout),
        (Request::Join(Join { protocols: Protocols(vec![huge]), ..join("", &[]) }), Full),
        (Request::Heartbeat(caller("stranger", 1)), UnknownMember),
        (Request::Heartbeat(caller(&leader.member, 2)), IllegalGeneration),
        (Request::Heartbeat(as_one("impostor")), FencedInstance),
        (Request::Sync(sync_as("sticky")), InconsistentProtocol),
        (Request::ConsumerHeartbeat(idle("stranger", 1)), NotAConsumerGroup),
    ];
    let saves = owner.saves;
    for (number, (request, error)) in cases.into_iter().enumerate() {
        assert_eq!(owner.ask(request).unwrap_err(), error, "case {number}");
    }
    assert_eq!((owner.saves, owner.state()), (saves, State::Stable));
}

#[test]
fn the_first_rebalance_waits_while_members_keep_coming() {
    let mut owner = Owner::new();
    owner.settings.initial_rebalance_delay = 3 * SECOND;
    let first = owner.send(Request::Join(join("", &[])));
    owner.pass(2 * SECOND);
    owner.send(Request::Join(join("", &[])));
    owner.pass(3 * SECOND);
    assert_eq!(owner.state(), State::PreparingRebalance);
    owner.pass(SECOND);
    assert_eq!(owner.joined(first).members.len(), 2);
}

#[test]
fn an_id_that_was_handed_out_holds_up_a_rebalance_until_it_expires() {
    let (mut owner, leader, follower) = classic_pair([None, None]);
    let asking = Join { learns_id_first: true, ..join("", &[]) };
    let Err(MemberIdRequired(id)) = owner.ask(Request::Join(asking)) else { panic!("no id was handed out") };
    assert_eq!(owner.state(), State::Stable);
    let ticket = owner.send(Request::Join(join(&leader.member, &[])));
    owner.send(Request::Join(join(&follower.member, &[])));
    assert_eq!(owner.state(), State::PreparingRebalance);
    owner.pass(SESSION);
    assert_eq!(owner.joined(ticket).generation, 2);
    assert_eq!(owner.ask(Request::Join(join(&id, &[]))).unwrap_err(), UnknownMember);
}

#[test]
fn ids_that_were_handed_out_count_towards_the_limit() {
    let mut owner = Owner::new();
    let asking = || Request::Join(Join { learns_id_first: true, ..join("", &[]) });
    for _ in 0..crate::pure::limits::GROUP_MEMBERS {
        assert!(matches!(owner.ask(asking()), Err(MemberIdRequired(_))));
    }
    assert_eq!(owner.ask(asking()).unwrap_err(), Full);
}

#[test]
fn heartbeats_and_repeated_joins_save_nothing() {
    let (mut owner, leader, follower) = classic_pair([None, None]);
    let saves = owner.saves;
    for _ in 0..100 {
        owner.pass(3 * SECOND);
        assert_eq!((owner.heartbeat(&leader), owner.heartbeat(&follower)), (Ok(()), Ok(())));
    }
    assert_eq!(owner.join_now(join(&follower.member, &[])).generation, 1);
    assert_eq!(owner.saves, saves);
}

#[test]
fn a_silent_member_is_dropped_after_its_session() {
    let (mut owner, leader, follower) = classic_pair([None, None]);
    owner.pass(SESSION - SECOND);
    assert_eq!(owner.heartbeat(&follower), Ok(()));
    owner.pass(SECOND);
    assert_eq!((owner.heartbeat(&leader), owner.heartbeat(&follower)), (Err(UnknownMember), Err(RebalanceInProgress)));
    assert_eq!(owner.join_now(join(&follower.member, &[])).leader, follower.member);
}

#[test]
fn a_member_that_heartbeats_but_does_not_join_or_sync_is_dropped() {
    for joins in [false, true] {
        let (mut owner, leader, follower) = classic_pair([None, None]);
        owner.send(Request::Join(join(&follower.member, &[2])));
        let leader = if joins { owner.join_now(join(&leader.member, &[])) } else { leader };
        owner.send(sync(&Joined { generation: 2, ..follower }, &[]));
        for _ in 0..REBALANCE.as_secs() {
            assert_ne!(owner.heartbeat(&leader), Err(UnknownMember));
            owner.pass(SECOND);
        }
        assert_eq!(owner.heartbeat(&leader), Err(UnknownMember));
    }
}

#[test]
fn a_follower_cannot_wait_with_large_assignments() {
    let (mut owner, leader, follower) = classic_pair([None, None]);
    let ticket = owner.send(Request::Join(join(&follower.member, &[2])));
    let leader = owner.join_now(join(&leader.member, &[]));
    let follower = owner.joined(ticket);
    assert!(matches!(owner.ask(sync(&follower, &[("", vec![0; 100_000].into())])), Err(Invalid(_))));
    let ticket = owner.send(sync(&follower, &[(&follower.member, assignment(&[0]))]));
    owner.sync_now(&leader, &[(&follower.member, assignment(&[3]))]);
    assert!(matches!(owner.answer(ticket), Ok(Reply::Synced(synced)) if synced.assignment == assignment(&[3])));
}

#[test]
fn a_restarted_static_leader_takes_its_place_with_no_rebalance() {
    for can_skip_assignment in [true, false] {
        let (mut owner, old, follower) = classic_pair([Some("one"), Some("two")]);
        let new = owner.join_now(Join { identity: identity("", Some("one")), can_skip_assignment, ..join("", &[]) });
        let leader = if can_skip_assignment { &new.member } else { &old.member };
        assert_eq!((new.generation, &new.leader, new.skip_assignment), (1, leader, can_skip_assignment));
        owner.hand_over();
        assert_eq!(read_assignment(&owner.sync_now(&new, &[])), [0, 1]);
        assert_eq!(owner.heartbeat(&follower), Ok(()));
        let zombie = Caller { identity: identity(&old.member, Some("one")), epoch: 1 };
        assert_eq!(owner.ask(Request::Heartbeat(zombie)).unwrap_err(), FencedInstance);
    }
}

#[test]
fn several_members_leave_in_one_request() {
    let (mut owner, _, follower) = classic_pair([Some("one"), None]);
    let leavers = [("", Some("one")), ("", Some("nobody")), (&follower.member, None), (&follower.member, None)];
    let leavers = leavers.map(|(member, instance)| identity(member, instance)).to_vec();
    let Ok(Reply::Left(results)) = owner.ask(Request::Leave(leavers)) else { panic!("wrong reply") };
    assert_eq!(results, [Ok(()), Err(UnknownMember), Ok(()), Err(UnknownMember)]);
    assert_eq!(owner.state(), State::Empty);
    assert_eq!(owner.commit("", -1, &[0]), Ok(()));
}

#[test]
fn commits_need_the_current_generation_and_an_assignment() {
    let (mut owner, leader, follower) = classic_pair([None, None]);
    assert_eq!(owner.commit("", -1, &[0]), Err(UnknownMember));
    assert_eq!(owner.commit(&leader.member, 0, &[0]), Err(IllegalGeneration));
    owner.send(Request::Join(join(&leader.member, &[])));
    assert_eq!(owner.commit(&follower.member, 1, &[2]), Ok(()));
    owner.join_now(join(&follower.member, &[]));
    assert_eq!(owner.commit(&follower.member, 2, &[2]), Err(RebalanceInProgress));
}

#[test]
fn offsets_are_in_use_if_subscribed_to_or_if_nobody_can_tell() {
    let (mut owner, ..) = classic_pair([None, None]);
    owner.set_topics(&[("orders", 4), ("other", 1)]);
    assert_eq!(owner.group.topics_in_use(&owner.catalog), Ok([ORDERS].into()));
    let mut owner = Owner::new();
    owner.join_now(offering(&["a"]));
    assert_eq!(owner.group.topics_in_use(&owner.catalog), Err(NotEmpty));
}

#[test]
fn a_handover_keeps_the_generation_even_before_it_has_an_assignment() {
    let (mut owner, leader, follower) = classic_pair([None, None]);
    owner.pass(SESSION - SECOND);
    owner.hand_over();
    owner.pass(SESSION - SECOND);
    assert_eq!((owner.heartbeat(&leader), owner.heartbeat(&follower)), (Ok(()), Ok(())));

    owner.send(Request::Join(join(&follower.member, &[2])));
    let leader = owner.join_now(join(&leader.member, &[]));
    owner.hand_over();
    assert_eq!(owner.sync_now(&leader, &[(&leader.member, assignment(&[3]))]), assignment(&[3]));
    owner.send(Request::Join(join(&follower.member, &[])));
    assert_eq!(owner.join_now(join(&leader.member, &[])).generation, 3);
}

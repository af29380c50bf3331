//! A group as bytes, from which another agent resumes it without a rebalance.
//!
//! Each member is encoded apart, so that saving one member's progress does not rewrite the whole group.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::Serialize;

use super::classic::{ClassicGroup, Phase};
use super::consumer::{self, ConsumerGroup};
use super::embedded::{Assignment, CONSUMER};
use super::{Assigned, Catalog, Group, GroupKind, MemberId, Membership, Reply, Request, Settings, Step, Summary};
use crate::pure::format::v1::snapshots::{ClassicHead, ConsumerHead, SavedClassicMember, SavedConsumerMember};
use crate::pure::format::{Unreadable, decode, decode_front, encode};
use crate::pure::ids::PartitionId;

/// The default is the snapshot of a group that was never saved.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// A [`Summary`], then the group's own fields in the form that its kind says.
    pub head: Bytes,
    pub members: BTreeMap<MemberId, Bytes>,
}

/// What a save must write.
pub enum Changes {
    /// Any member may have changed, and those that the snapshot lacks are gone.
    All(Snapshot),
    /// Only these members may have changed. Those with `None` are gone.
    Only { head: Bytes, members: BTreeMap<MemberId, Option<Bytes>> },
}

impl Group {
    /// The changes since the last call. If they cannot be saved, this copy of the group must be dropped.
    ///
    /// A classic group is saved once in a rebalance, so all of it is encoded. A KIP-848 group is saved at each step of
    /// each member, and encoding all of it every time would take time with the square of its size.
    pub fn take_changes(&mut self) -> Changes {
        let summary = self.summary();
        if let Membership::Consumer(group) = &mut self.0
            && let Some(ids) = group.take_unsaved()
        {
            let saved = |id: MemberId| {
                let member = group.members.get(&id).map(|it| encode(&SavedConsumerMember::from(it)).into());
                (id, member)
            };
            let head = encode(&(summary, ConsumerHead::from(&*group))).into();
            return Changes::Only { head, members: ids.into_iter().map(saved).collect() };
        }
        Changes::All(self.snapshot())
    }

    pub fn snapshot(&self) -> Snapshot {
        match &self.0 {
            Membership::Classic(group) => {
                Snapshot::new(&(self.summary(), ClassicHead::from(group)), &group.members, |it| {
                    SavedClassicMember::from(it)
                })
            }
            Membership::Consumer(group) => {
                Snapshot::new(&(self.summary(), ConsumerHead::from(group)), &group.members, |it| {
                    SavedConsumerMember::from(it)
                })
            }
        }
    }

    /// Every member gets its whole session to find the new owner.
    pub fn resume(step: &mut Step, snapshot: &Snapshot) -> Result<Group, Unreadable> {
        if snapshot.head.is_empty() {
            return Ok(Group(Membership::Classic(ClassicGroup::empty(step.least_epoch, String::new()))));
        }
        let (summary, fields) = decode_front::<Summary>(&snapshot.head)?;
        let mut group = Group(match summary.kind {
            GroupKind::Classic => Membership::Classic(decode::<ClassicHead>(fields)?.into()),
            GroupKind::Consumer => Membership::Consumer(ConsumerGroup::from(decode::<ConsumerHead>(fields)?)),
            GroupKind::Share => return Err(Unreadable::Malformed),
        });
        for (id, member) in &snapshot.members {
            match &mut group.0 {
                Membership::Classic(group) => {
                    group.members.insert(id.clone(), decode::<SavedClassicMember>(member)?.into());
                }
                Membership::Consumer(group) => group.insert(id.clone(), decode::<SavedConsumerMember>(member)?.into()),
            }
        }
        group.restart_timeouts(step);
        Ok(group)
    }
}

impl Snapshot {
    fn new<M, S: Serialize>(
        head: &impl Serialize,
        members: &BTreeMap<MemberId, M>,
        save: impl Fn(&M) -> S,
    ) -> Snapshot {
        let members = members.iter().map(|(id, member)| (id.clone(), encode(&save(member)).into()));
        Snapshot { head: encode(head).into(), members: members.collect() }
    }
}

impl Summary {
    /// The summary at the front of a snapshot's head. A group that was never saved is an empty classic one.
    pub fn of(head: &[u8]) -> Summary {
        decode_front(head).map(|(summary, _)| summary).unwrap_or_default()
    }
}

/// The partitions that a consumer group's members held when it was last saved.
pub fn held_partitions<'a>(
    head: &[u8],
    members: impl Iterator<Item = &'a Bytes>,
    catalog: &Catalog,
) -> BTreeSet<PartitionId> {
    let Summary { kind, protocol_type, .. } = Summary::of(head);
    let held = |member: &Bytes| match kind {
        GroupKind::Classic if protocol_type == CONSUMER => {
            Some(Assignment::decode(&decode::<SavedClassicMember>(member).ok()?.assignment, catalog)?.partitions)
        }
        GroupKind::Consumer => {
            let member = consumer::Member::from(decode::<SavedConsumerMember>(member).ok()?);
            Some(BTreeSet::from_iter(member.held()))
        }
        GroupKind::Classic | GroupKind::Share => None,
    };
    members.filter_map(held).flatten().collect()
}

/// Answers a heartbeat from a group's snapshot alone, if the member is up to date and reports no change.
///
/// This is for an outage of the database. Nobody can save the group then, so the snapshot stays true.
pub fn answer_idle_heartbeat<'a>(
    head: &[u8],
    saved_member: impl Fn(&str) -> Option<&'a Bytes>,
    request: &Request,
    settings: &Settings,
) -> Option<Reply> {
    let (summary, fields) = decode_front::<Summary>(head).ok()?;
    let consumer = |id: &str| decode::<SavedConsumerMember>(saved_member(id)?).ok().map(consumer::Member::from);
    match (summary.kind, request) {
        (GroupKind::Classic, Request::Heartbeat(caller)) => {
            let group: ClassicHead = decode(fields).ok()?;
            let is_current = group.phase != Phase::Empty && caller.epoch == group.generation;
            (is_current && saved_member(&caller.identity.member).is_some()).then_some(Reply::Alive)
        }
        (GroupKind::Consumer, Request::Heartbeat(caller)) => {
            (consumer(&caller.identity.member)?.epoch == caller.epoch).then_some(Reply::Alive)
        }
        (GroupKind::Consumer, Request::ConsumerHeartbeat(beat)) => {
            let member = consumer(&beat.identity.member).filter(|member| member.learns_nothing_from(beat))?;
            Some(Reply::Assigned(Assigned {
                member: beat.identity.member.clone(),
                epoch: member.epoch,
                heartbeat_interval: settings.consumer_heartbeat_interval,
                partitions: beat.is_full().then(|| member.assigned.into_keys().collect()),
            }))
        }
        _ => None,
    }
}

//! A group as bytes, from which another agent resumes it without a rebalance.
//!
//! Each member is encoded apart, so that saving one member's progress does not rewrite the whole group.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::classic::{self, ClassicGroup};
use super::consumer::{self, ConsumerGroup};
use super::{Assigned, Group, GroupKind, MemberId, Membership, Reply, Request, Settings, Step, Summary};

/// The default is the snapshot of a group that was never saved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// A [`Summary`], then the group's own fields in the form that its kind says.
    pub head: Bytes,
    pub members: BTreeMap<MemberId, Bytes>,
}

impl Group {
    pub fn snapshot(&self) -> postcard::Result<Snapshot> {
        match &self.0 {
            Membership::Classic(group) => Snapshot::new(&self.summary(), group, &group.members),
            Membership::Consumer(group) => Snapshot::new(&self.summary(), group, &group.members),
        }
    }

    /// Every member gets its whole session to find the new owner.
    pub fn resume(step: &mut Step, snapshot: &Snapshot) -> postcard::Result<Group> {
        if snapshot.head.is_empty() {
            return Ok(Group(Membership::Classic(ClassicGroup::empty(step.least_epoch, String::new()))));
        }
        let (summary, fields) = postcard::take_from_bytes::<Summary>(&snapshot.head)?;
        let mut group = Group(match summary.kind {
            GroupKind::Classic => Membership::Classic(postcard::from_bytes::<ClassicGroup>(fields)?),
            GroupKind::Consumer => Membership::Consumer(postcard::from_bytes::<ConsumerGroup>(fields)?),
        });
        for (id, member) in &snapshot.members {
            match &mut group.0 {
                Membership::Classic(group) => drop(group.members.insert(id.clone(), postcard::from_bytes(member)?)),
                Membership::Consumer(group) => group.insert(id.clone(), postcard::from_bytes(member)?),
            }
        }
        group.restart_timeouts(step);
        Ok(group)
    }
}

impl Snapshot {
    fn new<M: Serialize>(
        summary: &Summary,
        fields: &impl Serialize,
        members: &BTreeMap<MemberId, M>,
    ) -> postcard::Result<Snapshot> {
        let members = members.iter().map(|(id, member)| Ok((id.clone(), postcard::to_stdvec(member)?.into())));
        Ok(Snapshot {
            head: postcard::to_stdvec(&(summary, fields))?.into(),
            members: members.collect::<postcard::Result<_>>()?,
        })
    }

    pub fn summary(&self) -> Summary {
        postcard::from_bytes(&self.head).unwrap_or_default()
    }

    /// "Carry on as you are", if the request is a heartbeat that changes nothing from a member that is up to date.
    /// That much stays true for as long as nobody can save the group.
    pub fn answer_idle_heartbeat(&self, request: &Request, settings: &Settings) -> Option<Reply> {
        let (summary, fields) = postcard::take_from_bytes::<Summary>(&self.head).ok()?;
        let consumer = |id: &str| postcard::from_bytes::<consumer::Member>(self.members.get(id)?).ok();
        match (summary.kind, request) {
            (GroupKind::Classic, Request::Heartbeat(caller)) => {
                let group: ClassicGroup = postcard::from_bytes(fields).ok()?;
                let is_current = group.phase != classic::Phase::Empty && caller.epoch == group.generation;
                (is_current && self.members.contains_key(&caller.identity.member)).then_some(Reply::Alive)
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
}

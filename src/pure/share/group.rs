//! A share group's members, and their assignments.
//!
//! Several members may have one partition, so nothing is revoked: a member gets its new partitions at its next
//! heartbeat, whoever had them before.

use std::collections::{BTreeMap, BTreeSet};

use super::assign::{Demand, assign};
use super::{Rules, ShareDescription, ShareHeartbeat, ShareMember};
use crate::pure::format::v2::shares::ShareHead;
use crate::pure::format::{Unreadable, decode, encode};
use crate::pure::group::{
    Assigned, Catalog, Changes, Epoch, GroupError, GroupKind, Identity, LOST_EPOCHS, MemberId, Participant, Snapshot,
    State, Summary, require,
};
use crate::pure::ids::{PartitionId, Timestamp, TopicId};
use crate::pure::limits::{
    GROUP_NAME_BYTES, SHARE_GROUP_MEMBERS, SHARE_MEMBER_ID_BYTES, SHARE_SUBSCRIPTION_BYTES, SMALL_GROUP_MEMBERS,
};

/// What a group is given with each request. `now` may count from any origin, but must never move back.
#[derive(Clone, Copy)]
pub struct Turn<'a> {
    pub now: Timestamp,
    pub rules: &'a Rules,
    pub catalog: &'a Catalog,
}

#[derive(Debug, Default)]
pub struct ShareGroup {
    epoch: Epoch,
    members: BTreeMap<MemberId, Member>,
    /// How many members each partition is meant for.
    sharers: BTreeMap<PartitionId, u64>,
    /// The version of the catalog that the targets were computed from. `None` once the members have changed.
    assigned_under: Option<u64>,
    assigned_at: Option<Timestamp>,
    is_head_unsaved: bool,
    unsaved: BTreeSet<MemberId>,
}

#[derive(Debug, Default)]
struct Member {
    saved: ShareMember,
    /// What it gets at its next heartbeat. This is not saved, since a new owner can work it out again.
    target: BTreeSet<PartitionId>,
    expires: Timestamp,
}

impl ShareHeartbeat {
    pub const JOIN: Epoch = 0;
    pub const LEAVE: Epoch = -1;

    /// Refuses what no group would accept.
    pub fn validate(&self) -> Result<(), GroupError> {
        let has_id = !self.member.trim().is_empty() && self.member.len() <= SHARE_MEMBER_ID_BYTES;
        require(has_id, "The member id must have from 1 to 36 characters.")?;
        let is_rack_fit = self.rack.as_ref().is_none_or(|it| !it.trim().is_empty() && it.len() <= GROUP_NAME_BYTES);
        require(is_rack_fit, "The rack id is empty or too long.")?;
        require(self.epoch >= Self::LEAVE, "The member epoch is invalid.")?;
        let bytes: usize = self.topics.iter().flatten().map(|name| name.len() + 1).sum();
        require(bytes > 0 || self.epoch != Self::JOIN, "A joining member must give topic names.")?;
        require(bytes <= SHARE_SUBSCRIPTION_BYTES, "The member subscribes to too many topics.")
    }
}

impl ShareGroup {
    /// Every member gets a whole session to find the new owner. A group that was never saved starts at `least_epoch`.
    pub fn resume(turn: Turn<'_>, snapshot: &Snapshot, least_epoch: Epoch) -> Result<ShareGroup, Unreadable> {
        if snapshot.head.is_empty() {
            return Ok(ShareGroup { epoch: least_epoch.max(1), ..ShareGroup::default() });
        }
        let (_, ShareHead { epoch }): (Summary, _) = decode(&snapshot.head)?;
        let mut group = ShareGroup { epoch, ..ShareGroup::default() };
        for (id, bytes) in &snapshot.members {
            let saved: ShareMember = decode(bytes)?;
            let expires = turn.now + turn.rules.session_timeout;
            // Targets are computed only at the next heartbeat, and members fetch before that. So until then, the saved
            // assignments say how many share each partition.
            saved.assigned.iter().for_each(|partition| *group.sharers.entry(*partition).or_default() += 1);
            group.members.insert(id.clone(), Member { target: saved.assigned.clone(), saved, expires });
        }
        Ok(group)
    }

    /// After a restore, members may be in a later epoch than the restored group. So it drops them all, and continues
    /// from a number that none of them can have reached.
    pub fn start_over(&mut self, least_epoch: Epoch) {
        self.remove_if(|_, _| true);
        self.epoch = self.epoch.saturating_add(LOST_EPOCHS).max(least_epoch);
        self.is_head_unsaved = true;
    }

    /// Takes a heartbeat that passed [`ShareHeartbeat::validate`]. The reply must not leave before the group is saved.
    pub fn heartbeat(&mut self, turn: Turn<'_>, beat: ShareHeartbeat) -> Result<Assigned, GroupError> {
        let ShareHeartbeat { member: id, epoch, client, rack, topics } = beat;
        let heartbeat_interval = turn.rules.heartbeat_interval;
        match self.members.get(&id) {
            None if epoch != ShareHeartbeat::JOIN => return Err(GroupError::UnknownMember),
            None if self.members.len() >= SHARE_GROUP_MEMBERS => return Err(GroupError::Full),
            Some(_) if epoch == ShareHeartbeat::LEAVE => {
                self.remove_if(|other, _| *other == id);
                return Ok(Assigned { member: id, epoch, heartbeat_interval: Default::default(), partitions: None });
            }
            Some(Member { saved, .. })
                if ![ShareHeartbeat::JOIN, saved.epoch, saved.previous_epoch].contains(&epoch) =>
            {
                return Err(GroupError::FencedEpoch);
            }
            None | Some(_) => {}
        }
        let member = self.members.entry(id.clone()).or_default();
        let before = member.saved.clone();
        let is_full = topics.is_some();
        member.expires = turn.now + turn.rules.session_timeout;
        member.saved.client = client;
        member.saved.rack = rack.or(member.saved.rack.take());
        if let Some(topics) = topics.filter(|topics| *topics != before.topics) {
            member.saved.topics = topics;
            self.note_change();
        }
        self.update_targets(turn);

        let Member { saved, target, .. } = self.members.entry(id.clone()).or_default();
        if saved.epoch != self.epoch {
            (saved.previous_epoch, saved.epoch) = (saved.epoch, self.epoch);
            saved.assigned = target.clone();
        }
        if *saved != before {
            self.unsaved.insert(id.clone());
        }
        // A member that is an epoch behind has missed a reply, which may have held its assignment.
        let must_tell = is_full || epoch != before.epoch || saved.assigned != before.assigned;
        let partitions = must_tell.then(|| saved.assigned.clone());
        Ok(Assigned { member: id, epoch: saved.epoch, heartbeat_interval, partitions })
    }

    /// Removes the members that have been silent for a whole session.
    pub fn expire(&mut self, now: Timestamp) {
        self.remove_if(|_, member| member.expires <= now);
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The partitions that members have, or are about to get.
    pub fn partitions(&self) -> impl Iterator<Item = PartitionId> {
        self.sharers.keys().copied()
    }

    pub fn sharers(&self, partition: PartitionId) -> u64 {
        self.sharers.get(&partition).copied().unwrap_or(1)
    }

    /// Changes whenever the targets are computed for other members or topics.
    pub fn assignment_version(&self) -> (Epoch, Option<u64>) {
        (self.epoch, self.assigned_under)
    }

    pub fn describe(&self) -> ShareDescription {
        let members = self.members.iter().map(|(id, member)| (id.clone(), member.saved.clone()));
        ShareDescription { epoch: self.epoch, members: members.collect() }
    }

    /// Makes the next save store the group, even if it never had a member. From then on, its id is a share group's.
    pub fn establish(&mut self) {
        self.is_head_unsaved = true;
    }

    /// The changes since the last call, if there are any. If they cannot be saved, this copy must be dropped.
    pub fn take_changes(&mut self) -> Option<Changes> {
        if !std::mem::take(&mut self.is_head_unsaved) && self.unsaved.is_empty() {
            return None;
        }
        let members = std::mem::take(&mut self.unsaved).into_iter().map(|id| {
            let bytes = self.members.get(&id).map(|member| encode(&member.saved).into());
            (id, bytes)
        });
        let head = encode(&(summary(self.is_empty()), ShareHead { epoch: self.epoch })).into();
        Some(Changes::Only { head, members: members.collect() })
    }

    fn remove_if(&mut self, is_gone: impl Fn(&MemberId, &Member) -> bool) {
        let gone = Vec::from_iter(self.members.extract_if(.., |id, member| is_gone(id, member)).map(|(id, _)| id));
        if !gone.is_empty() {
            self.unsaved.extend(gone);
            self.note_change();
        }
        if self.is_empty() {
            self.sharers.clear();
        }
    }

    fn note_change(&mut self) {
        self.assigned_under = None;
        self.next_epoch();
    }

    fn next_epoch(&mut self) {
        self.epoch = self.epoch.saturating_add(1);
        self.is_head_unsaved = true;
    }

    /// Costs nothing unless the members or the topics have changed. As with consumer groups, only a large group waits
    /// for its assignment interval.
    fn update_targets(&mut self, turn: Turn<'_>) {
        let is_too_soon = self.members.len() > SMALL_GROUP_MEMBERS
            && self.assigned_at.is_some_and(|last| turn.now.since(last) < turn.rules.assignment_interval);
        if self.assigned_under == Some(turn.catalog.version()) || is_too_soon {
            return;
        }
        let mut demands = BTreeMap::<TopicId, Demand>::new();
        for (position, member) in self.members.values().enumerate() {
            for (topic, partitions) in member.saved.topics.iter().filter_map(|name| turn.catalog.find(name)) {
                demands.entry(topic).or_insert((partitions as usize, Vec::new())).1.push(position);
            }
        }
        let targets = assign(&demands, &Vec::from_iter(self.members.values().map(|member| &member.target)));
        self.sharers.clear();
        let mut needs_epoch = false;
        for (member, target) in self.members.values_mut().zip(targets) {
            target.iter().for_each(|partition| *self.sharers.entry(*partition).or_default() += 1);
            // A member that is behind the group's epoch hears of its target anyway.
            needs_epoch |= member.saved.epoch == self.epoch && target != member.saved.assigned;
            member.target = target;
        }
        if needs_epoch {
            self.next_epoch();
        }
        (self.assigned_under, self.assigned_at) = (Some(turn.catalog.version()), Some(turn.now));
    }
}

impl ShareDescription {
    pub fn summary(&self) -> Summary {
        summary(self.members.is_empty())
    }

    pub fn overview(self) -> (Summary, Vec<Participant>) {
        let participant = |(member, ShareMember { client, assigned, .. })| Participant {
            identity: Identity { member, instance: None },
            client,
            assigned,
        };
        (self.summary(), self.members.into_iter().map(participant).collect())
    }
}

fn summary(is_empty: bool) -> Summary {
    let state = if is_empty { State::Empty } else { State::Stable };
    Summary { kind: GroupKind::Share, state, protocol_type: GroupKind::Share.name().into() }
}

//! What a snapshot keeps of a KIP-848 group. Timeouts are the present owner's alone.

use super::{ConsumerGroup, Member, Presence};
use crate::pure::format::v1::snapshots::{ConsumerHead, SavedConsumerMember};

impl From<&ConsumerGroup> for ConsumerHead {
    fn from(group: &ConsumerGroup) -> ConsumerHead {
        ConsumerHead { epoch: group.epoch, target_epoch: group.target_epoch, topics: group.topics.clone() }
    }
}

impl From<ConsumerHead> for ConsumerGroup {
    fn from(ConsumerHead { epoch, target_epoch, topics }: ConsumerHead) -> ConsumerGroup {
        ConsumerGroup { target_epoch, topics, ..ConsumerGroup::new(epoch) }
    }
}

impl From<&Member> for SavedConsumerMember {
    fn from(member: &Member) -> SavedConsumerMember {
        SavedConsumerMember {
            profile: member.profile.clone(),
            epoch: member.epoch,
            previous_epoch: member.previous_epoch,
            target: member.target.clone(),
            assigned: member.assigned.clone(),
            revoking: member.revoking.clone(),
        }
    }
}

impl From<SavedConsumerMember> for Member {
    fn from(saved: SavedConsumerMember) -> Member {
        let SavedConsumerMember { profile, epoch, previous_epoch, target, assigned, revoking } = saved;
        Member { profile, epoch, previous_epoch, target, assigned, revoking, presence: Presence::default() }
    }
}

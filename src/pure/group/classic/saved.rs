//! What a snapshot keeps of a classic group. Timeouts and waiting requests are the present owner's alone.

use super::{ClassicGroup, Member, Presence};
use crate::pure::format::v1::snapshots::{ClassicHead, SavedClassicMember};

impl From<&ClassicGroup> for ClassicHead {
    fn from(group: &ClassicGroup) -> ClassicHead {
        ClassicHead {
            generation: group.generation,
            phase: group.phase,
            protocol_type: group.protocol_type.clone(),
            protocol: group.protocol.clone(),
            leader: group.leader.clone(),
        }
    }
}

impl From<ClassicHead> for ClassicGroup {
    fn from(ClassicHead { generation, phase, protocol_type, protocol, leader }: ClassicHead) -> ClassicGroup {
        ClassicGroup { generation, phase, protocol_type, protocol, leader, ..ClassicGroup::default() }
    }
}

impl From<&Member> for SavedClassicMember {
    fn from(member: &Member) -> SavedClassicMember {
        SavedClassicMember {
            instance: member.instance.clone(),
            client: member.client.clone(),
            session_timeout: member.session_timeout,
            rebalance_timeout: member.rebalance_timeout,
            protocols: member.protocols.clone(),
            assignment: member.assignment.clone(),
        }
    }
}

impl From<SavedClassicMember> for Member {
    fn from(saved: SavedClassicMember) -> Member {
        let SavedClassicMember { instance, client, session_timeout, rebalance_timeout, protocols, assignment } = saved;
        let presence = Presence::default();
        Member { instance, client, session_timeout, rebalance_timeout, protocols, assignment, presence }
    }
}

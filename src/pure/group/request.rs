//! What members ask of their group, and the checks that need no group.

use std::collections::{BTreeMap, BTreeSet};

use super::assign::Assignor;
use super::pattern::Pattern;
use super::{Answer, Client, ConsumerHeartbeat, Epoch, GroupError, Identity, Join, MemberId, Reply, Request, Settings};
use crate::pure::limits;

impl Request {
    /// Refuses what no group would accept.
    pub fn validate(&self, settings: &Settings) -> Result<(), GroupError> {
        match self {
            Request::Join(join) => join.validate(settings),
            Request::ConsumerHeartbeat(beat) => beat.validate(),
            Request::Leave(leavers) => require(leavers.len() <= limits::GROUP_MEMBERS, "Too many members are named."),
            Request::Sync(_) | Request::Heartbeat(_) => Ok(()),
        }
    }

    /// Whether it says what a KIP-848 member wants.
    pub fn subscribes(&self) -> bool {
        let Request::ConsumerHeartbeat(beat) = self else { return false };
        beat.topics.is_some() || beat.pattern.is_some() || beat.assignor.is_some()
    }

    /// Whether it carries a regular expression, which can take long to compile.
    pub fn has_pattern(&self) -> bool {
        matches!(self, Request::ConsumerHeartbeat(beat) if beat.pattern.as_ref().is_some_and(|it| !it.is_empty()))
    }

    /// The answer if the group does not exist, or `None` if this request creates it.
    pub fn answer_without_group(&self) -> Option<Answer> {
        match self {
            Request::Join(join) if join.identity.member.is_empty() => None,
            Request::ConsumerHeartbeat(beat) if beat.epoch == ConsumerHeartbeat::JOIN => None,
            Request::ConsumerHeartbeat(_) => Some(Err(GroupError::NotFound)),
            Request::Leave(leavers) => Some(Ok(Reply::Left(vec![Err(GroupError::UnknownMember); leavers.len()]))),
            Request::Join(_) | Request::Sync(_) | Request::Heartbeat(_) => Some(Err(GroupError::UnknownMember)),
        }
    }
}

impl Identity {
    /// Finds the member, given which instance id each member has.
    pub(super) fn resolve<'a, M>(
        &self,
        members: &'a BTreeMap<MemberId, M>,
        instance_of: impl Fn(&M) -> &Option<String>,
    ) -> Result<&'a M, GroupError> {
        match members.get(&self.member) {
            Some(member) if self.instance.is_none() || *instance_of(member) == self.instance => Ok(member),
            _ if self.instance.is_some() && members.values().any(|other| *instance_of(other) == self.instance) => {
                Err(GroupError::FencedInstance)
            }
            _ => Err(GroupError::UnknownMember),
        }
    }

    fn validate(&self) -> Result<(), GroupError> {
        // An id that we made is a name, a dash and a UUID.
        require(self.member.len() <= limits::GROUP_NAME_BYTES + 37, "The member id is too long.")?;
        require(fits(self.instance.as_deref()), "The instance id is too long.")
    }
}

impl Client {
    /// Cuts an overlong client id short. It is only a label, and no reason to turn a member away.
    pub fn new(id: &str, host: String) -> Client {
        Client { id: id[..id.floor_char_boundary(limits::GROUP_NAME_BYTES)].to_owned(), host }
    }
}

impl Join {
    fn validate(&self, settings: &Settings) -> Result<(), GroupError> {
        if !settings.classic_session_timeouts.contains(&self.session_timeout) {
            return Err(GroupError::InvalidSessionTimeout);
        }
        self.identity.validate()?;
        require(fits(Some(&self.protocol_type)), "The protocol type is too long.")?;
        require(self.protocols.0.len() <= limits::MEMBER_PROTOCOLS, "The member offers too many protocols.")?;
        require(self.protocols.names().all(|name| fits(Some(name))), "A protocol name is too long.")
    }
}

impl ConsumerHeartbeat {
    /// The epoch with which a member joins.
    pub const JOIN: Epoch = 0;
    /// The epoch with which a member leaves.
    pub const LEAVE: Epoch = -1;
    /// The epoch with which a static member leaves and keeps its partitions for its return.
    pub const AWAY: Epoch = -2;

    fn validate(&self) -> Result<(), GroupError> {
        let is_blank = |text: &str| text.trim().is_empty();
        let needs_id = self.epoch > 0 || self.epoch == Self::LEAVE;
        require(!(needs_id && is_blank(&self.identity.member)), "The member id is empty.")?;
        require(!self.identity.instance.as_deref().is_some_and(is_blank), "The instance id is empty.")?;
        require(!self.rack.as_deref().is_some_and(is_blank), "The rack id is empty.")?;
        require(fits(self.rack.as_deref()), "The rack id is too long.")?;
        self.identity.validate()?;
        match self.epoch {
            Self::JOIN => {
                require(self.rebalance_timeout.is_some(), "A joining member must give its rebalance timeout.")?;
                let owns_nothing = self.owned.as_ref().is_some_and(BTreeSet::is_empty);
                require(owns_nothing, "A joining member must give an empty list of partitions.")?;
                let subscribes = self.topics.is_some() || self.pattern.is_some();
                require(subscribes, "A joining member must give topic names or a regular expression.")?;
                // Checked this early so that a typo cannot upgrade a classic group.
                self.pattern.as_deref().map(Pattern::compile).transpose()?;
            }
            Self::AWAY => require(self.identity.instance.is_some(), "Only a static member can leave for a while.")?,
            epoch => require(epoch >= Self::LEAVE, "The member epoch is invalid.")?,
        }
        self.assignor.as_deref().map(Assignor::named).transpose().map(drop)
    }

    /// Whether the member repeats all it knows, as it does after an error, and so wants to hear all in return.
    pub(super) fn is_full(&self) -> bool {
        self.rebalance_timeout.is_some() && (self.topics.is_some() || self.pattern.is_some()) && self.owned.is_some()
    }
}

fn fits(name: Option<&str>) -> bool {
    name.is_none_or(|name| name.len() <= limits::GROUP_NAME_BYTES)
}

pub fn require(condition: bool, complaint: &str) -> Result<(), GroupError> {
    if condition { Ok(()) } else { Err(GroupError::Invalid(complaint.to_owned())) }
}

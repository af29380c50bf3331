//! Consumer groups as a pure state machine.
//!
//! A [`Group`] speaks one of two protocols, and changes between them as members come and go. Its owner feeds it
//! requests and the time through a [`Step`], and finds there the replies, whether to save, and when to call
//! [`Group::expire`]. Replies must not leave before the save is applied: then no generation or assignment is ever
//! revealed that the next owner does not know of.

mod assign;
mod catalog;
mod classic;
mod consumer;
mod description;
mod embedded;
mod migrate;
mod offsets;
mod pattern;
mod protocols;
mod request;
mod snapshot;
mod step;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;

use uuid::Uuid;

use self::classic::ClassicGroup;
use self::consumer::ConsumerGroup;

pub use self::catalog::Catalog;
pub use self::description::Participant;
pub use self::migrate::LOST_EPOCHS;
pub use self::pattern::Pattern;
pub use self::request::require;
pub use self::snapshot::{Changes, Snapshot, answer_idle_heartbeat, held_partitions};
pub use self::step::{Settings, Step, Ticket};
pub use crate::pure::format::GroupKind;
pub use crate::pure::format::v1::answers::{
    Assigned, ClassicDescription, ClassicMember, ConsumerDescription, ConsumerMember, Description, GroupError, Joined,
    Reply, Synced,
};
pub use crate::pure::format::v1::calls::{Caller, Committer, ConsumerHeartbeat, Identity, Join, Request, Sync};
pub use crate::pure::format::v1::ids::{Epoch, MemberId};
pub use crate::pure::format::v1::snapshots::{Client, Protocol, Protocols, State, Summary};

pub type Answer = Result<Reply, GroupError>;

/// One group's membership. The default is a classic group that nobody has joined.
#[derive(Debug, Default)]
pub struct Group(Membership);

#[derive(Debug)]
enum Membership {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

impl Default for Membership {
    fn default() -> Membership {
        Membership::Classic(ClassicGroup::default())
    }
}

impl Group {
    /// Takes a request that passed [`Request::validate`]. Its ticket is answered exactly once, in this step or a
    /// later one. `unique` goes into the member's id if it needs one.
    pub fn handle(&mut self, step: &mut Step, ticket: Ticket, request: Request, unique: Uuid) {
        let answer = self.dispatch(step, ticket, request, unique).transpose();
        step.replies.extend(answer.map(|answer| (ticket, answer)));
        self.downgrade_if_all_classic(step);
    }

    /// `Ok(None)` means that the protocol has taken the ticket and answers it itself.
    fn dispatch(
        &mut self,
        step: &mut Step,
        ticket: Ticket,
        request: Request,
        unique: Uuid,
    ) -> Result<Option<Reply>, GroupError> {
        use Membership::{Classic, Consumer};

        self.adopt_protocol_of(step, &request)?;
        Ok(Some(match (&mut self.0, request) {
            (Classic(group), Request::Join(join)) => return group.join(step, ticket, join, unique).map(|()| None),
            (Classic(group), Request::Sync(sync)) => return group.sync(step, ticket, sync).map(|()| None),
            (Classic(group), Request::Heartbeat(caller)) => group.heartbeat(step, &caller).map(|()| Reply::Alive)?,
            (Classic(group), Request::Leave(leavers)) => Reply::Left(group.leave(step, &leavers)),
            (Classic(_), Request::ConsumerHeartbeat(_)) => return Err(GroupError::NotAConsumerGroup),
            (Consumer(group), Request::Join(join)) => Reply::Joined(group.classic_join(step, join, unique)?),
            (Consumer(group), Request::Sync(sync)) => Reply::Synced(group.classic_sync(step, &sync)?),
            (Consumer(group), Request::Heartbeat(caller)) => {
                group.classic_heartbeat(step, &caller).map(|()| Reply::Alive)?
            }
            (Consumer(group), Request::Leave(leavers)) => Reply::Left(group.leave(step, &leavers)),
            (Consumer(group), Request::ConsumerHeartbeat(beat)) => {
                Reply::Assigned(group.heartbeat(step, beat, unique)?)
            }
        }))
    }

    /// Acts on every timeout that has passed.
    pub fn expire(&mut self, step: &mut Step) {
        match &mut self.0 {
            Membership::Classic(group) => group.expire(step),
            Membership::Consumer(group) => group.expire(step),
        }
        self.downgrade_if_all_classic(step);
    }

    fn restart_timeouts(&mut self, step: &mut Step) {
        match &mut self.0 {
            Membership::Classic(group) => group.restart_timeouts(step),
            Membership::Consumer(group) => group.restart_timeouts(step),
        }
    }

    /// Whether handling the request may match patterns or compute targets, which takes long with many partitions.
    pub fn may_assign(&self, step: &Step, request: &Request) -> bool {
        match &self.0 {
            _ if request.has_pattern() => true,
            Membership::Classic(_) => request.subscribes(),
            Membership::Consumer(group) if group.puts_off_assigning(step) => false,
            Membership::Consumer(group) => {
                request.subscribes() || matches!(request, Request::Join(_)) || !group.is_target_current(step.catalog)
            }
        }
    }

    /// How many member ids were handed out and have not come back yet.
    pub fn promised_ids(&self) -> usize {
        match &self.0 {
            Membership::Classic(group) => group.pending.len(),
            Membership::Consumer(_) => 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        match &self.0 {
            Membership::Classic(group) => group.members.is_empty(),
            Membership::Consumer(group) => group.members.is_empty(),
        }
    }
}

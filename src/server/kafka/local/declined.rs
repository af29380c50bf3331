//! Kafka's error codes, reduced to what a caller can do about them.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::protocol::StrBytes;

use crate::server::kafka::wire::Hangup;

#[derive(Clone, Debug)]
pub struct Declined {
    pub reason: Reason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Invalid,
    TooLarge,
    Denied,
    Missing,
    Conflict,
    /// Nothing was done, and it may be tried again.
    Unavailable,
    /// A change may have been made.
    Unconfirmed,
}

impl Declined {
    pub(super) fn new(reason: Reason, message: impl ToString) -> Declined {
        Declined { reason, message: message.to_string() }
    }

    /// The outcome of one part of a response.
    pub(super) fn unless_zero(code: i16, message: Option<&StrBytes>) -> Result<(), Declined> {
        let Some(error) = ResponseError::try_from_code(code) else { return Ok(()) };
        let (reason, usual) = match error {
            TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed => {
                (Reason::Denied, "no ACL allows this, or one denies it")
            }
            UnknownTopicOrPartition | UnknownTopicId => (Reason::Missing, "the topic or partition does not exist"),
            GroupIdNotFound | ResourceNotFound => (Reason::Missing, "the group does not exist"),
            NonEmptyGroup | UnknownMemberId => return Err(Declined::has_members()),
            TopicAlreadyExists | PolicyViolation | InvalidCommitOffsetSize => {
                (Reason::Conflict, "the cluster holds as many groups and offsets as it may")
            }
            TopicDeletionDisabled => (Reason::Conflict, "the topic is protected"),
            NotEnoughReplicas => (Reason::Conflict, "the topic is still being imported"),
            MessageTooLarge => (Reason::TooLarge, "a record is too large"),
            InvalidGroupId => (Reason::Invalid, "the group's name is too long"),
            RequestTimedOut | CoordinatorNotAvailable => {
                (Reason::Unconfirmed, "the change was not confirmed in time, and may have been made")
            }
            NotLeaderOrFollower => {
                return Err(Declined::new(Reason::Unavailable, "this agent is draining or cut off; try another"));
            }
            KafkaStorageError | NotCoordinator | OffsetOutOfRange => {
                (Reason::Unavailable, "the bucket or the metadata store did not answer; try again")
            }
            _ => return Err(Declined::new(Reason::Invalid, message.map_or(error.to_string(), ToString::to_string))),
        };
        Err(Declined::new(reason, message.map(StrBytes::as_str).filter(|text| !text.is_empty()).unwrap_or(usual)))
    }

    pub fn has_members() -> Declined {
        Declined::new(Reason::Conflict, "the group has members; stop its consumers first")
    }
}

impl From<Hangup> for Declined {
    fn from(hangup: Hangup) -> Declined {
        match hangup {
            Hangup::Size(_) | Hangup::Malformed => Declined::new(Reason::TooLarge, "the request has too many items"),
            _ => Declined::new(Reason::Unavailable, hangup),
        }
    }
}

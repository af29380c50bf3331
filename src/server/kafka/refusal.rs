//! Why part of a request is refused: Kafka's error code, and a message for the versions that carry one.

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

use crate::pure::config::{InvalidConfig, InvalidName};
use crate::pure::ledger::TopicRefusal;
use crate::services::journal::{Stale, Undecided};

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub error: ResponseError,
    message: String,
}

impl Refusal {
    pub fn new(error: ResponseError, message: impl ToString) -> Refusal {
        Refusal { error, message: message.to_string() }
    }

    /// For a request that names the same `what` more than once.
    pub fn repeated(what: &str) -> Refusal {
        Refusal::new(ResponseError::InvalidRequest, format!("the request names this {what} twice"))
    }

    pub fn code(&self) -> i16 {
        self.error.code()
    }

    pub fn message(&self) -> Option<StrBytes> {
        Some(self.message.clone().into())
    }
}

/// Zero for success.
pub fn code<T>(outcome: &Result<T, ResponseError>) -> i16 {
    outcome.as_ref().err().map_or(0, ResponseError::code)
}

pub fn code_and_message(outcome: Result<(), Refusal>) -> (i16, Option<StrBytes>) {
    outcome.map_or_else(|refusal| (refusal.code(), Some(refusal.message.into())), |()| (0, None))
}

// Administrative requests have only this code for a database that cannot be reached, and clients retry it.
impl From<Undecided> for Refusal {
    fn from(undecided: Undecided) -> Refusal {
        match undecided {
            Undecided::NeedsFormat(_) => Refusal::new(ResponseError::InvalidRequest, undecided),
            Undecided::NotApplied | Undecided::Unknown => Refusal::new(ResponseError::RequestTimedOut, undecided),
        }
    }
}

impl From<Stale> for Refusal {
    fn from(stale: Stale) -> Refusal {
        Refusal::new(ResponseError::RequestTimedOut, stale)
    }
}

impl From<InvalidName> for Refusal {
    fn from(invalid: InvalidName) -> Refusal {
        Refusal::new(ResponseError::InvalidTopicException, invalid)
    }
}

impl From<InvalidConfig> for Refusal {
    fn from(invalid: InvalidConfig) -> Refusal {
        match invalid {
            InvalidConfig::Config(message) => Refusal::new(ResponseError::InvalidConfig, message),
            InvalidConfig::Request(message) => Refusal::new(ResponseError::InvalidRequest, message),
        }
    }
}

impl From<TopicRefusal> for Refusal {
    fn from(refusal: TopicRefusal) -> Refusal {
        use ResponseError::*;
        match refusal {
            TopicRefusal::Exists => Refusal::new(TopicAlreadyExists, "the topic already exists"),
            TopicRefusal::Collides => {
                Refusal::new(InvalidTopicException, "another topic's name differs only in '.' and '_'")
            }
            TopicRefusal::Missing => Refusal::new(UnknownTopicOrPartition, "the topic or partition does not exist"),
            TopicRefusal::NotMorePartitions(count) => Refusal::new(
                InvalidPartitions,
                format!("the topic already has {count} partitions, and the count can only rise"),
            ),
            TopicRefusal::TooManyPartitions => Refusal::new(
                PolicyViolation,
                "the cluster would have more partitions than it may; see `virga limit list`",
            ),
            TopicRefusal::OutOfRange => Refusal::new(OffsetOutOfRange, "the offset lies past the end of the partition"),
        }
    }
}

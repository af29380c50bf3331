//! A small Kafka client: as much as it takes to read another cluster. It never changes anything there.

mod admin;
mod connection;
mod logs;
mod security;
mod sign_in;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::TopicName;
use kafka_protocol::protocol::StrBytes;

pub use admin::{Admin, Leader, Metadata, SourceGroup, SourceTopic};
pub use connection::Connection;
pub use logs::{Bound, Target, Wanted};
#[cfg(test)]
pub use sign_in::Challenge;

pub fn topic_name(name: &str) -> TopicName {
    TopicName(StrBytes::from_string(name.into()))
}

/// What an error code means, if it is one. `right` is what the request needs, such as "Read on the topic".
pub fn judge(code: i16, right: &str) -> Result<(), String> {
    match ResponseError::try_from_code(code) {
        None => Ok(()),
        Some(TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed) => {
            Err(format!("the source's user lacks {right}"))
        }
        Some(UnstableOffsetCommit) => Err("a transaction with its offsets is open on the source".into()),
        Some(error) => Err(format!("the source answered {error:?}")),
    }
}

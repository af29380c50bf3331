//! The requests of share groups. `docs/queues.md` has the user's view.

mod acknowledgements;
mod alter_share_group_offsets;
mod dead_letters;
mod delete_share_group_offsets;
mod describe_share_group_offsets;
mod log;
mod reading;
mod session;
mod share_acknowledge;
mod share_fetch;
mod share_group_describe;
mod share_group_heartbeat;

use std::collections::BTreeMap;

use kafka_protocol::ResponseError::{GroupIdNotFound, InvalidRequest};
use uuid::Uuid;

use super::Broker;
use super::refusal::Refusal;
use crate::pure::config::GroupConfig;
use crate::pure::ids::{PartitionId, millis};
use crate::services::coordinator::ShareError;

pub use self::log::BrokerLog;
pub use session::{OwnSessions, Sessions};

impl From<ShareError> for Refusal {
    fn from(failure: ShareError) -> Refusal {
        match failure {
            ShareError::Coordinator(failure) => failure.into(),
            ShareError::NotAShareGroup => Refusal::new(GroupIdNotFound, failure),
            ShareError::NeedsFormat(_) => Refusal::new(InvalidRequest, failure),
        }
    }
}

fn lock_timeout_ms(broker: &Broker, group: &str) -> i32 {
    let rules = GroupConfig::of(&broker.journal.ledger(), group, &broker.coordinator.settings).share_rules();
    millis(rules.lock_duration).try_into().unwrap_or(i32::MAX)
}

/// The answers for partitions, gathered by their topics' ids.
fn by_topic<T>(answers: impl IntoIterator<Item = (PartitionId, T)>) -> impl Iterator<Item = (Uuid, Vec<T>)> {
    let mut topics = BTreeMap::<Uuid, Vec<T>>::new();
    for (id, answer) in answers {
        topics.entry(id.topic.0).or_default().push(answer);
    }
    topics.into_iter()
}

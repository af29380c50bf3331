//! The requests of share groups.
//!
//! Each zone sees another leader for a partition, so a leader cannot keep the locks. The group's owner keeps them, for
//! all its partitions, in a task of its own. It only hands out offsets: the agent that a member asked reads the records.

mod call;
mod chores;
mod owned;
mod saving;
mod waiting;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Coordinator, CoordinatorError};
use crate::pure::format::{NeedsFormat, Version};
use crate::pure::group::{Assigned, GroupError};
use crate::pure::ids::{Offset, PartitionId, Timestamp};
use crate::pure::share::{
    AcknowledgeError, Acknowledgements, Acquire, Acquisition, Amendment, DeadLetterQueue, DeadLetters, Holder,
    ShareCall, ShareDescription, ShareHeartbeat, ShareResponse,
};

pub(super) use owned::Envelope;

/// What a share group's owner needs of the records themselves.
#[async_trait]
pub trait Log: Send + Sync {
    /// The first offset whose record is no older than `time`, or else the partition's end.
    async fn offset_at(&self, partition: PartitionId, time: Timestamp) -> anyhow::Result<Offset>;

    /// Writes the dead letters of some of these records, and gives those.
    async fn write_dead_letters(
        &self,
        group: &str,
        queue: &DeadLetterQueue,
        records: Vec<(PartitionId, DeadLetters)>,
    ) -> anyhow::Result<Vec<(PartitionId, DeadLetters)>>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShareError {
    #[error(transparent)]
    Coordinator(#[from] CoordinatorError),
    #[error("The group is not a share group.")]
    NotAShareGroup,
    #[error(transparent)]
    NeedsFormat(#[from] NeedsFormat),
}

const UNEXPECTED: ShareError = ShareError::Coordinator(CoordinatorError::Unavailable);

impl Coordinator {
    /// The services behind `log` are made after the coordinator. Until this is called, what needs them is put off.
    pub fn use_log(&self, log: Arc<dyn Log>) {
        _ = self.log.set(log);
    }

    pub async fn share_heartbeat(self: &Arc<Self>, group: &str, beat: ShareHeartbeat) -> Result<Assigned, ShareError> {
        beat.validate().map_err(CoordinatorError::Group)?;
        match self.ask_share(group, ShareCall::Heartbeat(beat)).await {
            Ok(ShareResponse::Assigned(assigned)) => Ok(assigned),
            Ok(_) => Err(UNEXPECTED),
            // The group may have been lost. A missing group is fatal to clients, while an unknown member joins again.
            Err(ShareError::Coordinator(CoordinatorError::Group(GroupError::NotFound)))
                if self.journal.ledger().has_jumped_after(Timestamp(0)) =>
            {
                Err(CoordinatorError::Group(GroupError::UnknownMember).into())
            }
            Err(failure) => Err(failure),
        }
    }

    pub async fn describe_share(self: &Arc<Self>, group: &str) -> Result<ShareDescription, ShareError> {
        let response = self.ask_share(group, ShareCall::Describe).await?;
        if let ShareResponse::Description(description) = response { Ok(description) } else { Err(UNEXPECTED) }
    }

    pub async fn acquire(self: &Arc<Self>, group: &str, acquire: Acquire) -> Result<Acquisition, ShareError> {
        self.ask_for_records(group, ShareCall::Acquire(acquire)).await
    }

    /// Gives the further records that the amendments asked for and got.
    pub async fn amend(
        self: &Arc<Self>,
        group: &str,
        holder: Holder,
        amendments: Vec<(PartitionId, Amendment)>,
    ) -> Result<Acquisition, ShareError> {
        self.ask_for_records(group, ShareCall::Amend { holder, amendments }).await
    }

    /// Gives a result for each partition, once all that succeeded are in the journal.
    pub async fn acknowledge(
        self: &Arc<Self>,
        group: &str,
        member: String,
        partitions: Vec<(PartitionId, Acknowledgements)>,
    ) -> Result<Vec<Result<(), AcknowledgeError>>, ShareError> {
        let response = self.ask_share(group, ShareCall::Acknowledge { member, partitions }).await?;
        if let ShareResponse::Acknowledged(results) = response { Ok(results) } else { Err(UNEXPECTED) }
    }

    /// Releases what a session holds in some partitions, or in all. If that fails, the locks run out by themselves.
    pub async fn release(self: &Arc<Self>, group: &str, holder: Holder, partitions: Option<Vec<PartitionId>>) {
        if let Err(error) = self.ask_share(group, ShareCall::Release { holder, partitions }).await {
            tracing::debug!(?group, %error, "could not release a share session's records");
        }
    }

    /// Moves the start offsets of a group that has no members. `None` forgets the partition.
    pub async fn set_start_offsets(
        self: &Arc<Self>,
        group: &str,
        offsets: BTreeMap<PartitionId, Option<Offset>>,
        may_create: bool,
    ) -> Result<(), ShareError> {
        self.ask_share(group, ShareCall::SetOffsets { offsets, may_create }).await.map(drop)
    }

    async fn ask_for_records(self: &Arc<Self>, group: &str, call: ShareCall) -> Result<Acquisition, ShareError> {
        let response = self.ask_share(group, call).await?;
        if let ShareResponse::Acquired(acquisition) = response { Ok(acquisition) } else { Err(UNEXPECTED) }
    }

    async fn ask_share(self: &Arc<Self>, group: &str, call: ShareCall) -> Result<ShareResponse, ShareError> {
        if group.is_empty() {
            return Err(CoordinatorError::InvalidGroupId.into());
        }
        if !self.journal.has_format(Version::V2) {
            self.journal.barrier().await.map_err(CoordinatorError::from)?;
            self.journal.ledger().format().admits(&Version::V2)?;
        }
        match self.call(group, call).await? {
            ShareResponse::NotAShareGroup => Err(ShareError::NotAShareGroup),
            response => Ok(response),
        }
    }
}

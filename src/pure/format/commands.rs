//! The list of commands, with the type of each one's outcome.

use serde::{Deserialize, Serialize};

use super::v1::coordination::*;
use super::v1::entries::*;
use super::v1::ids::{EntryNumber, Offset, ProducerEpoch, ProducerId, TransactionalId};
use super::v1::outcomes::*;
use super::v2::attachments::CommitAttached;
use super::v2::holes::JumpV2;
use super::v2::iceberg::{CommitIceberg, DropIceberg, SetIcebergBaselines};
use super::v2::imports::{CommitCopied, CopyOffsets, CreateCopy, HaltCopy, PromoteCopies, ResumeCopies};
use super::v2::limits::{LimitRefusal, SetLimit};
use super::v2::registry::EditRegistryV2;
use super::v2::removals::*;
use super::v2::shares::SaveSharePartitions;
use super::v2::transactions::AbortTransaction;
use super::v2::undelete::{PurgeRetainedTopics, UndeleteRefusal, UndeleteTopic};
use super::{GroupKind, Since, Version, decode_front};

/// Ties a command to the type of its outcome.
pub trait Operation: Into<Command> {
    type Outcome;

    fn outcome(outcome: Outcome) -> Option<Self::Outcome>;
}

/// What a command does to the ledger. Each is implemented beside the state that it changes.
pub trait Apply<State>: Operation {
    fn apply(self, state: &mut State) -> Self::Outcome;
}

macro_rules! commands {
    ($($name:ident -> $outcome:ty, since $version:ident;)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Command {
            $($name($name),)*
        }

        #[derive(Debug, Serialize)]
        pub enum Outcome {
            $($name($outcome),)*
        }

        impl Command {
            /// Each command's format, in the order of their tags.
            #[cfg(test)]
            pub const VERSIONS: &[Version] = &[$(Version::$version),*];

            pub fn apply<State>(self, state: &mut State) -> Outcome where $($name: Apply<State, Outcome = $outcome>,)* {
                match self {
                    $(Command::$name(command) => Outcome::$name(command.apply(state)),)*
                }
            }

            fn tag_since(&self) -> Version {
                match self {
                    $(Command::$name(_) => Version::$version,)*
                }
            }
        }

        $(
            impl From<$name> for Command {
                fn from(command: $name) -> Command {
                    Command::$name(command)
                }
            }

            impl Operation for $name {
                type Outcome = $outcome;

                fn outcome(outcome: Outcome) -> Option<$outcome> {
                    if let Outcome::$name(outcome) = outcome { Some(outcome) } else { None }
                }
            }
        )*
    };
}

// A command's position in this list is its tag in the journal, so reordering would change what stored entries mean. Add
// a new command at the end, with the newest format.
commands! {
    Commit -> Option<Vec<Committed>>, since V1;
    CreateTopic -> Result<(), TopicRefusal>, since V1;
    GrowTopic -> Result<(), TopicRefusal>, since V1;
    DeleteTopic -> Result<(), TopicRefusal>, since V1;
    AdvanceLogStart -> Result<Offset, TopicRefusal>, since V1;
    SetDocument -> bool, since V1;
    IssueProducerId -> Option<ProducerId>, since V1;
    ExpireProducers -> usize, since V1;
    ClaimGroup -> Result<(), GroupRefusal>, since V1;
    ReleaseGroups -> (), since V1;
    SaveGroup -> Result<EntryNumber, GroupRefusal>, since V1;
    DeleteGroup -> Result<(), GroupRefusal>, since V1;
    CommitOffsets -> Result<(), GroupRefusal>, since V1;
    DeleteOffsets -> Result<(), GroupRefusal>, since V1;
    InitProducer -> Result<ProducerEpoch, TransactionRefusal>, since V1;
    AddToTransaction -> Result<(), TransactionRefusal>, since V1;
    StageOffsets -> Result<Result<(), TransactionRefusal>, GroupRefusal>, since V1;
    EndTransaction -> Result<ProducerEpoch, TransactionRefusal>, since V1;
    AbortOverdue -> Vec<TransactionalId>, since V1;
    ExpireTransactionalIds -> usize, since V1;
    Reindex -> (), since V1;
    Jump -> (), since V1;
    RaiseFormat -> Version, since V1;
    EditRegistry -> Result<(), RegistryRefusal>, since V1;
    CommitInline -> Vec<BatchOutcome>, since V1;
    SetLimit -> Result<(), LimitRefusal>, since V2;
    DeleteTopicV2 -> Result<(), DeletionRefusal>, since V2;
    PurgeDeletedTopics -> (), since V2;
    ExpireProducersV2 -> usize, since V2;
    ReleaseGroupsV2 -> (), since V2;
    AbortOverdueV2 -> Vec<TransactionalId>, since V2;
    ExpireTransactionalIdsV2 -> usize, since V2;
    JumpV2 -> (), since V2;
    CommitAttached -> Vec<BatchOutcome>, since V2;
    SaveSharePartitions -> Result<(), GroupRefusal>, since V2;
    EditRegistryV2 -> Result<(), RegistryRefusal>, since V2;
    CreateCopy -> Result<(), TopicRefusal>, since V2;
    CommitCopied -> Vec<bool>, since V2;
    HaltCopy -> bool, since V2;
    ResumeCopies -> (), since V2;
    CopyOffsets -> Result<(), GroupRefusal>, since V2;
    PromoteCopies -> usize, since V2;
    CommitIceberg -> bool, since V2;
    DropIceberg -> bool, since V2;
    SetIcebergBaselines -> (), since V2;
    UndeleteTopic -> Result<(), UndeleteRefusal>, since V2;
    PurgeRetainedTopics -> Vec<bool>, since V2;
    AbortTransaction -> bool, since V2;
}

impl Since for Command {
    /// A format 1 command can carry a kind of document or group that a later format added. The command then needs that
    /// later format too, because older agents could not read what it carries.
    fn since(&self) -> Version {
        let carried = match self {
            Command::SetDocument(set) => Some(set.key.since()),
            Command::SaveGroup(save) => decode_front::<GroupKind>(&save.head).ok().map(|(kind, _)| kind.since()),
            _ => None,
        };
        self.tag_since().max(carried.unwrap_or_default())
    }
}

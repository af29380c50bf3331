//! The list of commands. Each is a struct that knows how to apply itself, in the file of the state that it changes.

use serde::{Deserialize, Serialize};

use super::Ledger;

/// What a command does to the ledger. Only `Ledger::apply` calls it.
pub trait Apply {
    type Outcome;

    fn apply(self, ledger: &mut Ledger) -> Self::Outcome;
}

/// Ties a command to the type of its outcome, for those who propose it.
pub trait Operation: Apply + Into<Command> {
    fn outcome(outcome: Outcome) -> Option<Self::Outcome>;
}

macro_rules! commands {
    ($($name:ident,)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Command {
            $($name(super::$name),)*
        }

        #[derive(Debug, Serialize)]
        pub enum Outcome {
            $($name(<super::$name as Apply>::Outcome),)*
        }

        impl Command {
            #[cfg(test)]
            pub const COUNT: usize = [$(stringify!($name),)*].len();

            pub(super) fn apply(self, ledger: &mut Ledger) -> Outcome {
                match self {
                    $(Command::$name(command) => Outcome::$name(command.apply(ledger)),)*
                }
            }
        }

        $(
            impl From<super::$name> for Command {
                fn from(command: super::$name) -> Command {
                    Command::$name(command)
                }
            }

            impl Operation for super::$name {
                fn outcome(outcome: Outcome) -> Option<Self::Outcome> {
                    if let Outcome::$name(outcome) = outcome { Some(outcome) } else { None }
                }
            }
        )*
    };
}

// A command's place in this list is its tag in the journal: add new ones at the end.
commands! {
    Commit,
    CreateTopic,
    GrowTopic,
    DeleteTopic,
    AdvanceLogStart,
    SetDocument,
    IssueProducerId,
    ExpireProducers,
    ClaimGroup,
    ReleaseGroups,
    SaveGroup,
    DeleteGroup,
    CommitOffsets,
    DeleteOffsets,
    InitProducer,
    AddToTransaction,
    StageOffsets,
    EndTransaction,
    AbortOverdue,
    ExpireTransactionalIds,
    Reindex,
    Jump,
    RaiseFormat,
    EditRegistry,
    CommitInline,
}

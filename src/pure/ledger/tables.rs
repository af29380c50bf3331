//! The list of the ledger's tables, and loading them from a checkpoint's rows.

use super::table::{AnyTable, Table};
use super::{DeletedTopic, Ledger, Partition, RetainedTopic, Topic};
use crate::pure::format::v1::rows::*;
use crate::pure::format::v2::holes::Holes;
use crate::pure::format::v2::iceberg::IcebergTable;
use crate::pure::format::v2::imports::{CopyProgress, ImportedTopic};
use crate::pure::format::v2::shares::SharePartitionRow;
use crate::pure::format::{self, RowKind, Unreadable, Version};

macro_rules! tables {
    ($($kind:ident => $name:ident: $row:ty,)*) => {
        #[derive(Debug, Default)]
        pub struct Tables {
            $(pub $name: Table<$row>,)*
        }

        impl Tables {
            pub fn all(&self) -> impl Iterator<Item = (RowKind, &dyn AnyTable)> {
                [$((RowKind::$kind, &self.$name as &dyn AnyTable),)*].into_iter()
            }

            pub fn all_mut(&mut self) -> impl Iterator<Item = &mut dyn AnyTable> {
                [$(&mut self.$name as &mut dyn AnyTable,)*].into_iter()
            }

            /// The header has no table.
            fn of_kind(&mut self, kind: RowKind) -> Option<&mut dyn AnyTable> {
                match kind {
                    RowKind::Header => None,
                    $(RowKind::$kind => Some(&mut self.$name),)*
                }
            }
        }
    };
}

tables! {
    Writer => writers: Writer,
    Topic => topics: Topic,
    Partition => partitions: Partition,
    Producer => producers: ProducerState,
    Document => documents: Document,
    Group => groups: GroupRow,
    GroupMember => members: MemberRow,
    GroupOffset => offsets: CommittedOffset,
    PendingOffsets => pending_offsets: PendingOffsets,
    TransactionalId => transaction_metadata: TransactionMetadata,
    Transaction => transactions: Transaction,
    DeletedTopic => deleted_topics: DeletedTopic,
    Holes => holes: Holes,
    SharePartition => share_partitions: SharePartitionRow,
    ImportedTopic => imported_topics: ImportedTopic,
    CopyProgress => copy_progress: CopyProgress,
    IcebergTable => iceberg: IcebergTable,
    RetainedTopic => retained_topics: RetainedTopic,
}

impl Ledger {
    /// The ledger that a checkpoint's rows describe. With no rows, it is that of an empty journal.
    pub fn from_rows(rows: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Ledger, Unreadable> {
        // Check the versions first. A later release's checkpoint may have unknown kinds of rows, and the operator
        // should be told to upgrade, not that the checkpoint is malformed.
        rows.iter().try_for_each(|(_, value)| Version::of(value).map(drop))?;
        let mut ledger = Ledger::default();
        for (key, value) in rows {
            let (kind, key) = format::decode_front(&key)?;
            match ledger.tables.of_kind(kind) {
                Some(table) => table.load(key, &value)?,
                None => (ledger.format, ledger.header) = (Version::of(&value)?, format::decode_versioned(&value)?),
            }
        }
        ledger.index_topics()?;
        ledger.index_retained_topics()?;
        ledger.count_configs();
        ledger.index_groups()?;
        ledger.index_transactions()?;
        Ok(ledger)
    }
}

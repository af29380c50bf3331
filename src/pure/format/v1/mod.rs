//! Format 1. It is released, so nothing here may gain, lose or reorder a field or a variant.

pub mod answers;
pub mod backups;
pub mod calls;
pub mod coordination;
pub mod entries;
pub mod ids;
pub mod objects;
pub mod outcomes;
pub mod rows;
pub mod snapshots;

super::layouts! {
    V1: objects::Manifest, objects::Contents, Vec<objects::Extent>, backups::BackupFrame,
    rows::Writer, rows::TopicRow, rows::PartitionRow, rows::ProducerState, rows::Document,
    rows::GroupRow, rows::MemberRow, rows::CommittedOffset, rows::PendingOffsets,
    rows::TransactionMetadata, rows::Transaction
}

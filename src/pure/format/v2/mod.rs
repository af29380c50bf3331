//! What format 2 adds to format 1, and what it lays out differently. It is released, so nothing here may gain, lose or
//! reorder a field or a variant.

pub mod attachments;
pub mod chunks;
pub mod copies;
pub mod header;
pub mod holes;
pub mod iceberg;
pub mod imports;
pub mod limits;
pub mod registry;
pub mod removals;
pub mod share_calls;
pub mod shares;
pub mod transactions;
pub mod undelete;
pub mod usage;

super::layouts! {
    V2: copies::Copies, removals::DeletedTopic, holes::Holes, shares::SharePartitionRow
}

super::layouts! {
    V2: imports::ImportedTopic, imports::CopyProgress, iceberg::IcebergTable, undelete::RetainedTopic
}

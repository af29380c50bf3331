//! What format 2 adds to format 1, and what it lays out differently.

pub mod attachments;
pub mod header;
pub mod holes;
pub mod limits;
pub mod removals;

super::layouts! {
    V2: removals::DeletedTopic, holes::Holes
}

//! Who may do what, and how much: Kafka's ACLs, roles and quotas.

mod caller;
mod entry;
mod filter;
mod grants;
pub mod numbers;
mod policy;
pub mod quota;
mod resource;
pub mod role;
mod rule;
mod since;
#[cfg(test)]
mod tests;

pub use crate::pure::format::v1::snapshots::Caller;
pub use entry::{Acl, Pattern, Permission};
pub use filter::{Filter, PatternFilter};
pub use policy::{Enforcement, Policy};
pub use resource::{Operation, Resource, ResourceType};
pub use rule::{Binding, Edit, Rule};

//! The format that rules need.
//!
//! An agent of the first release drops a rule that it cannot read, even one that denies, and later ones then allow
//! nothing. So every variant that a rule can hold is listed here, and a new one does not compile without its format.

use super::quota::QuotaKind;
use super::{Acl, Operation, Pattern, Permission, ResourceType, Rule};
use crate::pure::format::{Since, Version};

impl Since for Rule {
    fn since(&self) -> Version {
        match self {
            Rule::Acl(acl) => acl.since(),
            Rule::Binding(_) | Rule::Quota(_, QuotaKind::Produce | QuotaKind::Fetch | QuotaKind::Connect) => {
                Version::V1
            }
        }
    }
}

impl Since for Acl {
    fn since(&self) -> Version {
        use Operation::*;
        use ResourceType::*;
        match (self.resource, self.pattern, self.permission, self.operation) {
            (
                Topic | Group | Cluster | TransactionalId | DelegationToken | User,
                Pattern::Literal | Pattern::Prefixed,
                Permission::Deny | Permission::Allow,
                All | Read | Write | Create | Delete | Alter | Describe | ClusterAction | DescribeConfigs
                | AlterConfigs | IdempotentWrite | CreateTokens | DescribeTokens | TwoPhaseCommit,
            ) => Version::V1,
        }
    }
}

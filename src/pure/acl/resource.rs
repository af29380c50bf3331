//! Resources, and the operations on them. The enums' variants have Kafka's numbers, and are stored by name.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub const CLUSTER_NAME: &str = "kafka-cluster";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource<'a> {
    Cluster,
    Topic(&'a str),
    Group(&'a str),
    TransactionalId(&'a str),
}

impl<'a> Resource<'a> {
    pub fn kind(self) -> ResourceType {
        match self {
            Resource::Cluster => ResourceType::Cluster,
            Resource::Topic(_) => ResourceType::Topic,
            Resource::Group(_) => ResourceType::Group,
            Resource::TransactionalId(_) => ResourceType::TransactionalId,
        }
    }

    pub fn name(self) -> &'a str {
        match self {
            Resource::Cluster => CLUSTER_NAME,
            Resource::Topic(name) | Resource::Group(name) | Resource::TransactionalId(name) => name,
        }
    }

    /// The operations that Kafka defines for this type of resource.
    pub fn operations(self) -> &'static [Operation] {
        use Operation::*;
        match self {
            Resource::Cluster => {
                &[Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite]
            }
            Resource::Topic(_) => &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs],
            Resource::Group(_) => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Resource::TransactionalId(_) => &[Write, Describe, TwoPhaseCommit],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum ResourceType {
    Topic = 2,
    Group,
    Cluster,
    TransactionalId,
    // No request asks for these two. Their ACLs are kept, so that a Kafka cluster's can be copied whole.
    DelegationToken,
    User,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    All = 2,
    Read,
    Write,
    Create,
    Delete,
    Alter,
    Describe,
    ClusterAction,
    DescribeConfigs,
    AlterConfigs,
    IdempotentWrite,
    CreateTokens,
    DescribeTokens,
    TwoPhaseCommit,
}

impl Operation {
    /// Whether an ACL that allows this operation also allows `asked`. Do not use it for denials: as in Kafka, denying
    /// `Read` does not deny `Describe`.
    pub fn implies(self, asked: Operation) -> bool {
        use Operation::*;
        self == asked
            || matches!(
                (self, asked),
                (All, _) | (Read | Write | Delete | Alter, Describe) | (AlterConfigs, DescribeConfigs)
            )
    }
}

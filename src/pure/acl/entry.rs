//! One ACL.

use std::fmt;
use std::net::IpAddr;

use clap::ValueEnum;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::resource::CLUSTER_NAME;
use super::{Operation, ResourceType};

/// Matches everything, when it is used as a literal resource name, a user's name or a host.
pub const WILDCARD: &str = "*";

/// Ordered by resource first, which is how ACLs are listed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acl {
    pub resource: ResourceType,
    pub name: String,
    pub pattern: Pattern,
    /// Such as `User:alice`. Types other than `User`, `Group` and `Role` are kept, and match nobody.
    pub principal: String,
    pub host: String,
    pub operation: Operation,
    pub permission: Permission,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    Literal = 3,
    Prefixed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Permission {
    Deny = 2,
    Allow,
}

/// The addresses that an ACL is for.
#[derive(Clone, Copy, Debug)]
pub enum Hosts {
    All,
    Range(IpNet),
    /// Matches no address. This is what a host name becomes: Kafka accepts such an ACL too, and never resolves the
    /// name.
    None,
}

impl Hosts {
    pub fn parse(host: &str) -> Hosts {
        match host.parse::<IpAddr>() {
            Ok(address) => Hosts::Range(address.to_canonical().into()),
            Err(_) if host == WILDCARD => Hosts::All,
            Err(_) => host.parse().map_or(Hosts::None, Hosts::Range),
        }
    }

    pub fn contain(self, address: IpAddr) -> bool {
        match self {
            Hosts::All => true,
            Hosts::Range(range) => range.contains(&address),
            Hosts::None => false,
        }
    }
}

impl Acl {
    pub fn validate(&self) -> Result<(), &'static str> {
        if self.name.is_empty() {
            Err("the resource needs a name")
        } else if self.resource == ResourceType::Cluster && self.name != CLUSTER_NAME {
            Err("the cluster's name is kafka-cluster")
        } else if !self.principal.contains(':') {
            Err("a principal is a type and a name, such as User:alice")
        } else if self.host.is_empty() || (self.host.contains('/') && self.host.parse::<IpNet>().is_err()) {
            Err("a host is *, an IP address, or a range such as 10.0.0.0/8")
        } else {
            Ok(())
        }
    }

    pub fn covers(&self, name: &str) -> bool {
        match self.pattern {
            Pattern::Literal => self.name == name || self.name == WILDCARD,
            Pattern::Prefixed => name.starts_with(&self.name),
        }
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Acl { resource, name, pattern, principal, host, operation, permission } = self;
        write!(f, "{permission:?} {principal} from {host} to {operation:?} {resource:?}:{pattern:?}:{name}")
    }
}

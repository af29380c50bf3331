//! Who is asking.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

const ANONYMOUS: &str = "ANONYMOUS";

/// Groups store it for members that subscribe by pattern, so its fields are part of the storage format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Caller {
    /// Kafka's principal, without its `User:`.
    pub user: String,
    /// The groups that a token names.
    pub groups: Vec<String>,
    pub host: IpAddr,
}

impl Caller {
    pub fn user(user: impl Into<String>, host: IpAddr) -> Caller {
        Caller { user: user.into(), groups: Vec::new(), host: host.to_canonical() }
    }

    /// Whoever comes by a port that asks for no login.
    pub fn anonymous(host: IpAddr) -> Caller {
        Caller::user(ANONYMOUS, host)
    }

    pub fn is_anonymous(&self) -> bool {
        self.user == ANONYMOUS
    }
}

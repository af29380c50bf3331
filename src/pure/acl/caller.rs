//! Who is asking.

use std::net::IpAddr;

use super::Caller;

const ANONYMOUS: &str = "ANONYMOUS";

impl Caller {
    pub fn user(user: impl Into<String>, host: IpAddr) -> Caller {
        Caller { user: user.into(), groups: Vec::new(), host: host.to_canonical() }
    }

    /// The caller on a listener that asks for no login.
    pub fn anonymous(host: IpAddr) -> Caller {
        Caller::user(ANONYMOUS, host)
    }

    pub fn is_anonymous(&self) -> bool {
        self.user == ANONYMOUS
    }
}

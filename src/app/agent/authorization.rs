//! The settings of authorization, and of limits on connections.

use clap::builder::{BoolishValueParser, RangedU64ValueParser};
use clap::{ArgAction, Args};

use crate::pure::acl::Enforcement;
use crate::pure::limits::MAX_CONNECTIONS;
use crate::services::access;

#[derive(Args)]
#[command(next_help_heading = "Authorization")]
pub struct AuthorizationSettings {
    /// Whether ACLs are enforced. Then whatever no ACL allows is denied
    #[arg(long, env = "VIRGA_AUTHORIZATION", value_name = "BOOL", default_value_t = false)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new(), num_args = 0..=1, default_missing_value = "true")]
    pub authorization: bool,

    /// Who may do everything, whatever the ACLs say, such as 'User:admin;User:CN=ops,O=example'
    #[arg(long, env = "VIRGA_SUPER_USERS", value_name = "PRINCIPALS", value_delimiter = ';', value_parser = user)]
    pub super_users: Vec<String>,

    /// The Kafka connections that one address may have open to this agent
    #[arg(long, env = "VIRGA_MAX_CONNECTIONS_PER_IP", value_name = "COUNT", default_value_t = MAX_CONNECTIONS)]
    #[arg(value_parser = connections())]
    pub max_connections_per_ip: usize,

    /// The Kafka connections that one user may have open to this agent. Super users are not limited
    #[arg(long, env = "VIRGA_MAX_CONNECTIONS_PER_USER", value_name = "COUNT", default_value_t = MAX_CONNECTIONS)]
    #[arg(value_parser = connections())]
    pub max_connections_per_user: usize,
}

impl AuthorizationSettings {
    pub fn access(&self) -> access::Settings {
        access::Settings {
            enforcement: Enforcement {
                is_on: self.authorization,
                super_users: self.super_users.iter().cloned().collect(),
            },
            connections_per_address: self.max_connections_per_ip,
            connections_per_user: self.max_connections_per_user,
        }
    }
}

fn connections() -> RangedU64ValueParser<usize> {
    (1..=MAX_CONNECTIONS as u64).into()
}

fn user(principal: &str) -> Result<String, &'static str> {
    match principal.trim().strip_prefix("User:") {
        Some(name) if name.contains(",User:") => Err("separate the principals with ';'"),
        None | Some("" | "*") => Err("write it as User:NAME"),
        Some(name) => Ok(name.into()),
    }
}

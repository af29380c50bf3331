//! The settings for logging in.

use std::net::SocketAddr;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use clap::Args;

use super::broker_configs::Named;
use super::issuers::IssuerSettings;
use super::tls::TlsSettings;
use super::values::interval;
use crate::io::tls::Tls;
use crate::pure::limits::USER_NAME_BYTES;
use crate::runtime::text;
use crate::services::access::audit;
use crate::services::journal::Journal;
use crate::services::login::{Gate, Mechanism, Policy, Protocol, users};

/// No flag takes the password itself, since any user of a machine can read command lines.
const FIRST_PASSWORD: &str = "VIRGA_FIRST_PASSWORD";

#[derive(Args)]
#[command(next_help_heading = "Logins")]
pub struct SecuritySettings {
    /// What Kafka clients must speak: PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL
    #[arg(long, env = "VIRGA_SECURITY_PROTOCOL", value_name = "PROTOCOL", default_value = "PLAINTEXT")]
    pub security_protocol: Protocol,

    /// The same for the HTTP port, where SASL stands for an Authorization header [default: as --security-protocol]
    #[arg(long, env = "VIRGA_HTTP_SECURITY_PROTOCOL", value_name = "PROTOCOL")]
    http_security_protocol: Option<Protocol>,

    /// The mechanisms on offer [default: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, and OAUTHBEARER and GSSAPI if they are set up]
    #[arg(long, env = "VIRGA_SASL_MECHANISMS", value_name = "NAMES", value_delimiter = ',')]
    sasl_mechanisms: Vec<Mechanism>,

    /// A user to create if the cluster has none. The password is in --first-password-file or $VIRGA_FIRST_PASSWORD
    #[arg(long, env = "VIRGA_FIRST_USER", value_name = "NAME")]
    first_user: Option<String>,

    /// A file that holds the password of --first-user
    #[arg(long, env = "VIRGA_FIRST_PASSWORD_FILE", value_name = "FILE", requires = "first_user")]
    #[arg(hide_env_values = true)]
    first_password_file: Option<PathBuf>,

    /// How long a new connection has for logging in
    #[arg(long, env = "VIRGA_LOGIN_TIMEOUT", value_name = "DURATION", default_value = "10s", value_parser = interval)]
    login_timeout: Duration,

    /// How soon a connection must log in again, as Kafka's connections.max.reauth.ms [default: never]
    #[arg(long, env = "VIRGA_SESSION_LIFETIME", value_name = "DURATION", value_parser = interval)]
    session_lifetime: Option<Duration>,

    #[command(flatten)]
    tls: TlsSettings,

    #[command(flatten)]
    issuers: IssuerSettings,
}

/// The settings once they are checked, and their files read.
pub struct Security {
    pub policy: Policy,
    pub tls: Option<Arc<Tls>>,
    pub first_user: Option<FirstUser>,
}

pub struct FirstUser {
    name: String,
    password: Vec<u8>,
}

impl SecuritySettings {
    pub async fn load(&self) -> anyhow::Result<Security> {
        let tokens = self.issuers.tokens()?;
        let kerberos = self.issuers.kerberos()?;
        let missing_flag = |mechanism: &Mechanism| match mechanism {
            Mechanism::OAuthBearer if tokens.is_none() => Some("--oauth-jwks"),
            Mechanism::Gssapi if kerberos.is_none() => Some("--kerberos-service"),
            _ => None,
        };
        if let Some(flag) = self.sasl_mechanisms.iter().find_map(missing_flag) {
            bail!("--sasl-mechanisms names a mechanism that needs {flag}");
        }
        let is_wanted =
            |mechanism: &Mechanism| self.sasl_mechanisms.is_empty() || self.sasl_mechanisms.contains(mechanism);
        let policy = Policy {
            mechanisms: Mechanism::ALL.into_iter().filter(|it| is_wanted(it) && missing_flag(it).is_none()).collect(),
            subject_rules: self.tls.tls_principal_rules.clone(),
            tokens,
            kerberos,
            timeout: self.login_timeout,
            session_lifetime: self.session_lifetime,
        };
        let first_user = self.first_user.as_deref().map(|name| self.first_user(name)).transpose()?;
        Ok(Security { policy, tls: self.tls.load().await?, first_user })
    }

    pub(super) fn broker_configs(&self) -> Named {
        [self.tls.broker_configs(), self.issuers.broker_configs()].concat()
    }

    pub fn http_protocol(&self) -> Protocol {
        self.http_security_protocol.unwrap_or(self.security_protocol)
    }

    fn first_user(&self, name: &str) -> anyhow::Result<FirstUser> {
        ensure!((1..=USER_NAME_BYTES).contains(&name.len()), "--first-user must have 1 to {USER_NAME_BYTES} bytes");
        let mut password = match (&self.first_password_file, std::env::var_os(FIRST_PASSWORD)) {
            (Some(file), _) => text::read(file, "--first-password-file")?.into_bytes(),
            (None, Some(password)) => password.into_vec(),
            (None, None) => bail!("--first-user needs a password; put it in --first-password-file or {FIRST_PASSWORD}"),
        };
        while password.pop_if(|byte| b"\r\n".contains(byte)).is_some() {}
        ensure!(!password.is_empty(), "the password of --first-user is empty");
        Ok(FirstUser { name: name.into(), password })
    }
}

impl Security {
    pub fn gate(&self, protocol: Protocol) -> anyhow::Result<Gate> {
        ensure!(!protocol.has_tls() || self.tls.is_some(), "the protocol {protocol} needs --tls-cert and --tls-key");
        Ok(Gate { protocol, tls: self.tls.clone().filter(|_| protocol.has_tls()) })
    }
}

impl FirstUser {
    pub async fn create(self, journal: &Journal) -> anyhow::Result<()> {
        let created = users::create_first(journal, &self.name, &self.password).await;
        if created.map_err(|error| anyhow!("cannot create --first-user: {error}"))? {
            tracing::info!(target: audit::TARGET, audit = "change", subject = self.name, "created the first user");
        }
        Ok(())
    }
}

/// `port` is such as "the listener default", and `flag` is what would close it.
pub fn warn_if_exposed(port: &str, bound: SocketAddr, gate: &Gate, flag: &str) {
    if let Some(lack) = exposure(bound, gate) {
        tracing::warn!(%bound, protocol = %gate.protocol, "{port} is not on loopback, and {lack}; see {flag}");
    }
}

fn exposure(bound: SocketAddr, gate: &Gate) -> Option<&'static str> {
    match gate {
        _ if bound.ip().to_canonical().is_loopback() => None,
        _ if gate.is_open() => Some("asks for no login"),
        Gate { tls: None, .. } => Some("takes logins without TLS"),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_port_beyond_loopback_is_exposed() {
        for (bound, protocol, lack) in [
            ("127.0.0.2:1", Protocol::Plaintext, None),
            ("[::ffff:127.0.0.1]:1", Protocol::SaslPlaintext, None),
            ("0.0.0.0:1", Protocol::Plaintext, Some("asks for no login")),
            ("[::]:1", Protocol::SaslPlaintext, Some("takes logins without TLS")),
        ] {
            assert_eq!(exposure(bound.parse().unwrap(), &Gate { protocol, tls: None }), lack, "{bound}");
        }
    }
}

//! The settings for logins that another service vouches for: OAuth and Kerberos.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::broker_configs::Named;
use super::values::interval;
use crate::services::login::{Kerberos, Keys, Tokens};

#[derive(Args)]
#[command(next_help_heading = "OAuth and Kerberos")]
pub struct IssuerSettings {
    /// Offer OAUTHBEARER, with the issuer's keys at this https:// URL or in this file
    #[arg(long, env = "VIRGA_OAUTH_JWKS", value_name = "URL", hide_env_values = true)]
    #[arg(requires_all = ["oauth_issuer", "oauth_audience"])]
    oauth_jwks: Option<String>,

    /// What a token's `iss` must be
    #[arg(long, env = "VIRGA_OAUTH_ISSUER", value_name = "ISSUER", requires = "oauth_jwks")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    oauth_issuer: Option<String>,

    /// A token's `aud` must hold one of these
    #[arg(long, env = "VIRGA_OAUTH_AUDIENCE", value_name = "NAMES", value_delimiter = ',', requires = "oauth_jwks")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    oauth_audience: Vec<String>,

    /// The claim that must hold an --oauth-audience. Amazon Cognito's access tokens have no `aud`, and need `client_id`
    #[arg(long, env = "VIRGA_OAUTH_AUDIENCE_CLAIM", value_name = "CLAIM", default_value = "aud")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    oauth_audience_claim: String,

    /// The claim that names the user
    #[arg(long, env = "VIRGA_OAUTH_USER_CLAIM", value_name = "CLAIM", default_value = "sub")]
    oauth_user_claim: String,

    /// The claim that lists the user's groups. Dots lead into nested claims
    #[arg(long, env = "VIRGA_OAUTH_GROUPS_CLAIM", value_name = "CLAIM", default_value = "groups")]
    oauth_groups_claim: String,

    /// How often the keys are read again, and so how long a withdrawn one is still trusted
    #[arg(long, env = "VIRGA_OAUTH_JWKS_INTERVAL", value_name = "DURATION", default_value = "5m", value_parser = interval)]
    oauth_jwks_interval: Duration,

    /// Offer GSSAPI as this service, usually `kafka`, with the keytab in $KRB5_KTNAME. It needs the feature `gssapi`
    #[arg(long, env = "VIRGA_KERBEROS_SERVICE", value_name = "NAME")]
    kerberos_service: Option<String>,

    /// How a Kerberos principal names a user, as Kafka's sasl.kerberos.principal.to.local.rules
    #[arg(long, env = "VIRGA_KERBEROS_RULES", value_name = "RULES", default_value = "DEFAULT")]
    kerberos_rules: String,
}

impl IssuerSettings {
    pub(super) fn broker_configs(&self) -> Named {
        let mut configs = vec![
            ("sasl.kerberos.principal.to.local.rules", self.kerberos_rules.clone()),
            ("sasl.oauthbearer.sub.claim.name", self.oauth_user_claim.clone()),
        ];
        configs.extend(self.kerberos_service.clone().map(|service| ("sasl.kerberos.service.name", service)));
        configs.extend(self.oauth_issuer.clone().map(|issuer| ("sasl.oauthbearer.expected.issuer", issuer)));
        if let Some(keys) = &self.oauth_jwks {
            configs.extend([
                ("sasl.oauthbearer.expected.audience", self.oauth_audience.join(",")),
                ("sasl.oauthbearer.jwks.endpoint.refresh.ms", self.oauth_jwks_interval.as_millis().to_string()),
                ("sasl.oauthbearer.jwks.endpoint.url", without_secrets(keys)),
            ]);
        }
        configs
    }

    pub fn tokens(&self) -> anyhow::Result<Option<Tokens>> {
        let Some((keys, issuer)) = self.oauth_jwks.as_ref().zip(self.oauth_issuer.clone()) else { return Ok(None) };
        Ok(Some(Tokens {
            keys: Keys::new(keys, self.oauth_jwks_interval)?,
            issuer,
            audiences: self.oauth_audience.clone(),
            audience_claim: self.oauth_audience_claim.clone(),
            user_claim: self.oauth_user_claim.clone(),
            groups_claim: self.oauth_groups_claim.clone(),
        }))
    }

    pub fn kerberos(&self) -> anyhow::Result<Option<Arc<Kerberos>>> {
        self.kerberos_service
            .as_ref()
            .map(|service| Kerberos::new(service, &self.kerberos_rules).map(Arc::new))
            .transpose()
    }
}

/// A URL without its user, password and query. Anything else is the path of a file.
fn without_secrets(keys: &str) -> String {
    match url::Url::parse(keys) {
        Ok(url) if url.has_host() => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Ok(url) => format!("file:{}", url.path()),
        Err(_) => format!("file:{keys}"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_described_url_of_the_keys_holds_no_secret() {
        let described = super::without_secrets("https://user:secret@issuer.example:8443/keys?token=secret");
        assert_eq!(described, "https://issuer.example:8443/keys");
    }
}

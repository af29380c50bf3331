//! Tokens for RDS's IAM authentication. One is a URL without its scheme, signed with the agent's AWS credentials.

use std::time::{Duration, SystemTime};

use anyhow::ensure;
use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::postgres::{PgConnectOptions, PgSslMode};

use crate::io::bucket::AwsIdentity;

/// The longest that RDS accepts. A token is checked only at the login.
const TOKEN_LIFE: Duration = Duration::from_secs(900);
/// All but the characters that AWS's signatures leave as they are.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The server asks for the token as a plain password, so it is sent only through TLS.
pub async fn with_token(options: PgConnectOptions, aws: &AwsIdentity) -> anyhow::Result<PgConnectOptions> {
    let mode = options.get_ssl_mode();
    ensure!(!matches!(mode, PgSslMode::Disable), "--metadata-rds-iam needs TLS, which sslmode turns off");
    let mode = if matches!(mode, PgSslMode::Allow | PgSslMode::Prefer) { PgSslMode::Require } else { mode };

    let held = aws.credentials.get_credential().await.map_err(|error| anyhow::anyhow!("{error}"))?;
    let identity = Credentials::new(&held.key_id, &held.secret_key, held.token.clone(), None, "virga").into();
    let mut settings = SigningSettings::default();
    settings.expires_in = Some(TOKEN_LIFE);
    settings.signature_location = SignatureLocation::QueryParams;
    let (host, port) = (options.get_host(), options.get_port());
    let signing = SigningParams::builder()
        .identity(&identity)
        .region(region_of(host).unwrap_or(&aws.region))
        .name("rds-db")
        .time(SystemTime::now())
        .settings(settings)
        .build()?;

    let mut token =
        format!("{host}:{port}/?Action=connect&DBUser={}", utf8_percent_encode(options.get_username(), ESCAPED));
    let request =
        SignableRequest::new("GET", format!("https://{token}"), std::iter::empty(), SignableBody::Bytes(&[]))?;
    for (name, value) in sign(request, &signing.into())?.output().params() {
        token += &format!("&{name}={}", utf8_percent_encode(value, ESCAPED));
    }
    Ok(options.ssl_mode(mode).password(&token))
}

/// The database may be in another region than the bucket, and its endpoint names it.
fn region_of(host: &str) -> Option<&str> {
    let (rest, _) = host.split_once(".rds.amazonaws.com")?;
    Some(rest.rsplit_once('.')?.1)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_endpoint_names_its_region() {
        for (host, region) in [
            ("virga.c9akciq32.eu-west-1.rds.amazonaws.com", Some("eu-west-1")),
            ("virga.cluster-c9akciq32.us-gov-west-1.rds.amazonaws.com", Some("us-gov-west-1")),
            ("db.example.com", None),
        ] {
            assert_eq!(super::region_of(host), region);
        }
    }
}

//! Reading libpq's form of URL, which may list several hosts.
//!
//! No message here quotes the URL: in a malformed one, any part may be a piece of the password.

#[cfg(test)]
mod tests;

use anyhow::{Context, anyhow, bail, ensure};
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

const FILES: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];
const OTHER_PARAMETERS: [&str; 8] =
    ["sslmode", "user", "password", "dbname", "host", "port", "application_name", "options"];

/// How to reach each of the hosts.
pub fn parse(text: &str) -> anyhow::Result<Vec<PgConnectOptions>> {
    let text = text.trim();
    let rest = text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")).ok_or_else(malformed)?;
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, database) = rest.split_once('/').unwrap_or((rest, ""));
    let (user, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
    // An unescaped separator ends a password early. Parts of it would pass for the host or database, which errors name.
    if database.contains('@') || text.contains('#') || (database.is_empty() && query.contains('@')) {
        return Err(malformed());
    }

    let query = Query::parse(query)?;
    let hosts: Vec<_> =
        if hosts.is_empty() && query.get("host").is_some() { vec!["localhost"] } else { hosts.split(',').collect() };
    let overrides = || [query.get("host"), query.get("port")].into_iter().flatten();
    ensure!(
        overrides().all(|value| hosts.len() == 1 && !value.contains(',')),
        "--metadata takes several hosts only as postgres://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE"
    );
    let options = |host| {
        let url = Url::parse(&format!("postgres://{user}@{host}/{database}")).ok().filter(Url::has_host);
        query.apply(url.ok_or_else(malformed)?)
    };
    hosts.into_iter().map(options).collect()
}

fn malformed() -> anyhow::Error {
    anyhow!(
        "--metadata is not a PostgreSQL URL; write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
         and percent-encode any / ? # or % in the password"
    )
}

/// The parameters to pass on to the driver. It would log one that it does not know, value and all, and then ignore it,
/// so that a misspelt `sslmode` would cost the encryption.
struct Query(Vec<(String, String)>);

impl Query {
    fn parse(text: &str) -> anyhow::Result<Query> {
        let mut kept = Vec::new();
        // To libpq a plus sign is not a space.
        for (name, value) in url::form_urlencoded::parse(text.replace('+', "%2B").as_bytes()).into_owned() {
            match (name.as_str(), value.as_str()) {
                ("target_session_attrs", "any" | "read-write" | "primary") | ("connect_timeout", _) => continue,
                ("target_session_attrs", _) => {
                    bail!("Virga needs the primary; take target_session_attrs out of --metadata")
                }
                ("sslmode", mode) if mode.parse::<PgSslMode>().is_err() => {
                    bail!("sslmode in --metadata must be disable, prefer, require, verify-ca or verify-full")
                }
                ("sslrootcert", "system") => {}
                (name, path) if FILES.contains(&name) => {
                    std::fs::File::open(path).with_context(|| format!("cannot read {name} of --metadata"))?;
                }
                (name, _) if OTHER_PARAMETERS.contains(&name) => {}
                _ => bail!(
                    "--metadata has a parameter other than {}, {}; check the spelling",
                    FILES.join(", "),
                    OTHER_PARAMETERS.join(", ")
                ),
            }
            kept.push((name, value));
        }
        Ok(Query(kept))
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(present, _)| present == name).map(|(_, value)| value.as_str())
    }

    fn apply(&self, mut url: Url) -> anyhow::Result<PgConnectOptions> {
        url.query_pairs_mut()
            .extend_pairs(self.0.iter().filter(|(name, value)| name != "sslrootcert" || value != "system"));
        let options = PgConnectOptions::from_url(&url).map_err(|_| malformed())?;
        // Whoever names a CA expects it to be checked, as libpq does. The driver would accept any certificate.
        let inherited = std::env::var("PGSSLROOTCERT").ok();
        let mode = match (options.get_ssl_mode(), self.get("sslrootcert").or(inherited.as_deref())) {
            (mode @ PgSslMode::Disable, _) | (mode, None) => mode,
            (PgSslMode::VerifyFull, _) | (_, Some("system")) => PgSslMode::VerifyFull,
            (_, Some(_)) => PgSslMode::VerifyCa,
        };
        let name = options.get_application_name().unwrap_or("virga").to_owned();
        // PgBouncer turns away a client that sends extra_float_digits.
        Ok(options.ssl_mode(mode).application_name(&name).extra_float_digits(None).disable_statement_logging())
    }
}

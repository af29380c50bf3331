//! Reading libpq's form of URL, which may list several hosts.
//!
//! Messages name only parameters that are known. In a malformed URL, any other part may be a piece of the password.

mod parameters;
#[cfg(test)]
mod tests;

use anyhow::{Context, anyhow, bail, ensure};
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use parameters::Verdict;

/// How to reach each of the hosts.
pub fn parse(text: &str) -> anyhow::Result<Vec<PgConnectOptions>> {
    let text = text.trim();
    ensure!(!text.starts_with("jdbc:"), "--metadata is a JDBC URL; take jdbc: off its front");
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
    let overrides = || ["host", "hostaddr", "port"].into_iter().filter_map(|name| query.get(name));
    ensure!(
        overrides().all(|value| hosts.len() == 1 && !value.contains(',')),
        "--metadata takes several hosts only as postgres://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE"
    );
    parameters::warn_of_variables(|name| query.get(name).is_some());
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
            match parameters::judge(&name, &value) {
                Verdict::Keep => kept.push((name, value)),
                Verdict::File => {
                    std::fs::File::open(&value).with_context(|| format!("cannot read {name} of --metadata"))?;
                    kept.push((name, value));
                }
                // First, so that an `sslmode` overrides it wherever that stands.
                Verdict::RequireTls => kept.insert(0, ("sslmode".into(), "require".into())),
                Verdict::Ignore => {}
                Verdict::Refuse(reason) => bail!("cannot use {name} of --metadata: {reason}"),
                Verdict::Unknown => {
                    bail!("--metadata has a parameter that neither Virga nor libpq knows; check the spelling")
                }
            }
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

//! First-contact errors: one line that names the cause and the fix, and no password.

use std::io::ErrorKind;

use anyhow::anyhow;

use super::hosts::{Host, Hosts};
use crate::io::metastore::StoreError;

pub fn explain(hosts: &Hosts, failures: &[(Host, StoreError)]) -> anyhow::Error {
    let describe =
        |(host, error): &(Host, StoreError)| format!("at {}: {}; {}", hosts.name(*host), cause(error), fix(error));
    anyhow!("cannot use PostgreSQL {}", failures.iter().map(describe).collect::<Vec<_>>().join("; nor "))
}

fn cause(error: &StoreError) -> String {
    match error {
        StoreError::Sql(sqlx::Error::Database(refusal)) => refusal.message().replace(char::is_control, " "),
        _ => error.to_string(),
    }
}

fn fix(error: &StoreError) -> &'static str {
    const TLS: &str = "check sslmode and sslrootcert in --metadata, and that the certificate names this host";
    match error {
        StoreError::Sql(sqlx::Error::Database(refusal)) => match refusal.code().as_deref() {
            Some("28P01") => "check the user and password in --metadata",
            Some("28000") => "check the user and sslmode in --metadata against pg_hba.conf",
            Some("3D000") => "create the database, or name another in --metadata",
            Some("42501") => "grant this user CREATE on the database, or make it the owner of Virga's schema",
            Some("53300") => "raise max_connections",
            Some("57P03") => "try again once it has started",
            // The one code that PgBouncer has for everything.
            Some("08P01") => "check the user, password and database in --metadata against the pooler's settings",
            _ => "Virga needs PostgreSQL 14 or later, and a schema of its own",
        },
        StoreError::Sql(sqlx::Error::Migrate(_)) => "give Virga a schema of its own with --metadata-schema",
        StoreError::Sql(sqlx::Error::Tls(_) | sqlx::Error::Configuration(_)) => TLS,
        // How rustls reports a certificate that it does not accept.
        StoreError::Sql(sqlx::Error::Io(error)) if error.kind() == ErrorKind::InvalidData => TLS,
        StoreError::Standby => "point --metadata at the primary",
        StoreError::SharedSessions => "set pool_mode = session for Virga's database, or connect directly",
        _ => "check that it is running and that --metadata names its host and port",
    }
}

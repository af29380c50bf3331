//! Errors on connecting: one line that names the cause and the fix, and no password.

use std::io::ErrorKind;

use anyhow::anyhow;

use super::Password;
use super::hosts::{Host, Hosts};
use crate::io::metastore::{Refusal, StoreError};

pub fn explain(hosts: &Hosts, failures: &[(Host, StoreError)]) -> anyhow::Error {
    let describe = |(host, error): &(Host, StoreError)| match error.refusal() {
        Some(refusal) => format!("at {}: {refusal}", hosts.name(*host)),
        None => format!("at {}: {error}; {}", hosts.name(*host), fix(error)),
    };
    anyhow!("cannot use PostgreSQL {}", failures.iter().map(describe).collect::<Vec<_>>().join("; nor "))
}

/// Tells a server that turned a new connection away from one that is not there.
pub fn classify(error: sqlx::Error, password: &Password) -> StoreError {
    let code = error.as_database_error().and_then(|error| error.code()).unwrap_or_default().into_owned();
    let error = StoreError::Sql(error);
    let cause = error.to_string();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| cause.to_lowercase().contains(phrase));
    // PgBouncer has one code for everything, and Supabase's pooler another, so only their words tell.
    let is_pooler = matches!(&*code, "08P01" | "XX000");
    if code == "53300" || (is_pooler && says(&["no more connections", "max client"])) {
        let fix = "raise max_connections, or the limit of this user, database or pooler: an agent needs 4 connections, and up to 12 when busy";
        return StoreError::TooManyConnections(Refusal { cause, fix });
    }
    let fix = match &*code {
        "28P01" => password.fix(),
        // RDS checks its tokens through PAM.
        "28000" if says(&["pam authentication"]) => password.fix(),
        "28000" => "check the user and sslmode in --metadata against pg_hba.conf",
        "3D000" => "create the database, or name another in --metadata",
        "42501" => "grant this user CONNECT on the database",
        _ if is_pooler && says(&["authentication failed", "no such user", "no such database", "user not found"]) => {
            "check the user, password and database in --metadata against the pooler's settings"
        }
        _ => return error,
    };
    StoreError::LoginRefused(Refusal { cause, fix })
}

fn fix(error: &StoreError) -> &'static str {
    const TLS: &str = "check sslmode and sslrootcert in --metadata, and that the certificate names this host";
    match error {
        StoreError::Sql(sqlx::Error::Database(refusal)) => match refusal.code().as_deref() {
            Some("42501") => {
                "grant this user CREATE on the database, or make it the owner of Virga's schema and its tables"
            }
            Some("55P03" | "40P01") => {
                "the tables cannot be upgraded while another session holds them, so start again once pg_dump or a backup has ended"
            }
            Some("57P03") => "try again once it has started",
            Some("08P01") => "check the user, password and database in --metadata against the pooler's settings",
            _ => "Virga needs PostgreSQL 14 or later, and a schema of its own",
        },
        StoreError::Sql(sqlx::Error::Migrate(_)) => "give Virga a schema of its own with --metadata-schema",
        // rustls cannot read such a certificate at all, so it fails even where nothing is to be verified.
        StoreError::Sql(error) if error.to_string().contains("UnsupportedCertVersion") => {
            "a certificate is X.509 version 1, which Virga cannot read: issue it again as version 3, by giving openssl a subjectAltName, or do without encryption by sslmode=disable"
        }
        StoreError::Sql(sqlx::Error::Tls(_) | sqlx::Error::Configuration(_)) => TLS,
        // How rustls reports a certificate that it does not accept.
        StoreError::Sql(sqlx::Error::Io(error)) if error.kind() == ErrorKind::InvalidData => TLS,
        StoreError::Standby => "point --metadata at the primary",
        StoreError::SharedSessions => {
            "set pool_mode = session for Virga's database, or connect directly: on Neon without -pooler in the host, on Supabase and Azure at port 5432"
        }
        _ => "check that it is running and that --metadata names its host and port",
    }
}

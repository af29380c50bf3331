//! What becomes of each parameter that libpq knows, or that providers put in the URLs that they hand out.
//!
//! One that only tunes a client is ignored. One that asks for protection which the driver cannot give is refused.

use sqlx::postgres::PgSslMode;

pub enum Verdict {
    /// The driver knows it.
    Keep,
    /// The same, and its value names a file.
    File,
    /// An older spelling of `sslmode=require`.
    RequireTls,
    Ignore,
    /// With the cause and the way round.
    Refuse(&'static str),
    Unknown,
}

pub fn judge(name: &str, value: &str) -> Verdict {
    use Verdict::*;
    match (name, value) {
        ("user" | "password" | "dbname" | "host" | "hostaddr" | "port" | "application_name" | "options", _) => Keep,
        ("sslmode", mode) if mode.parse::<PgSslMode>().is_ok() => Keep,
        ("sslmode", _) => Refuse("it must be disable, prefer, require, verify-ca or verify-full"),
        ("sslrootcert", "system") => Keep,
        ("sslrootcert" | "sslcert" | "sslkey", _) => File,
        ("ssl", "true" | "require") | ("requiressl", "1") => RequireTls,
        ("ssl", "false") | ("requiressl", "0") => Ignore,
        ("ssl" | "requiressl", _) => Refuse("use sslmode in its place"),

        ("target_session_attrs", "any" | "read-write" | "primary") => Ignore,
        ("target_session_attrs", _) => Refuse("Virga needs the primary; take it out"),
        ("channel_binding" | "gssencmode", "disable" | "prefer") => Ignore,
        ("channel_binding", _) => Refuse(
            "Virga's driver has no channel binding; take it out and set sslmode=verify-full, which also keeps out a server that poses as yours",
        ),
        ("gssencmode", _) => Refuse("Virga's driver has no GSSAPI encryption; take it out and set sslmode=verify-full"),
        ("require_auth" | "requirepeer", _) => Refuse(
            "Virga's driver cannot check this; take it out, and set sslmode=verify-full to be sure of the server",
        ),
        // The driver speaks TLS 1.2 and 1.3, and takes the newest that the server has.
        ("ssl_min_protocol_version", "TLSv1" | "TLSv1.1" | "TLSv1.2") | ("ssl_max_protocol_version", "TLSv1.3") => {
            Ignore
        }
        ("ssl_min_protocol_version" | "ssl_max_protocol_version", _) => {
            Refuse("Virga's driver takes TLS 1.2 and 1.3; take it out, and set it on the server")
        }
        ("sslcrl" | "sslcrldir", _) => Refuse(
            "Virga's driver reads no revocation lists; take it out, and give the server short-lived certificates",
        ),
        ("sslcertmode", "allow") => Ignore,
        ("sslcertmode", _) => Refuse("a certificate is sent if sslcert names one and the server asks; take it out"),
        ("sslpassword", _) => Refuse("Virga cannot decrypt sslkey; take it out, and decrypt the key with openssl pkey"),
        ("passfile", _) => Refuse("put the password alone in a file, and name that with --metadata-password-file"),
        ("service", _) => Refuse("Virga reads no service file; write the host, user and database into the URL"),
        ("schema" | "currentSchema" | "search_path", _) => Refuse("take it out, and use --metadata-schema"),
        ("cloudSqlInstance" | "socketFactory" | "unix_sock", _) => Refuse(
            "Virga has no Cloud SQL connector; run the Cloud SQL Auth Proxy, and name its port, or its folder as host=/cloudsql/INSTANCE",
        ),

        // Virga has its own timeouts and probes, always speaks UTF-8, and asks all hosts at once.
        ("connect_timeout" | "tcp_user_timeout" | "client_encoding" | "load_balance_hosts", _)
        | ("keepalives" | "keepalives_idle" | "keepalives_interval" | "keepalives_count", _)
        | ("fallback_application_name" | "sslsni" | "sslcompression" | "sslnegotiation", _) => Ignore,
        // For Prisma and Supabase's own statistics. Whether a pooler will do is found out by trying it.
        ("pgbouncer" | "connection_limit" | "pool_timeout" | "supa", _) => Ignore,
        _ => Unknown,
    }
}

/// libpq's variables that ask for protection, with their parameters. The driver passes over all but a valid `PGSSLMODE`.
const VARIABLES: [(&str, &str); 9] = [
    ("PGSSLMODE", "sslmode"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGGSSENCMODE", "gssencmode"),
    ("PGREQUIREAUTH", "require_auth"),
    ("PGREQUIREPEER", "requirepeer"),
    ("PGSSLMINPROTOCOLVERSION", "ssl_min_protocol_version"),
    ("PGSSLCERTMODE", "sslcertmode"),
    ("PGSSLCRL", "sslcrl"),
    ("PGSSLCRLDIR", "sslcrldir"),
];

/// Only warns, since the variables may be meant for another program on this machine.
pub fn warn_of_variables(is_in_url: impl Fn(&str) -> bool) {
    for (variable, name) in VARIABLES.into_iter().filter(|(_, name)| !is_in_url(name)) {
        let value = std::env::var(variable).ok().filter(|value| !value.is_empty());
        if let Some(Verdict::Refuse(reason)) = value.map(|value| judge(name, &value)) {
            tracing::warn!("{variable} has no effect: {reason}");
        }
    }
}

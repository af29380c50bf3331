//! PostgreSQL as people have it: shared, encrypted, replicated, pooled, published, and short of connections.

mod connections;
mod failover;
mod long;
pub mod main_job;
mod passwords;
mod pgbouncer;
mod publications;
mod rds;
mod sharing;
mod snapshots;
mod tls;

use crate::support::{Agent, Batch, Database, Launch, eventually, unique};

/// Writes through one agent and reads through another.
#[track_caller]
fn assert_serves(writer: &Agent, reader: &Agent) {
    let topic = unique("topic");
    writer.client().create_topic(&topic, 1);
    assert_eq!(writer.client().produce(&topic, 0, Batch::of(["hello"])), Ok(0));
    assert_eq!(reader.client().fetch_values(&topic, 0), ["hello"]);
}

/// The agent must end with one line that has all these phrases and no password.
#[track_caller]
pub fn assert_refused(launch: Launch, phrases: &[&str]) {
    let exit = launch.without("--log-format").run();
    let line = exit.stderr.trim_end();
    assert_eq!(exit.status.code(), Some(1), "{line}");
    assert!(phrases.iter().all(|phrase| line.contains(phrase)), "{line}");
    assert!(!line.contains('\n') && !line.contains("secret"), "{line}");
}

/// Agents also poll, so nothing else would show that they no longer listen. The server does not say who listens,
/// so this goes by each session's last statement.
#[track_caller]
fn await_listeners(database: &Database, count: usize) {
    let listeners = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'virga' AND query ~ '^(LISTEN |SELECT 1$)'";
    eventually("every agent listens", || database.sql(listeners) == count.to_string());
}

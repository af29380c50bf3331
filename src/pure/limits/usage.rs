//! Counting who uses the cluster. All of it is outside the memory budget. A row takes about 270 bytes and its names.

use std::time::Duration;

use super::MIB;

/// How often an agent moves what it has counted into its books, and the time between two points of a plot.
pub const USAGE_STEP: Duration = Duration::from_secs(5);
/// How far back the plots go.
pub const USAGE_HISTORY: Duration = Duration::from_secs(3600);
/// A window is so many periods, of which the last is still running. More would make its length vary less, and take
/// more memory.
pub const USAGE_PERIODS: u32 = 6;
/// The rows of a table that is being counted or added up. It is more than an agent has connections, so only clients
/// that keep changing their ids can fill it.
pub const USAGE_OPEN_ROWS: usize = 20_000;
/// A period keeps so many of its busiest topics, and so many users and clients, and adds up the rest.
pub const USAGE_TOPICS: usize = 4000;
pub const USAGE_CLIENTS: usize = 1000;
/// The largest `--topic-metrics`.
pub const MAX_TOPIC_METRICS: u32 = 10_000;
/// An agent that takes longer to report its usage is shown as missing. A stopping agent waits as long for another to
/// take its books.
pub const USAGE_PATIENCE: Duration = Duration::from_secs(2);
/// How many requests may be asking the other agents at once. Each holds a sum of all their tables.
pub const USAGE_SURVEYS: usize = 8;
/// What one agent adds of its clients' pushed metrics to the list of the whole cluster's connections.
pub const LISTED_PUSH_BYTES: usize = MIB;
/// An agent whose heartbeats have stopped without its leaving is shown as missing for this long, as long as its usage
/// would have counted.
pub const MISSING_AGENT_NOTICE: Duration = USAGE_HISTORY;
/// While the live agents stay the same, the database is asked for the missing ones at most this often.
pub const MISSING_AGENT_CHECK: Duration = Duration::from_secs(10);

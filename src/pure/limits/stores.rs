//! The database and the bucket.

use std::time::Duration;

/// The driver has no TCP keepalive, so silence is the only sign of a lost database.
pub const DATABASE_TIMEOUT: Duration = Duration::from_secs(3);
/// For work that grows with the cluster: migrating, and loading or writing a checkpoint.
pub const DATABASE_BULK_TIMEOUT: Duration = Duration::from_secs(120);
/// Connections per agent for index look-ups. The journal, notifications and heartbeats have one each.
pub const DATABASE_CONNECTIONS: u32 = 4;
/// Connections per agent for checkpoints, leases and backups.
pub const CHORE_CONNECTIONS: u32 = 2;
/// How long background work waits for a connection in use before it opens another. An idle agent's polls share one.
pub const CONNECTION_PATIENCE: Duration = Duration::from_millis(500);
/// A pooled connection that was not needed for this long is closed, unless it is the last.
pub const DATABASE_IDLE: Duration = Duration::from_secs(10);
/// How long a call whose new connection was refused waits for one in use before it asks again.
pub const REFUSED_CONNECTION_RETRY: Duration = Duration::from_millis(500);
/// A snapshot in the database is old after this many transactions, or this long. Each agent looks this often.
pub const OLD_SNAPSHOT_TRANSACTIONS: i64 = 100_000;
pub const OLD_SNAPSHOT_TIME: Duration = Duration::from_secs(15 * 60);
pub const OLD_SNAPSHOT_CHECK: Duration = Duration::from_secs(10);
/// How much of the detail and of the hint of a database's error is shown.
pub const DATABASE_DETAIL_CHARS: usize = 500;
/// How long a migration goes on trying while another session holds its tables, and the pause between its tries.
pub const MIGRATION_PATIENCE: Duration = Duration::from_secs(100);
pub const MIGRATION_RETRY: Duration = Duration::from_secs(2);
/// The pause after a failure, before the database is tried again.
pub const DATABASE_RETRY: Duration = Duration::from_millis(200);
/// Once one of the database's hosts has answered as a primary, how long to wait for the other hosts. After a failover
/// the first may be the old primary, and a slower host the new one.
pub const DATABASE_HOST_GRACE: Duration = Duration::from_millis(500);
/// How long the connection that listens for appends may be silent before it is tested.
pub const LISTENER_SILENCE: Duration = Duration::from_secs(5);
/// For one bucket operation, retries included. It leaves time to commit within the deadline.
pub const BUCKET_TIMEOUT: Duration = Duration::from_secs(10);
/// The same for each request of a multipart upload, which no client waits for. Three of them may follow
/// `SEGMENT_WRITING`, and still end before `SEGMENT_DEADLINE`.
pub const MULTIPART_TIMEOUT: Duration = Duration::from_secs(40);
/// Shorter pieces of an upload are joined, since each costs more to hand to the socket than to copy.
pub const UPLOAD_PIECE_BYTES: usize = 8 * super::KIB;

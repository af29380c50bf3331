//! Upkeep.

use std::time::Duration;

use super::MIB;

/// A segment ends at about this size. Larger ones save nothing, and take longer to purge.
pub const SEGMENT_BYTES: usize = 256 * MIB;
/// A segment that is older than this is never added to the index. So the sweep can safely delete an older segment that
/// the index does not name: no slow job can add it afterwards. All agents must use the same value.
pub const SEGMENT_DEADLINE: Duration = Duration::from_secs(180);
/// A segment takes no more input after this long, which leaves time to finish and swap it.
pub const SEGMENT_WRITING: Duration = Duration::from_secs(45);
/// A part of a segment must be uploaded within `BUCKET_TIMEOUT`.
pub const MAX_PART_BYTES: usize = 64 * MIB;
/// Once this much of a partition lies together in one segment, consumers can read it in large requests, and merging it
/// further would gain nothing.
pub const SETTLED_RUN_BYTES: usize = 8 * MIB;
/// Each merge level covers a period this many times as long as the level before. A larger value rewrites records less
/// often, but leaves more index rows in the meantime.
pub const MERGE_FAN_IN: u32 = 8;
/// With a first period of a minute, the last level joins three weeks.
pub const MERGE_LEVELS: i16 = 6;
/// How many extents a merge holds in memory, and so replaces in one swap. Checkpoints wait while a swap runs.
pub const MERGE_EXTENTS: usize = 50_000;
/// Extents in one index row of a segment. It keeps a look-up in a large segment small.
pub const SEGMENT_ROW_EXTENTS: usize = 64;
pub const UPKEEP_ROWS_PER_QUERY: usize = 5000;
/// A statement's arguments are in memory twice, and its connection keeps the buffer.
pub const ROWS_PER_INSERT: usize = 1000;
/// Retention and expiry look at the front of a partition, and seldom need more than this.
pub const RETENTION_ROWS_PER_QUERY: i64 = 32;
/// What S3 lists, or deletes, in one request.
pub const OBJECTS_PER_PAGE: usize = 1000;
/// A page of deletions is given up once none has succeeded for this long. It outlasts two keys in a row that hang.
pub const DELETE_PATIENCE: Duration = Duration::from_secs(30);
/// Even for a job that runs rarely, agents ask the database at least this often whether it is due.
pub const MAX_TURN_POLL: Duration = Duration::from_secs(60);
/// Compaction reads the index in pages of about this many extents, and writes no more to one segment.
pub const COMPACTION_EXTENTS: usize = 5000;
/// How often compaction redoes a segment whose rows were merged or expired under it, before it gives up the pass.
pub const COMPACTION_ATTEMPTS: u32 = 5;
/// What `virga verify` downloads at a time.
pub const VERIFY_WINDOW_BYTES: usize = 64 * MIB;
/// How many agents can share one job.
pub const UPKEEP_SHARDS: u64 = 64;
/// Database connections for upkeep, per agent.
pub const UPKEEP_CONNECTIONS: u32 = 2;

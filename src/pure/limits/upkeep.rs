//! Upkeep.

use std::time::Duration;

use super::{KIB, MIB};

/// A segment ends at about this size. Larger ones save nothing, and take longer to purge.
pub const SEGMENT_BYTES: usize = 256 * MIB;
/// A segment that is older than this is never added to the index. So the sweep can safely delete an older segment that
/// the index does not name: no slow job can add it afterwards. All agents must use the same value.
pub const SEGMENT_DEADLINE: Duration = Duration::from_secs(180);
/// A segment takes no more input after this long, which leaves time to finish and swap it.
pub const SEGMENT_WRITING: Duration = Duration::from_secs(45);
/// A part of a segment must be uploaded within `BUCKET_TIMEOUT`.
pub const MAX_PART_BYTES: usize = 64 * MIB;
/// Once this much of a partition lies together, it is worth a request of its own, and is neither merged nor merged
/// again. Downloading it takes about a tenth as long as waiting for the first byte.
pub const SETTLED_RUN_BYTES: usize = 256 * KIB;
/// An ingest object is adopted if this much of it belongs to busy partitions. The rest is then stored twice.
pub const ADOPTED_PERCENT: u64 = 75;
/// A checkpoint notes which partitions have small extents in adopted objects. The note may name one partition for each
/// extent that was adopted, and this many more.
pub const SPARE_COPY_STARTS: usize = 500;
/// Notes of copies that are checked at a time.
pub const COPIES_PER_QUERY: i64 = 200;
/// A merge reads a piece of each of its objects in turn. Taking fewer objects at once makes its requests larger, but
/// the runs that it writes shorter. It aims at requests of `MERGE_REQUEST_BYTES`, as long as its runs still reach
/// `MERGE_RUN_BYTES`. It keeps requests at `MIN_MERGE_REQUEST_BYTES` even if the runs then fall short.
pub const MERGE_REQUEST_BYTES: usize = 512 * KIB;
pub const MIN_MERGE_REQUEST_BYTES: usize = 64 * KIB;
pub const MERGE_RUN_BYTES: usize = 4 * MIB;
/// Requests that one job has under way. Small ones need many to reach `--upkeep-rate`.
pub const UPKEEP_DOWNLOADS: usize = 64;
/// Each merge level covers a period this many times as long as the level before. A larger value rewrites records less
/// often, but leaves more index rows in the meantime.
pub const MERGE_FAN_IN: u32 = 8;
/// With a first period of a minute, the last level joins three weeks.
pub const MERGE_LEVELS: i16 = 6;
/// How many extents a job holds in memory.
pub const MERGE_EXTENTS: usize = 50_000;
/// A piece of a merge ends once it has this many bytes of batches, which one agent copies within `SEGMENT_WRITING`, or
/// this many of index rows. Checkpoints wait while those are swapped.
pub const MERGE_PIECE_BYTES: i64 = 512 * MIB as i64;
pub const MERGE_PIECE_ROW_BYTES: i64 = 2 * MIB as i64;
/// Extents in one index row of a segment. It keeps a look-up in a large segment small.
pub const SEGMENT_ROW_EXTENTS: usize = 64;
pub const UPKEEP_ROWS_PER_QUERY: usize = 5000;
/// A statement's arguments are in memory twice, and its connection keeps the buffer.
pub const ROWS_PER_INSERT: usize = 1000;
/// Retention, expiry and compaction take this many partitions in one statement.
pub const PARTITIONS_PER_SET: usize = 1000;
/// Those jobs have a lane for every so many partitions that were written to, and one agent works in each at a time.
pub const PARTITIONS_PER_LANE: usize = 5000;
pub const MAX_LANES: usize = 16;
/// This many consecutive partitions of a topic are in one lane. They are neighbours in objects, and so share requests.
pub const LANE_BLOCK: i32 = 256;
/// What S3 lists, or deletes, in one request.
pub const OBJECTS_PER_PAGE: usize = 1000;
/// A page of deletions is given up once none has succeeded for this long. It outlasts two keys in a row that hang.
pub const DELETE_PATIENCE: Duration = Duration::from_secs(30);
/// Even for a job that runs rarely, agents ask the database at least this often whether it is due.
pub const MAX_TURN_POLL: Duration = Duration::from_secs(60);
/// Compaction reads the index in pages of about this many extents, and writes no more to one segment.
pub const COMPACTION_EXTENTS: usize = 5000;
/// How often a job redoes a segment whose rows another job changed under it, before it gives up.
pub const SWAP_ATTEMPTS: u32 = 5;
/// How many agents can share the compaction of small partitions. With more lanes, fewer partitions share a request.
pub const COMPACTION_LANES: usize = 8;
/// Compaction may leave a partition's unmerged end to merging if it has more extents than this.
pub const UNMERGED_EXTENTS: usize = 16;
/// What expiry downloads at a time, to find where batches end in the extents that log starts lie inside.
pub const TRIM_WINDOW_BYTES: usize = 8 * MIB;
/// What `virga verify` downloads at a time.
pub const VERIFY_WINDOW_BYTES: usize = 64 * MIB;
/// How many agents can share one job.
pub const UPKEEP_SHARDS: u64 = 64;
/// Database connections for upkeep, per agent.
pub const UPKEEP_CONNECTIONS: u32 = 2;

//! Writing.

use std::time::Duration;

use super::{KIB, MIB};

/// Larger objects upload more slowly, and save little: at this size PUTs cost $0.0006 per GiB.
pub const INGEST_OBJECT_BYTES: usize = 8 * MIB;
/// Keeps an object's description, and so its journal entry, small.
pub const INGEST_OBJECT_BATCHES: usize = 50_000;
/// Extents are loaded and cached whole, so they are cut at about what a consumer asks of one partition.
pub const EXTENT_BYTES: usize = MIB;
/// Inline batches that may wait in one agent, unless half a second of the low-latency budget is more. A connection that
/// keeps over half of this in flight does well through objects.
pub const INLINE_QUEUE_BYTES: usize = 4 * MIB;
/// A connection with no more than this in flight may use the part of that queue that is kept for light ones.
pub const LIGHT_WINDOW_BYTES: usize = 64 * KIB;
/// A command takes no more inline batches once it is this large, since every other command waits for its entry.
pub const INLINE_COMMAND_BYTES: usize = 2 * MIB;
/// Writes that are committed together share the earliest deadline, so one with less time left than this is failed alone.
pub const COMMIT_DEADLINE_MARGIN: Duration = Duration::from_secs(1);
/// Unspent low-latency budget is saved up for this long, and up to this size: enough for a burst of 50 MB by default.
pub const INLINE_SAVED_SECONDS: usize = 15;
pub const INLINE_SAVED_BYTES: usize = 64 * MIB;
/// How often an agent shares the low-latency budget out anew. The other agents' demand comes with each heartbeat.
pub const PATH_REVIEW: Duration = Duration::from_millis(250);
/// The longest that a request waits for its connection's share, however slow objects have been.
pub const MAX_INLINE_WAIT: Duration = Duration::from_secs(1);
/// How long an object is assumed to take without a PUT budget, until one has been timed. It errs on the quick side, so
/// that objects get tried.
pub const UNPACED_OBJECT_TIME: Duration = Duration::from_millis(10);
/// A connection comes back from objects once it has stayed under this part of its share for this long. The margin keeps
/// one that is near its share from going back and forth.
pub const INLINE_RETURN_SHARE: f64 = 0.75;
pub const INLINE_RETURN_AFTER: Duration = Duration::from_secs(2);
/// A connection that has written nothing for this long starts afresh, on the inline path.
pub const INLINE_FLOW_IDLE: Duration = Duration::from_secs(10);
/// Unspent PUTs are saved up for this long.
pub const PUTS_SAVED_FOR: Duration = Duration::from_secs(60);
/// Before an object is sealed early, it waits this long for the other producers that the last commit answered.
pub const EARLY_SEAL_GRACE: Duration = Duration::from_millis(2);
/// Agents normally hold inline batches for two checkpoint intervals. If they hold this many seconds' worth of the
/// low-latency budget beside its savings, checkpoints have stalled, and further batches go through the bucket instead.
pub const INLINE_BACKLOG_SECONDS: usize = 25;
/// Objects that may be sealed and not yet committed.
pub const MAX_UPLOADS: usize = 32;
/// Without a PUT budget, batches gather while this many objects are uncommitted.
pub const MAX_UNPACED_UPLOADS: usize = 2;
/// The batches of any request, however small, may decompress to this size. It is far above what real batches need, and
/// takes under a second to decompress.
pub const MIN_DECOMPRESSED_BYTES: usize = 256 * MIB;
/// Large requests may decompress to this multiple of their size.
pub const MAX_COMPRESSION_RATIO: usize = 100;
/// Sequence gaps remembered while the missing batch may still arrive through another agent.
pub const MAX_WATCHED_GAPS: u64 = 100_000;
/// Refused batches that a connection remembers, so that no later one overtakes them.
pub const MAX_AWAITED_RETRIES: usize = 256;

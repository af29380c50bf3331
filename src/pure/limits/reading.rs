//! Reading.

use std::time::Duration;

use super::{KIB, MIB};

/// Kafka's `fetch.max.bytes`.
pub const MAX_FETCH_BYTES: usize = 55 * MIB;
/// Caps `fetch.max.wait.ms`, because a waiting fetch does not notice that its client has gone.
pub const MAX_FETCH_WAIT: Duration = Duration::from_secs(60);
/// Bounds the downloads behind one partition of one fetch, when its extents are tiny.
pub const MAX_EXTENTS_PER_READ: usize = 256;
/// An object this young is about to be read by every consumer at the tail.
pub const TAIL_AGE: Duration = Duration::from_secs(5);
/// Until this age, the agents of a zone share one download of an ingest object.
pub const ZONE_CACHE_AGE: Duration = Duration::from_secs(60);
/// How long an agent waits for a chunk from the peer that caches it for the zone, which may have to download it first.
/// After that the agent downloads the chunk itself.
pub const PEER_HEDGE_DELAY: Duration = Duration::from_millis(750);
/// Recent ingest objects are downloaded in aligned chunks of this size, which readers of different partitions share.
pub const CHUNK_BYTES: u32 = 4 * MIB as u32;
/// Downloading a gap of this size between two extents is quicker than another request.
pub const SPAN_GAP_BYTES: u32 = 256 * KIB as u32;
/// Neighbouring extents are downloaded in one request of up to this size, which arrives well within `BUCKET_TIMEOUT`.
pub const MAX_SPAN_BYTES: u32 = 16 * MIB as u32;
/// Objects that one fetch downloads from at once.
pub const PARALLEL_DOWNLOADS: usize = 16;
/// How far a replay is loaded past what was asked for. It is topped up by half of this at a time.
pub const READ_AHEAD_BYTES: usize = 12 * MIB;
/// Replays that may be reading ahead at once.
pub const MAX_READ_AHEADS: usize = 8;
/// Index rows per look-up: each covers one checkpoint's writes to the partition.
pub const INDEX_ROWS_PER_LOOKUP: i64 = 16;
/// Stretches of one partition's index that are cached, for consumers at different positions.
pub const INDEX_STRETCHES: usize = 4;
/// What one partition of a fetch session is reckoned to hold in memory.
pub const BYTES_PER_SESSION_PARTITION: usize = 320;
/// The disk tier evicts whole files, so they are small beside its size.
pub const CACHE_FILE_BYTES: u64 = 64 * MIB as u64;
/// Every cache file is kept open, so a huge cache gets larger files instead of more files.
pub const MAX_CACHE_FILES: u64 = 256;
/// How long the disk tier stops writing after the disk refused.
pub const CACHE_WRITE_PAUSE: Duration = Duration::from_secs(5);

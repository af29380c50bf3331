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
/// Readers of different partitions share the download of an ingest object in aligned chunks of this size.
pub const CHUNK_BYTES: u32 = 4 * MIB as u32;
/// A chunk is downloaded whole once so many separate parts of it are wanted. Requests cost money, and bytes do not.
pub const CHUNK_PARTS: usize = 4;
/// Chunks whose demand is remembered.
pub const CHUNK_DEMANDS: usize = 8192;
/// After this long, the readers at the tail have all asked for their parts of a chunk.
pub const CHUNK_DEMAND_SETTLES: Duration = Duration::from_secs(2);
/// A range of an old ingest object that has this size is worth a request of its own, whoever else reads the object.
pub const OWN_REQUEST_BYTES: u32 = 128 * KIB as u32;
/// A download counts as at least this much memory, which also bounds the requests in flight.
pub const MIN_DOWNLOAD_BYTES: usize = 64 * KIB;
/// Downloading a gap of this size between two extents is quicker than another request.
pub const SPAN_GAP_BYTES: u32 = 256 * KIB as u32;
/// Neighbouring extents are downloaded in one request of up to this size, which arrives well within `BUCKET_TIMEOUT`.
pub const MAX_SPAN_BYTES: u32 = 16 * MIB as u32;
/// Requests that one fetch, read-ahead or search has in flight. Adopted extents are small, and each takes one.
pub const PARALLEL_READS: usize = 48;
/// A fetch whose records are spread over more old objects than this is answered in part, and so in time.
pub const MAX_OBJECTS_PER_FETCH: usize = 512;
/// How far a replay is loaded past what was asked for. It is topped up by a quarter of this at a time.
pub const READ_AHEAD_BYTES: usize = 24 * MIB;
/// What was read ahead is given up once its consumer has been silent for as long as a response may take to send.
pub const READ_AHEAD_KEPT: Duration = Duration::from_secs(60);
/// The same for what is on disk too, which costs no second download.
pub const READ_AHEAD_KEPT_BESIDE_DISK: Duration = Duration::from_secs(2);
/// Replays whose read-ahead may be looking up extents at once.
pub const MAX_READ_AHEADS: usize = 8;
/// For this long after a partition was read at the tail, its new extents are downloaded as soon as they are committed.
pub const TAIL_FOLLOWED_FOR: Duration = Duration::from_secs(10);
/// However many partitions are followed, each may be this far ahead of its consumer.
pub const MIN_TAIL_AHEAD_BYTES: usize = 2 * MIB;
/// Further partitions are downloaded only when a fetch asks for them.
pub const MAX_FOLLOWED_PARTITIONS: usize = 50_000;
/// A fetch that has this much does not wait for later extents that are being read ahead.
pub const PROMPT_FETCH_BYTES: usize = 256 * KIB;
/// A fetch takes at most this fraction of the free memory for responses, so some is left for the next.
pub const RESPONSE_SHARE_DIVISOR: usize = 4;
/// A fetch looks up this many partitions first, since a few busy ones fill it. Later sets are four times larger.
pub const FIRST_LOOKUP_SET: usize = 32;
/// Look-ups that share one query.
pub const MAX_LOOKUP_SET: usize = 512;
/// A fetch that has found some records starts no more queries after this long.
pub const LOOKUP_TIME: Duration = Duration::from_secs(1);
/// Index rows per look-up: each covers one checkpoint's writes to the partition.
pub const INDEX_ROWS_PER_LOOKUP: usize = 16;
/// The look-ups of a large set get fewer rows each, so that its answer has at most this many.
pub const INDEX_ROWS_PER_SET: usize = 2048;
/// Leaders are cached for topics with this many partitions. Fewer are quicker to hash again.
pub const MIN_CACHED_LEADERS: usize = 256;
/// The partitions whose leaders are cached, at 4 bytes each.
pub const CACHED_LEADERS: u64 = 2_000_000;
/// Stretches of one partition's index that are cached, for consumers at different positions.
pub const INDEX_STRETCHES: usize = 4;
/// What one partition of a fetch session is reckoned to hold in memory.
pub const BYTES_PER_SESSION_PARTITION: usize = 320;
/// The disk tier evicts whole files, so they are small beside its size.
pub const CACHE_FILE_BYTES: u64 = 64 * MIB as u64;
/// A small cache gets smaller files, so that dropping one costs little of it.
pub const MIN_CACHE_FILES: u64 = 32;
/// Every cache file is kept open, so a huge cache gets larger files instead of more files.
pub const MAX_CACHE_FILES: u64 = 256;
/// A place in a cache file has 32 bits. This leaves room for the last write, which may end beyond it.
pub const MAX_CACHE_FILE_BYTES: u64 = 2048 * MIB as u64;
/// Replays keep this fraction of a full disk tier. Without it, an agent that has run for a while could cache none.
pub const REPLAY_SHARE_DIVISOR: u64 = 8;
/// The disk tier leaves this much of its disk free, or a tenth of a small disk.
pub const SPARE_DISK_BYTES: u64 = 1024 * MIB as u64;
/// This fraction of the memory tier may hold extents that the hot segments have too.
pub const LINGERING_DIVISOR: usize = 4;
/// Extents are written to the cache disk in calls of about this size.
pub const CACHE_WRITE_BYTES: u64 = 2 * MIB as u64;
/// What comes for the cache disk just after a write waits this long, so that small commits share a write.
pub const CACHE_WRITE_INTERVAL: Duration = Duration::from_millis(10);
/// Reads that may wait for the cache disk at once, each on a thread.
pub const CACHE_READS: usize = 4;
/// A read that takes the cache disk longer than this counts as a miss.
pub const CACHE_READ_PATIENCE: Duration = Duration::from_secs(2);
/// How long the disk tier stops writing after the disk refused, or reading after it was slow.
pub const CACHE_PAUSE: Duration = Duration::from_secs(5);
/// Extents of segments for which it is remembered whether the hot segments have the same bytes.
pub const COMPARED_EXTENTS: u64 = 4096;
/// A shorter part of a file is copied into the response. `sendfile` would cost it a call and a packet of its own.
pub const MIN_SENDFILE_BYTES: usize = 4 * KIB;
/// An extent of this size goes by `sendfile` even while the memory tier has it, since that takes less CPU.
pub const PREFERRED_SENDFILE_BYTES: usize = 64 * KIB;
/// A commit wakes its consumers just before the hot segments have its extents. A fetch of this many bytes in such
/// extents waits for that, since from memory the kernel would copy them once for each consumer.
pub const AWAITED_SENDFILE_BYTES: usize = MIB;
/// It waits at most this long, which is several times what the page cache needs for a full object.
pub const HOT_SEGMENT_PATIENCE: Duration = Duration::from_millis(30);
/// Linux takes no more buffers in one write.
pub const MAX_SLICES: usize = 1024;

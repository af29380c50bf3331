//! The HTTP API.

use std::time::Duration;

use super::{KIB, MIB};

/// The body of a request without records. The agent reads it before checking any permission, so it must be small.
pub const API_SMALL_BODY: usize = 64 * KIB;
/// A request with records, ACLs or a role's permissions.
pub const API_LARGE_BODY: usize = 4 * MIB;
/// The size of each of the API's memory budgets: for large requests while they are served, and for large answers until
/// they are sent.
pub const API_MEMORY: usize = 64 * MIB;
/// How long a CLI command waits for an agent's answer. A live agent answers within the commit deadline.
pub const REMOTE_CALL: Duration = Duration::from_secs(60);
/// A line for `virga produce`. In Base64 it must fit a large body.
pub const MAX_LINE_BYTES: usize = 2 * MIB;
/// The items of a list, and the records that one request reads or writes.
pub const API_ITEMS: usize = 10_000;
/// The list of groups names at most this many topics for each group.
pub const API_GROUP_TOPICS: usize = 100;
/// A cursor holds an offset for each partition, and must fit in a URL of 64 KiB.
pub const CURSOR_PARTITIONS: usize = 4000;
/// The cursor of a read in the order of time holds a timestamp for each partition too.
pub const MERGED_PARTITIONS: usize = 2500;
/// The longest that a read waits for new records. It is under the idle timeout of common proxies.
pub const API_WAIT: Duration = Duration::from_secs(25);
/// The most that is fetched at a time. A search always fetches this much. Other reads fetch a KiB for each record that
/// was asked for, but at least `EXTENT_BYTES`.
pub const API_FETCH_BYTES: usize = 8 * MIB;
/// One read stops once it has scanned `API_SCAN_BYTES` of decompressed records, or has `API_SHOWN_BYTES` to show.
pub const API_SCAN_BYTES: usize = 64 * MIB;
pub const API_SHOWN_BYTES: usize = 2 * MIB;
/// After this long, a read that has made progress fetches no more, and a scan begins no other batch.
pub const API_SCAN_TIME: Duration = Duration::from_millis(500);
/// The partitions that a search, or a read in the order of time, fetches together.
pub const API_FETCH_PARTITIONS: usize = 256;
/// The text to search for.
pub const SEARCH_TEXT_BYTES: usize = KIB;
/// A search holds one record in memory at a time, and looks at only this much of it.
pub const SEARCHED_RECORD_BYTES: usize = 8 * MIB;
/// Searches that may hold fetched records at once. The others wait for a turn, which lasts for one fetch and its scan.
/// It is more than `SEARCH_THREADS`, since a search of old records mostly waits for the bucket.
pub const SEARCH_TURNS: usize = 3;
/// The most threads that scan for searches. They also get no more than half of the cores.
pub const SEARCH_THREADS: usize = 2;
/// With this niceness, such a thread gets a tenth of a core that another thread wants too.
pub const SEARCH_NICENESS: i32 = 10;
/// The most that is shown of a key, of a value, and of a record's headers together. JSON may take six times as much.
pub const API_CLIP_BYTES: usize = 4 * MIB;
/// An empty header takes two bytes in a batch, and far more when it is shown.
pub const SHOWN_HEADERS: usize = 1000;
/// A key or value that is turned into JSON. A Protobuf message can take a hundred times its size in memory.
pub const RENDERED_PAYLOAD_BYTES: usize = 256 * KIB;
/// The JSON of one read. Names and defaults come from the schema, so a payload's size does not bound it.
pub const RENDERED_BYTES: usize = 16 * MIB;
/// The JSON of one key or value. It is a part of the above, so that other records can be shown too.
pub const RENDERED_PART_BYTES: usize = RENDERED_BYTES / 4;
/// How long one request looks for the age of unread records.
pub const LAG_SEARCH: Duration = Duration::from_secs(3);
/// For those ages, an agent makes so many look-ups in the index at once, which share a query, and reads so many segments.
pub const LAG_INDEX_LOOKUPS: usize = 256;
pub const LAG_LOOKUPS: usize = 2;
/// Cached ages of unread records, so that a group whose offsets do not move causes no further look-ups.
pub const LAG_AGES: u64 = 50_000;
/// Groups whose lag one agent reports as a metric. Those that are furthest behind are chosen.
pub const LAG_GAUGES: usize = 10_000;

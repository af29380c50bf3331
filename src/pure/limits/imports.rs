//! Importing from another cluster.

use std::time::Duration;

use super::MIB;

pub const IMPORT_NAME_BYTES: usize = 64;
/// Every agent keeps an import's expression for topics in memory, and compiles it.
pub const IMPORT_PATTERN_BYTES: usize = 32 * super::KIB;

pub const SOURCE_CONNECT: Duration = Duration::from_secs(10);
/// Kafka's clients wait as long for an answer.
pub const SOURCE_CALL: Duration = Duration::from_secs(30);
/// A fetch returns its first batch whole, and Kafka takes requests of up to 100 MiB.
pub const SOURCE_FRAME_BYTES: usize = 128 * MIB;
pub const SOURCE_RETRY: Duration = Duration::from_millis(500);
/// Leaders that move are noticed sooner, by the errors of their fetches.
pub const SOURCE_METADATA_AGE: Duration = Duration::from_secs(30);
/// Topics or groups in one request, so that its answer stays a few MiB.
pub const SOURCE_ITEMS_PER_CALL: usize = 200;
/// Partitions in one fetch. It also bounds what one fetch adds to a command.
pub const SOURCE_PARTITIONS_PER_FETCH: usize = 2000;
/// How long the source gathers records for a fetch that is at the end of its log.
pub const SOURCE_FETCH_WAIT: Duration = Duration::from_millis(250);
/// A batch may be damaged on its way, so it is asked for this often before its partition is halted.
pub const SOURCE_BAD_BATCH_TRIES: u32 = 3;
/// An import writes an object that is not full at most this often, on each agent.
pub const IMPORT_OBJECT_PACE: Duration = Duration::from_millis(500);

/// How often an agent looks for changes to imports, and to who shares them.
pub const IMPORT_REVIEW: Duration = Duration::from_millis(250);
/// How often new topics, new partitions and the groups' offsets are copied.
pub const IMPORT_OFFSETS_INTERVAL: Duration = Duration::from_secs(2);
/// How often configs, ACLs, quotas and schemas are.
pub const IMPORT_SETTINGS_INTERVAL: Duration = Duration::from_secs(15);
/// The ledger keeps this many problems of each kind, for `status`. `check` lists all.
pub const IMPORT_STORED_PROBLEMS: usize = 100;
/// The speed of an import is its average over this time.
pub const IMPORT_SPEED_WINDOW: Duration = Duration::from_secs(30);
/// A promotion watches the source for this long, to catch a producer that somebody forgot.
pub const PROMOTION_STILLNESS: Duration = Duration::from_secs(5);
/// How long the command line waits for a check or a promotion, which read the whole source.
pub const IMPORT_CALL: Duration = Duration::from_secs(600);

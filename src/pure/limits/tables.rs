//! Topics as Iceberg tables.

use std::time::Duration;

use super::{KIB, MIB};

/// Every agent looks at every table each second, and reports metrics for it.
pub const MAX_TABLES: usize = 1000;
pub const TABLE_POLL: Duration = Duration::from_secs(1);
/// How long an agent leaves a table alone after its work on it has failed.
pub const TABLE_RETRY: Duration = Duration::from_secs(5);
/// Compaction spares records for the commit interval and this much longer, so that the table gets every value of a key.
pub const TABLE_COMPACTION_MARGIN: Duration = Duration::from_secs(300);
/// Turns at tables are rows in the database that are never removed. Tables that share one may wait for each other.
pub const TABLE_SHARDS: u64 = 16_384;

/// The fields of one schema, nested ones included. A type that is used twice counts twice, so a short text can have many.
pub const SCHEMA_COLUMNS: usize = 1000;
/// The same for a table, which keeps the columns of all its schemas. Each row takes memory for each of them.
pub const TABLE_COLUMNS: usize = 2000;
/// What is nested more deeply becomes JSON. Readers parse the table's schema recursively, with limits of their own.
pub const COLUMN_DEPTH: usize = 16;
/// The names by which a column is recognized. The oldest is forgotten first.
pub const COLUMN_ALIASES: usize = 8;
/// Manifests have bounds for the columns up to this id. Parquet files have them for all.
pub const BOUNDED_COLUMNS: usize = 100;
/// Strings and bytes are cut to this length in bounds.
pub const BOUND_BYTES: usize = 32;
pub const PARTITION_TERMS: usize = 4;
/// A partition's value is repeated in manifests, which all readers load.
pub const PARTITION_VALUE_BYTES: usize = 256;

/// A key, a value, or all headers together. Of a larger one, only so much is kept among the rejected records.
pub const TABLE_FIELD_BYTES: usize = 8 * MIB;
/// One record as columns. A few bytes of Avro can stand for any number of empty items. Any rejected record must fit, and
/// the names of its headers grow threefold if they are not UTF-8.
pub const TABLE_ROW_BYTES: usize = 5 * TABLE_FIELD_BYTES + MIB;
/// Rows are handed on once they take this much.
pub const TABLE_BATCH_BYTES: usize = MIB;
/// With many partitions, once each has about this much. Every array has an overhead, however few rows it holds.
pub const PARTITION_BATCH_BYTES: usize = 64 * KIB;
/// The schemas that one commit keeps ready to decode. Real topics have a few.
pub const TABLE_PLANS: usize = 64;

/// An append takes no more records after this long, or once it has so many files. The next one follows at once.
pub const APPEND_TIME: Duration = Duration::from_secs(10);
pub const APPEND_FILES: usize = 256;
/// Or once rows wait in so many of the table's partitions, each of which needs a file too.
pub const APPEND_WAITING: usize = 4096;
/// The product of a partitioning's counts of buckets. Every append writes to all of them.
pub const PARTITION_BUCKETS: u64 = 1024;
/// A table that lacks this much is appended to before its interval is over, so that no commit takes long.
pub const APPEND_BYTES: u64 = 256 * MIB as u64;
/// The partitions that one append reads, and those that it asks for at a time.
pub const APPEND_PARTITIONS: usize = 20_000;
pub const APPEND_SET: usize = 500;
/// The least memory that an append reserves, however little it has to do.
pub const MIN_APPEND_MEMORY: usize = 4 * MIB;
pub const DATA_FILE_BYTES: usize = 256 * MIB;
/// S3's smallest part.
pub const DATA_PART_BYTES: usize = 5 * MIB;
/// A column with more different values than fit in this is written without a dictionary.
pub const DICTIONARY_BYTES: usize = 128 * KIB;
/// Requests that the work on one table has under way.
pub const TABLE_REQUESTS: usize = 8;

/// A table is tidied after this many appends, or this long. So many files of one size are then compacted into one.
pub const TIDY_FAN_IN: usize = 8;
pub const TIDY_INTERVAL: Duration = Duration::from_secs(3600);
/// Tidying begins no further file after this long, because the table's next append waits for it.
pub const TIDY_TIME: Duration = Duration::from_secs(3);
/// How many tables an agent tidies at once.
pub const TIDY_SLOTS: usize = 2;
/// The manifests, and the files in them, that tidying holds in memory.
pub const TIDY_MANIFESTS: usize = 64;
pub const TIDY_FILES: usize = 2000;
/// A file of this size is not compacted. It is less if an agent's memory does not hold it.
pub const SETTLED_FILE_BYTES: usize = 32 * MIB;
/// The most files that are compacted into one. An append of so many counts as two, when tidying falls due.
pub const GROUP_FILES: usize = 64;
/// A partition of a table that has had no new file for this long gets all its small files joined.
pub const QUIET_PARTITION: Duration = Duration::from_secs(3600);
/// A manifest that carries over this many files is sealed: only the table's retention opens it again.
pub const SEALED_FILES: usize = 128;
/// Each commit writes the list of all snapshots anew, and each reader loads it.
pub const MAX_SNAPSHOTS: usize = 500;

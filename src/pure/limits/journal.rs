//! The journal.

use std::time::Duration;

use super::{KIB, MIB};

/// How long after its arrival a command may still be applied. Half of Java's `request.timeout.ms`, so that clients
/// hear the outcome.
pub const COMMIT_DEADLINE: Duration = Duration::from_secs(15);
/// Deadlines are set by an agent's clock and enforced by the database's, so the two must agree this well.
pub const MAX_CLOCK_SKEW: Duration = Duration::from_secs(5);
/// Commands waiting for the entry in flight. Beyond it, callers wait.
pub const MAX_WAITING_COMMANDS: usize = 4096;
/// An entry takes no more commands once it is this large.
pub const ENTRY_BYTES: usize = 4 * MIB;
/// One read of the journal returns at most this many entries or bytes. An append returns such a page too, and the
/// agent's next append would have to wait for an unbounded one.
pub const PAGE_ENTRIES: i32 = 512;
pub const PAGE_BYTES: i64 = 4 * MIB as i64;
/// Agents poll the journal because a notification can be lost. The interval is under clients' default fetch wait of 500
/// ms, so an idle consumer's fetch can rely on a poll and needs no database read of its own.
pub const JOURNAL_POLL: Duration = Duration::from_millis(250);
/// A barrier gets a read of its own once this agent's append has taken this long. A quicker append is cheaper to wait
/// for.
pub const BARRIER_PATIENCE: Duration = Duration::from_millis(1);
/// Inline batches of at most this many bytes in all stay inside their entry. A request for them as an attachment would
/// be as large as they are.
pub const UNATTACHED_BYTES: usize = 256;
/// The attached batches that an agent keeps, of those that it wrote or read: 8 s of the default low-latency budget.
/// Readers further behind get theirs from the database.
pub const ATTACHED_CACHE_BYTES: usize = 32 * MIB;
/// Attached batches that one query or peer call asks for.
pub const ATTACHED_READ_BYTES: usize = 2 * MIB;
/// Attached batches that an agent gathers for its peers at a time.
pub const ATTACHED_SERVING_BYTES: usize = 8 * MIB;
/// How long a peer has to answer with attached batches, before the database is asked instead.
pub const ATTACHED_PEER_WAIT: Duration = Duration::from_millis(250);
/// Objects of spilled inline batches that a checkpoint fills and uploads at a time.
pub const PARALLEL_SPILLS: usize = 2;
/// Rows of the ledger that are searched, or named in one command, while its lock is held: about a millisecond's work.
pub const LEDGER_PAGE_ROWS: usize = 2000;
/// Checkpoints normally come every ten seconds. A journal entry that is still not in a checkpoint after this long
/// counts towards the backlog.
pub const CHECKPOINT_OVERDUE: Duration = Duration::from_secs(30);
/// A checkpoint writes some rows for each partition that grew, however little. So when more than this many have grown,
/// the next checkpoint is put off, by ten seconds for every further so many. `MAX_CHECKPOINT_DELAY` bounds that, so
/// that deleted records still leave the bucket in the promised time.
pub const PARTITIONS_PER_CHECKPOINT: usize = 15_000;
pub const MAX_CHECKPOINT_DELAY: Duration = Duration::from_secs(55);
/// A checkpoint is not put off while agents hold more inline batches than this, since only checkpoints free them.
pub const DELAYED_INLINE_BYTES: usize = MIB;
/// How long each commit is held back when the backlog is almost at its limit.
pub const BACKLOG_PAUSE: Duration = Duration::from_secs(2);
/// One topic's configs, or the cluster's. This fits all of them, with both lists of throttled replicas at full length.
pub const CONFIG_BYTES: usize = 128 * KIB;
/// How many of its own recent digests an agent keeps, to compare with the digests in other agents' entries.
pub const DIGESTS_KEPT: usize = 4096;
/// Entries stay in the journal for this many checkpoint intervals, so that an agent that fell a little behind can catch
/// up without reloading the whole checkpoint.
pub const JOURNAL_RETENTION_INTERVALS: u32 = 6;

//! Share groups.

use std::time::Duration;

use super::{KIB, MIB};

/// Kafka's `group.share.max.size`.
pub const SHARE_GROUP_MEMBERS: usize = 200;
/// The topic names of one member's subscription. All members together then fit a call between agents.
pub const SHARE_SUBSCRIPTION_BYTES: usize = 32 * KIB;
/// As in Kafka, where a member's id is a UUID.
pub const SHARE_MEMBER_ID_BYTES: usize = 36;
/// Share sessions on one agent: Kafka's `group.share.max.share.sessions`.
pub const SHARE_SESSIONS: usize = 2_000;
/// What a partition of a share session counts as, in the memory of fetch sessions.
pub const SHARE_SESSION_PARTITION_BYTES: usize = 64;
/// How often a share group's owner looks for locks and sessions that have run out, and retries what has failed.
pub const SHARE_TICK: Duration = Duration::from_secs(1);
/// A fetch waits at the owner for at most this long at a time. In between, its agent looks whether the client has gone.
pub const SHARE_WAIT: Duration = Duration::from_secs(1);
/// The pause before a fetch tries again when the owner cannot be reached. A member that must acknowledge before it gets
/// more waits this long too, since its acknowledgement is queued behind the fetch.
pub const SHARE_PAUSE: Duration = Duration::from_millis(50);
/// From half of the delivery limit on, each further delivery of a record comes with this many times fewer others.
pub const REDELIVERY_DIVISOR: u64 = 8;
/// What is read beyond the expected size of acquired records, so that the batches at both ends are whole.
pub const SHARE_READ_SLACK: usize = MIB + 64 * KIB;
/// A batch of at least this size is cut down if a member has acquired no more than half of it.
pub const CUT_BATCH_BYTES: usize = 32 * KIB;
/// How much of a cache file is read at a time to find the headers of its batches. Tiny batches share a read, and the
/// records of large ones are not copied.
pub const HEADER_WINDOW: usize = 8 * KIB;
/// Dead letters that a group writes at a time, and the bytes of the records that it copies into them.
pub const DEAD_LETTERS: u64 = 500;
pub const DEAD_LETTER_BYTES: usize = 4 * MIB;

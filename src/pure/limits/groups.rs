//! Groups.

use std::time::Duration;

use super::{KIB, MIB};

/// Members of one group, counting ids that were handed out. A classic rebalance's work grows with the square of it.
pub const GROUP_MEMBERS: usize = 5_000;
/// A KIP-848 group of up to this many members gets new targets at every change. A larger one gets them once in
/// `ASSIGNMENT_INTERVAL`, which is Kafka's `group.consumer.assignment.interval.ms`.
pub const SMALL_GROUP_MEMBERS: usize = 64;
pub const ASSIGNMENT_INTERVAL: Duration = Duration::from_secs(1);
/// Bounds all of a group's subscriptions, and separately all its assignments. The leader's SyncGroup must fit a frame.
pub const GROUP_METADATA_BYTES: usize = 8 * MIB;
/// Group ids, instance ids, racks and protocol names, which are kept for as long as the group or member.
pub const GROUP_NAME_BYTES: usize = KIB;
/// Protocols that a classic member may offer. Real clients offer up to four.
pub const MEMBER_PROTOCOLS: usize = 32;
/// As in Kafka, a new classic member gives up its place after waiting this long for its first generation.
pub const NEW_MEMBER_WAIT: Duration = Duration::from_secs(300);
/// A waiting JoinGroup or SyncGroup holds its share of the request memory for this long. By then the request has either
/// failed, or its bytes count against its group's own limits.
pub const GROUP_ADMISSION: Duration = Duration::from_secs(1);
/// Assignments in a follower's SyncGroup are ignored, but stay in memory while it waits. Real clients send none.
pub const STRAY_ASSIGNMENT_BYTES: usize = 2 * KIB;
/// Member ids that one agent has handed out with `MEMBER_ID_REQUIRED`, and that have not joined yet. A well-behaved
/// connection has at most one.
pub const PROMISED_IDS: usize = 10_000;
/// A group's owner remembers the offsets that it has proposed. It forgets them once they outnumber the group's stored
/// offsets by this many, so that those of deleted topics and refused commits do not pile up.
pub const PROPOSED_OFFSETS: usize = 64;
/// Different regular expressions in one group. Each is matched against every topic when the group or a topic changes.
pub const GROUP_PATTERNS: usize = 32;
/// Enough for a regular expression that spells out a few hundred topics.
pub const PATTERN_BYTES: usize = 16 * KIB;
/// The limit for a regular expression with Unicode classes, such as `\pL`. When case is ignored, each such class takes
/// milliseconds to compile.
pub const UNICODE_PATTERN_BYTES: usize = 128;
/// Repetition makes a short regular expression compile to a large one.
pub const COMPILED_PATTERN_BYTES: usize = MIB;
/// Kafka's `offset.metadata.max.bytes`.
pub const OFFSET_METADATA_BYTES: usize = 4 * KIB;
/// Groups that one agent holds in memory at once.
pub const OPEN_GROUPS: usize = 50_000;
/// Requests waiting for their group's turn. Beyond it, callers wait.
pub const GROUP_QUEUE: usize = 1024;
/// An empty group leaves memory after this long without a request. Twice the clients' commit interval.
pub const GROUP_LINGER: Duration = Duration::from_secs(10);
/// An empty group with no offsets stays listed this long: Kafka's `offsets.retention.check.interval.ms`.
pub const UNUSED_GROUP_AGE: Duration = Duration::from_secs(600);
/// Groups that one request, or one round of expiry, works on at once.
pub const PARALLEL_GROUPS: usize = 32;
/// How long agents wait for the metadata store, when they are asked whether they can reach it.
pub const OUTAGE_PROBE: Duration = Duration::from_secs(1);
/// How often the coordinator checks whether this agent's lease has run out.
pub const LEASE_CHECK: Duration = Duration::from_millis(250);
/// Tries at finding a group's owner while it changes, before the client is told to look again.
pub const ROUTING_ATTEMPTS: usize = 3;
/// How often `__consumer_offsets` is brought up to date, once it exists.
pub const OFFSETS_TOPIC_INTERVAL: Duration = Duration::from_millis(500);
/// The records that are written to it at a time, and read back. They lie outside the memory budget.
pub const OFFSETS_TOPIC_WRITE_BYTES: usize = MIB;

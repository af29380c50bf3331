//! Connections and frames.

use std::time::Duration;

use super::{KIB, MIB};

/// Each connection may hold one small frame outside the memory budget. A consumer opens up to four while it joins, so
/// a thousand small groups that start together need 12,000.
pub const MAX_CONNECTIONS: usize = 16_000;
/// File descriptors kept back from clients, for the database, the bucket, peers, the disk tier and health checks.
pub const SPARE_FILES: usize = 1024;
/// Each HTTP connection holds a file descriptor, and up to 400 KiB of headers outside the memory budget.
pub const MAX_HTTP_CONNECTIONS: usize = 256;
/// How long the rest of a refused request is read. Closing on unread bytes resets the connection, and may lose the reply.
pub const HTTP_LINGER: Duration = Duration::from_secs(5);
/// A connection keeps this much of its client's id and software, outside the memory budget, for the list of clients.
pub const CLIENT_LABEL_BYTES: usize = 512;
/// A client's rates are averaged over one or two such periods. That spans dozens of commits, and is still short enough
/// to show the effect of a changed setting soon.
pub const CLIENT_RATE_PERIOD: Duration = Duration::from_secs(10);
/// Keeps the list of clients under a few MiB. The busiest come first.
pub const MAX_LISTED_CLIENTS: usize = 1000;
/// The bad records that the answer to one Produce request names, besides one for each batch. It is the most records
/// that librdkafka puts into a batch by default.
pub const NAMED_RECORDS: usize = 10_000;
/// Kafka's `connections.max.idle.ms`.
pub const IDLE_CONNECTION: Duration = Duration::from_secs(600);
/// A request or response holds memory that other clients wait for, so its transfer must finish within this time.
pub const FRAME_TRANSFER: Duration = Duration::from_secs(60);
/// How long a frame may make no progress at all.
pub const FRAME_STALL: Duration = Duration::from_secs(15);
/// A frame reserves memory in steps of this size as it arrives, so a client that claims a huge length and sends nothing
/// holds only one step. Most frames fit in one step.
pub const FRAME_STEP: usize = 2 * MIB;
/// How long a closing connection waits for the client to close too. Closing over unread requests would reset it, and
/// could destroy the last responses.
pub const LINGER: Duration = Duration::from_secs(1);
/// A request that arrives after a connection was silent for this long may have been stuck on its way, while its client
/// gave up and retried through another agent. So the agent checks whether the client has hung up. No client gives up
/// sooner than this, so a shorter silence needs no check.
pub const SUSPECT_SILENCE: Duration = Duration::from_secs(2);
/// How long such a late request waits to see whether its client has hung up. When a network heals, the client's close
/// arrives one round trip or one retransmission after its last request.
pub const DISCONNECT_WAIT: Duration = Duration::from_secs(1);
/// Kafka's `socket.request.max.bytes`.
pub const MAX_PRODUCE_FRAME: usize = 100 * MIB;
/// Other requests carry no records. This fits a fetch or an assignment of every partition.
pub const MAX_FRAME: usize = 16 * MIB;
/// Smaller frames skip the memory budget, so that heartbeats and Metadata requests get through when it is used up.
pub const SMALL_FRAME: usize = 16 * KIB;
/// A decoded field is many times its size on the wire. This fits a fetch of every partition.
pub const MAX_REQUEST_FIELDS: usize = 1_000_000;
/// What a decoded field and its part of the response are reckoned to hold in memory.
pub const BYTES_PER_FIELD: usize = 64;
/// The answer describes every config of every new topic, so it is far larger than the request. Kafka stops here too.
pub const MAX_TOPICS_PER_REQUEST: usize = 10_000;
/// Kafka's `max.request.partition.size.limit`, for DescribeTopicPartitions.
pub const PARTITIONS_PER_PAGE: usize = 2000;
/// Topics that one Metadata request creates. Each waits in memory for its commit; clients ask again for the rest.
pub const MAX_AUTO_CREATIONS: usize = 1000;
/// Produce requests that one connection may have unanswered. Clients without idempotence pipeline deeply.
pub const MAX_PIPELINED: usize = 4096;

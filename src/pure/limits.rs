//! Bounds and intervals, with their reasons. Those of upkeep and hedging stand beside their code.
//! What `apply` depends on is ledger state instead: see `ledger::Parameters`.

use std::time::Duration;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

// Connections and frames.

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

// Logins.

/// A message of a login. It fits a Kerberos ticket from Active Directory, and a token with many groups.
pub const LOGIN_FRAME: usize = 64 * KIB;
/// Memory for all logins in progress. It is a separate budget, so that clients who have not logged in cannot use up the
/// memory that other requests need.
pub const LOGIN_MEMORY: usize = 4 * MIB;
/// A failed login is answered after this long, whatever its cause, so that the timing does not reveal the cause.
/// Checking a password takes far less.
pub const REFUSAL_DELAY: Duration = Duration::from_secs(1);
/// For this long after a failed login, a correct login of that user from that host is delayed too. Otherwise an
/// attacker could take the lack of a quick answer as a refusal, and skip the delay.
pub const SUSPICION: Duration = Duration::from_secs(30);
/// The size of two caches: that of recently failed logins, and that of recently checked passwords.
pub const REMEMBERED_LOGINS: u64 = 20_000;
/// Passwords and Kerberos tickets that are being checked at once. Each takes a millisecond or two.
pub const LOGIN_CHECKS: usize = 1;
/// Users with passwords. Every agent holds them all in memory.
pub const MAX_USERS: usize = 50_000;
/// How many of one request's changes to users may wait for their commit at once.
pub const USERS_AT_ONCE: usize = 256;
pub const USER_NAME_BYTES: usize = KIB;
/// SCRAM keeps its first message until the last, outside the memory budget. This fits any name, escaped.
pub const SCRAM_OPENING_BYTES: usize = 4 * KIB;
pub const SALT_BYTES: usize = 256;
/// How far an issuer's clock may be ahead. Kafka allows as much.
pub const TOKEN_CLOCK_SKEW: Duration = Duration::from_secs(30);
/// A token that names an unknown key makes the agent read the issuer's keys again. Anybody can send such a token, so
/// these reads are at least this far apart.
pub const JWKS_PAUSE: Duration = Duration::from_secs(2);
/// Reading the issuer's keys must end soon, because a login may be waiting for it.
pub const JWKS_TIMEOUT: Duration = Duration::from_secs(5);
pub const JWKS_BYTES: usize = MIB;

// TLS.

/// How often the certificates' files are compared with those in use.
pub const CERTIFICATE_CHECK: Duration = Duration::from_secs(1);
/// What is read from a socket at a time.
pub const TLS_READ_AHEAD: usize = 64 * KIB;
/// The read-ahead buffers of all connections together. A connection has one only while it is being read or held back.
pub const TLS_READ_AHEAD_MEMORY: usize = 16 * MIB;
/// Without `sendfile`, a cache file is read in steps of this size. The response has reserved their memory.
pub const FILE_STEP: usize = 256 * KIB;

// Writing.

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
/// Inline requests share the earliest of their deadlines, so one with less time left than this is failed alone.
pub const INLINE_DEADLINE_MARGIN: Duration = Duration::from_secs(1);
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

// Reading.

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

// Transactions.

/// The longest transactional id. Kafka's transaction log cannot hold a longer one either.
pub const TRANSACTIONAL_ID_BYTES: usize = i16::MAX as usize;
/// Aborted transactions per look-up in the checkpoint.
pub const ABORTS_PER_LOOKUP: usize = 256;
/// The cache of aborted transactions. It fits a full look-up's worth for each of 500 consumers that read old records.
pub const ABORT_CACHE_BYTES: u64 = 4 * MIB as u64;

// The journal.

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
/// Inline batches of at most this many bytes in all stay inside their entry. Asking for them would take as many.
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
/// How long each commit is held back when the backlog is almost at its limit.
pub const BACKLOG_PAUSE: Duration = Duration::from_secs(2);
/// One topic's configs, or the cluster's. This fits all of them, with both lists of throttled replicas at full length.
pub const CONFIG_BYTES: usize = 128 * KIB;
/// How many of its own recent digests an agent keeps, to compare with the digests in other agents' entries.
pub const DIGESTS_KEPT: usize = 4096;
/// Entries stay in the journal for this many checkpoint intervals, so that an agent that fell a little behind can catch
/// up without reloading the whole checkpoint.
pub const JOURNAL_RETENTION_INTERVALS: u32 = 6;

// Upkeep.

/// A segment ends at about this size. Larger ones save nothing, and take longer to purge.
pub const SEGMENT_BYTES: usize = 256 * MIB;
/// A segment that is older than this is never added to the index. So the sweep can safely delete an older segment that
/// the index does not name: no slow job can add it afterwards. All agents must use the same value.
pub const SEGMENT_DEADLINE: Duration = Duration::from_secs(180);
/// A segment takes no more input after this long, which leaves time to finish and swap it.
pub const SEGMENT_WRITING: Duration = Duration::from_secs(45);
/// A part of a segment must be uploaded within `BUCKET_TIMEOUT`.
pub const MAX_PART_BYTES: usize = 64 * MIB;
/// Once this much of a partition lies together in one segment, consumers can read it in large requests, and merging it
/// further would gain nothing.
pub const SETTLED_RUN_BYTES: usize = 8 * MIB;
/// Each merge level covers a period this many times as long as the level before. A larger value rewrites records less
/// often, but leaves more index rows in the meantime.
pub const MERGE_FAN_IN: u32 = 8;
/// With a first period of a minute, the last level joins three weeks.
pub const MERGE_LEVELS: i16 = 6;
/// How many extents a merge holds in memory, and so replaces in one swap. Checkpoints wait while a swap runs.
pub const MERGE_EXTENTS: usize = 50_000;
/// Extents in one index row of a segment. It keeps a look-up in a large segment small.
pub const SEGMENT_ROW_EXTENTS: usize = 64;
pub const UPKEEP_ROWS_PER_QUERY: usize = 5000;
/// A statement's arguments are in memory twice, and its connection keeps the buffer.
pub const ROWS_PER_INSERT: usize = 1000;
/// Retention and expiry look at the front of a partition, and seldom need more than this.
pub const RETENTION_ROWS_PER_QUERY: i64 = 32;
/// What S3 lists, or deletes, in one request.
pub const OBJECTS_PER_PAGE: usize = 1000;
/// A page of deletions is given up once none has succeeded for this long. It outlasts two keys in a row that hang.
pub const DELETE_PATIENCE: Duration = Duration::from_secs(30);
/// Even for a job that runs rarely, agents ask the database at least this often whether it is due.
pub const MAX_TURN_POLL: Duration = Duration::from_secs(60);
/// Compaction reads the index in pages of about this many extents, and writes no more to one segment.
pub const COMPACTION_EXTENTS: usize = 5000;
/// How often compaction redoes a segment whose rows were merged or expired under it, before it gives up the pass.
pub const COMPACTION_ATTEMPTS: u32 = 5;
/// What `virga verify` downloads at a time.
pub const VERIFY_WINDOW_BYTES: usize = 64 * MIB;
/// How many agents can share one job.
pub const UPKEEP_SHARDS: u64 = 64;
/// Database connections for upkeep, per agent.
pub const UPKEEP_CONNECTIONS: u32 = 2;

// Backups.

/// The journal is backed up this often while it grows. That leaves room, within the 15 s that a restore may lose, for
/// a slow upload or for an agent that dies during one.
pub const BACKUP_JOURNAL_INTERVAL: Duration = Duration::from_secs(5);
/// How often an agent asks whether a backup is due.
pub const BACKUP_CHECK: Duration = Duration::from_secs(1);
/// A jump allows for this much more lost writing than there is any sign of: what came after the last sign, and what
/// old agents took before they noticed a restore.
pub const LOSS_MARGIN: Duration = Duration::from_secs(30);
pub const BACKUP_RETRY: Duration = Duration::from_secs(2);
/// Journal entries that cannot be backed up are kept this long. After that they are trimmed anyway, so that the
/// database does not fill up, and the backup needs a new snapshot.
pub const BACKUP_PATIENCE: Duration = Duration::from_secs(3600);
/// A snapshot holds back vacuum, so it is given up after this long.
pub const SNAPSHOT_DEADLINE: Duration = Duration::from_secs(1800);
/// What is uploaded or downloaded at a time, and so about what a backup has in memory.
pub const BACKUP_PART_BYTES: usize = 8 * MIB;
pub const BACKUP_FRAME_BYTES: usize = MIB;
/// How often an agent checks whether a restored cluster has taken over the bucket, and so how long it may go on
/// acknowledging writes after that. Each check is a HEAD request.
pub const GENERATION_CHECK: Duration = Duration::from_secs(5);

// Outside services.

/// The driver has no TCP keepalive, so silence is the only sign of a lost database.
pub const DATABASE_TIMEOUT: Duration = Duration::from_secs(3);
/// For work that grows with the cluster: migrating, and loading or writing a checkpoint.
pub const DATABASE_BULK_TIMEOUT: Duration = Duration::from_secs(120);
/// Connections per agent for index look-ups. The journal, notifications and heartbeats have one each.
pub const DATABASE_CONNECTIONS: u32 = 4;
/// Connections per agent for checkpoints, leases and backups.
pub const CHORE_CONNECTIONS: u32 = 2;
/// How long background work waits for a connection in use before it opens another. An idle agent's polls share one.
pub const CONNECTION_PATIENCE: Duration = Duration::from_millis(500);
/// A pooled connection that was not needed for this long is closed, unless it is the last.
pub const DATABASE_IDLE: Duration = Duration::from_secs(10);
/// How long a call whose new connection was refused waits for one in use before it asks again.
pub const REFUSED_CONNECTION_RETRY: Duration = Duration::from_millis(500);
/// A snapshot in the database is old after this many transactions, or this long. Each agent looks this often.
pub const OLD_SNAPSHOT_TRANSACTIONS: i64 = 100_000;
pub const OLD_SNAPSHOT_TIME: Duration = Duration::from_secs(15 * 60);
pub const OLD_SNAPSHOT_CHECK: Duration = Duration::from_secs(10);
/// How much of the detail and of the hint of a database's error is shown.
pub const DATABASE_DETAIL_CHARS: usize = 500;
/// How long a migration goes on trying while another session holds its tables, and the pause between its tries.
pub const MIGRATION_PATIENCE: Duration = Duration::from_secs(100);
pub const MIGRATION_RETRY: Duration = Duration::from_secs(2);
/// The pause after a failure, before the database is tried again.
pub const DATABASE_RETRY: Duration = Duration::from_millis(200);
/// Once one of the database's hosts has answered as a primary, how long to wait for the other hosts. After a failover
/// the first may be the old primary, and a slower host the new one.
pub const DATABASE_HOST_GRACE: Duration = Duration::from_millis(500);
/// How long the connection that listens for appends may be silent before it is tested.
pub const LISTENER_SILENCE: Duration = Duration::from_secs(5);
/// For one bucket operation, retries included. It leaves time to commit within the deadline.
pub const BUCKET_TIMEOUT: Duration = Duration::from_secs(10);
/// The same for each request of a multipart upload, which no client waits for. Three of them may follow
/// `SEGMENT_WRITING`, and still end before `SEGMENT_DEADLINE`.
pub const MULTIPART_TIMEOUT: Duration = Duration::from_secs(40);

// Agents.

/// Threads for blocking work, beyond one for each core. Each keeps a few MiB, and a thousand groups that compute their
/// assignments at once would otherwise start hundreds.
pub const SPARE_BLOCKING_THREADS: usize = 16;
/// A file of settings, or a secret. A path that names a device by mistake must not fill the memory.
pub const TEXT_FILE_BYTES: usize = MIB;
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// An agent that has sent no heartbeat for this long is treated as dead by the others.
pub const AGENT_EXPIRY: Duration = Duration::from_secs(3);
/// An agent acts as the owner of its groups only for this long after its last successful heartbeat. It is shorter than
/// `AGENT_EXPIRY`, so the agent stops before another takes over, even if their clocks run at different rates.
pub const AGENT_LEASE: Duration = Duration::from_millis(2500);
/// The format is raised only if every agent heard from within this long supports the new one. It is far longer than
/// `AGENT_EXPIRY`, so that an old agent which misses a few heartbeats is not overlooked.
pub const FORMAT_ROLL_CALL: Duration = Duration::from_secs(30);
/// After a database outage, missing agents are not treated as dead for this long. They need the time to give up on a
/// heartbeat that hung, and to send the next one.
pub const RETURN_GRACE: Duration = Duration::from_secs(4);
/// How long it takes until every agent has seen a change in the list of live agents.
pub const ROSTER_SPREAD: Duration = Duration::from_millis(700);
/// How long Metadata names an agent that has left. By then, clients that it redirected have asked where to go.
pub const DEPARTURE_NOTICE: Duration = Duration::from_millis(1500);
/// Clients are moved to new agents once the roster has been steady for this long, so a deployment moves them once.
pub const REBALANCE_DELAY: Duration = Duration::from_secs(20);
/// They are moved after this long even if it is not steady, as when some agent keeps crashing.
pub const MAX_REBALANCE_DELAY: Duration = Duration::from_secs(40);
/// How long a producer's requests are then checked for partitions that have moved to another agent. The check computes
/// a placement for each request, so it does not run all the time.
pub const REBALANCE_WATCH: Duration = Duration::from_secs(60);
/// How long a connection is redirected for: longer than its requests in flight take to arrive.
pub const REBALANCE_WINDOW: Duration = Duration::from_secs(2);
/// An agent that the bucket has not answered for this long sends its clients elsewhere.
pub const UNHEALTHY_AFTER: Duration = Duration::from_secs(3);
pub const HEALTH_CHECK: Duration = Duration::from_millis(200);
/// How often an agent tries work that has been failing, to learn whether it is well again.
pub const HEALTH_PROBE: Duration = Duration::from_millis(500);
/// A duty that has not been tried again for this long after a failure counts as having no work. It is longer than two
/// intervals of the rarest job.
pub const FAILURE_MEMORY: Duration = Duration::from_secs(2 * 3600);
/// The cause of a stall is cut off here. It leaves room for PostgreSQL's detail and hint.
pub const CAUSE_CHARS: usize = 600;
/// How often an agent measures the use of the cluster's limits. Counting the users takes a pass over them.
pub const LIMIT_CHECK: Duration = Duration::from_secs(2);
/// How often it repeats that a limit is near or reached.
pub const LIMIT_REMINDER: Duration = Duration::from_secs(3600);
/// How long a stopping agent waits for requests in progress: writes end by their deadline.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

// Groups.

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

// Authorization and quotas.

/// ACLs, role bindings and quotas together. Every agent holds them all, and indexes them anew at every change.
pub const MAX_RULES: usize = 50_000;
/// One stored ACL, role binding or quota. This fits the longest topic name beside a certificate's long subject.
pub const RULE_BYTES: usize = KIB;
pub const ROLE_NAME_BYTES: usize = 128;
/// How long a CLI command waits for an agent's answer. A live agent answers within the commit deadline.
pub const REMOTE_CALL: Duration = Duration::from_secs(60);
/// Each filter of a DeleteAcls request is compared with every ACL.
pub const MAX_ACL_FILTERS: usize = 10_000;
/// How often an agent checks its ledger for changed rules. Together with `JOURNAL_POLL`, a change reaches every agent
/// in well under a second.
pub const RULE_REFRESH: Duration = Duration::from_millis(100);
/// In each such period, the audit log records at most `DENIALS_PER_USER` denials of one user, and `DENIALS_PER_PERIOD`
/// in all.
pub const DENIAL_PERIOD: Duration = Duration::from_secs(10);
pub const DENIALS_PER_USER: usize = 50;
pub const DENIALS_PER_PERIOD: usize = 1000;
/// In each such period, one place in the code logs at most `WARNINGS_PER_PERIOD` warnings or errors. Refused logins are
/// evidence for the audit log, so more of those are kept.
pub const WARNING_PERIOD: Duration = Duration::from_secs(10);
pub const WARNINGS_PER_PERIOD: usize = 10;
pub const AUDIT_WARNINGS_PER_PERIOD: usize = 100;
/// The audit log cuts a name off here. A whole rule fits.
pub const AUDIT_TEXT_BYTES: usize = RULE_BYTES;
/// A client may be this far ahead of its quota without pausing, which makes up for the time that its answers take.
pub const QUOTA_BURST: Duration = Duration::from_secs(1);
/// The longest that a client is throttled. Use beyond that is forgiven, because a paused connection does not notice
/// that its client has gone.
pub const MAX_THROTTLE: Duration = Duration::from_secs(300);
/// A consumer that has used more than this much time's worth of its quota in advance gets no records. Kafka's quota
/// window is about as long.
pub const FETCH_DEBT: Duration = Duration::from_secs(10);
/// As in Kafka, a connection that its address's quota would hold back for longer is closed.
pub const CONNECT_THROTTLE: Duration = Duration::from_secs(1);
/// How many clients have their own count of quota use, at 50 bytes each. Further clients share the `SHARED_QUOTA_DEBTS`
/// counts.
pub const QUOTA_DEBTS: usize = 100_000;
pub const SHARED_QUOTA_DEBTS: u64 = 1024;

// Schemas.

/// One schema's text, as in Confluent's cloud.
pub const SCHEMA_BYTES: usize = MIB;
/// A request holds a schema as a JSON string, in which every quote takes two bytes.
pub const REGISTRY_REQUEST_BYTES: usize = 2 * SCHEMA_BYTES;
/// One answer that lists schemas with their texts.
pub const REGISTRY_LIST_BYTES: usize = 16 * MIB;
/// Memory for large requests to the registry while they are served, and for long lists until they are sent.
pub const REGISTRY_MEMORY: usize = 64 * MIB;
/// Every agent holds all schemas in memory.
pub const REGISTRY_SCHEMAS: usize = 50_000;
/// Schemas, versions, indexes and settings together.
pub const REGISTRY_BYTES: usize = 256 * MIB;
/// The versions of one subject. Deleting the subject removes them all in one journal entry, which must stay small.
pub const SUBJECT_VERSIONS: usize = 2_000;
/// Subjects, references, URLs and the names of types. Parsers repeat a name in everything that lies inside it.
pub const SCHEMA_NAME_BYTES: usize = 512;
/// How many schemas a schema may refer to, directly or indirectly. They are all parsed with it.
pub const SCHEMA_IMPORTS: usize = 200;
pub const SCHEMA_IMPORT_BYTES: usize = 2 * SCHEMA_BYTES;
pub const SCHEMA_REFERENCE_DEPTH: usize = 32;
/// Parsed schemas, by an estimate of their size. They lie outside the memory budget.
pub const SCHEMA_CACHE_BYTES: usize = 64 * MIB;
/// A reason may quote what a client sent, and must fit in a Produce response.
pub const SCHEMA_REASON_BYTES: usize = KIB;
/// Comparing a schema with all of a subject's versions: about a second's work.
pub const SCHEMA_STEPS: usize = 20_000_000;
/// Ends a job whose steps are unusually slow, such as those of regular expressions.
pub const SCHEMA_WORK_TIME: Duration = Duration::from_secs(10);
/// Names and references let types nest more deeply than their text does.
pub const SCHEMA_COMPARISON_DEPTH: usize = 256;
/// The stack of a thread that works on schemas. It fits the deepest recursion that these limits allow, in a debug build
/// too. Only the pages that are touched take memory.
pub const SCHEMA_STACK_BYTES: usize = 128 * MIB;
/// The parts of an Avro schema times their depth, which is what its parser copies.
pub const AVRO_NESTED_PARTS: usize = 1_000_000;
pub const PROTOBUF_PARTS: usize = 30_000;
/// The names and brackets of one option, whose parser recurses without a limit.
pub const PROTOBUF_OPTION_PARTS: usize = 64;
/// The schemas and values of a JSON Schema and of all that it refers to.
pub const JSON_PARTS: usize = 100_000;
/// How deeply `$ref`, `allOf` and the like may nest while they apply to one value. The validator's recursion is this
/// deep for each level of the payload.
pub const JSON_IN_PLACE_DEPTH: usize = 32;
/// How many subschemas may apply to one value. With references, a few lines could otherwise apply millions.
pub const JSON_IN_PLACE_SCHEMAS: usize = 10_000;
/// Different regular expressions in one JSON Schema. One that is compiled in pieces counts as several.
pub const JSON_PATTERNS: usize = 128;
/// For one match of a regular expression that looks around or back. Others take linear time.
pub const JSON_BACKTRACKS: usize = 10_000;
/// Steps for finding out why a payload does not match its schema. Each step may keep an error in memory.
pub const JSON_EXPLANATION_STEPS: usize = 100_000;
/// Different schema ids in one batch. Each record's id is compared with all those seen so far. Real batches have one or
/// two.
pub const BATCH_SCHEMA_IDS: usize = 256;
/// A key or value that is decoded. As a tree, JSON takes many times its size.
pub const PAYLOAD_BYTES: usize = 4 * MIB;
/// Protobuf's own limit. JSON's parser has one of 127.
pub const PAYLOAD_DEPTH: usize = 100;
/// Checking payloads may take this many steps for each byte of the request, on top of `SCHEMA_STEPS`. That is enough
/// for batches that compress a hundredfold.
pub const PAYLOAD_STEPS_PER_BYTE: usize = 200;

// The HTTP API.

/// The body of a request without records. The agent reads it before checking any permission, so it must be small.
pub const API_SMALL_BODY: usize = 64 * KIB;
/// A request with records, ACLs or a role's permissions.
pub const API_LARGE_BODY: usize = 4 * MIB;
/// The size of each of the API's memory budgets: for large requests while they are served, and for large answers until
/// they are sent.
pub const API_MEMORY: usize = 64 * MIB;
/// A line for `virga produce`. In Base64 it must fit a large body.
pub const MAX_LINE_BYTES: usize = 2 * MIB;
/// The items of a list, and the records that one request reads or writes.
pub const API_ITEMS: usize = 10_000;
/// The list of groups names at most this many topics for each group.
pub const API_GROUP_TOPICS: usize = 100;
/// A cursor holds an offset for each partition, and must fit in a URL of 64 KiB.
pub const CURSOR_PARTITIONS: usize = 4000;
/// The longest that a read waits for new records. It is under the idle timeout of common proxies.
pub const API_WAIT: Duration = Duration::from_secs(25);
/// The most that one read fetches. A search by key always fetches this much. Other reads fetch a KiB for each record
/// that was asked for, but at least `EXTENT_BYTES`.
pub const API_FETCH_BYTES: usize = 8 * MIB;
/// One read stops once it has scanned `API_SCAN_BYTES` of decompressed records, or has `API_SHOWN_BYTES` to show.
pub const API_SCAN_BYTES: usize = 64 * MIB;
pub const API_SHOWN_BYTES: usize = 2 * MIB;
/// The most that is shown of a key, of a value, and of a record's headers together. JSON may take six times as much.
pub const API_CLIP_BYTES: usize = 4 * MIB;
/// An empty header takes two bytes in a batch, and far more when it is shown.
pub const SHOWN_HEADERS: usize = 1000;
/// A key or value that is turned into JSON. A Protobuf message can take a hundred times its size in memory.
pub const RENDERED_PAYLOAD_BYTES: usize = 256 * KIB;
/// The JSON of one read. Names and defaults come from the schema, so a payload's size does not bound it.
pub const RENDERED_BYTES: usize = 16 * MIB;
/// How long one request looks for the age of unread records, and how many look-ups an agent makes at once.
pub const LAG_SEARCH: Duration = Duration::from_secs(3);
pub const LAG_LOOKUPS: usize = 2;
/// Cached ages of unread records, so that a group whose offsets do not move causes no further look-ups.
pub const LAG_AGES: u64 = 50_000;
/// Groups whose lag one agent reports as a metric.
pub const LAG_GAUGES: usize = 10_000;

// The doctor.

/// Requests that are timed. Their median counts.
pub const DOCTOR_SAMPLES: usize = 5;
/// So small that its time is that of the request, not of the bytes.
pub const DOCTOR_PROBE_BYTES: usize = 16 * KIB;
/// For connecting to an advertised address, and again for its answer.
pub const DOCTOR_PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// Agents that are visited at once, well within the usual limit of open files.
pub const DOCTOR_PARALLEL_PROBES: usize = 32;
/// Zones of one region are a few milliseconds apart, so more means another region or an overloaded server.
pub const SLOW_DATABASE: Duration = Duration::from_millis(20);
/// Several times what a small request takes within a region.
pub const SLOW_BUCKET: Duration = Duration::from_millis(300);
/// Clocks that NTP keeps are much closer than this.
pub const CLOCK_DRIFT: Duration = Duration::from_secs(1);

// Peers.

/// Fits a group's description, with all its metadata and assignments.
pub const PEER_FRAME: usize = 32 * MIB;
/// Frames waiting to be written to one connection.
pub const PEER_QUEUE: usize = 64;
/// Calls in progress on one connection: every client of the calling agent may be waiting in a join.
pub const PEER_CALLS: usize = 2 * MAX_CONNECTIONS;
/// Connections that have not yet proved that they are a peer's.
pub const PEER_HANDSHAKES: usize = 256;
pub const PEER_PING: Duration = Duration::from_secs(1);
/// A peer that takes longer to answer a handshake or a ping is given up on. That is as long as the cluster waits before
/// it treats a silent agent as dead.
pub const PEER_SILENCE: Duration = AGENT_EXPIRY;
/// A caller that has sent not even a ping for this long is gone.
pub const PEER_IDLE: Duration = Duration::from_secs(30);

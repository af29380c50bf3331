//! Everything that `/metrics` reports. `docs/metrics.md` is generated from it.

mod kinds;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::duties::{Duties, Duty};
use crate::pure::ledger::Limit;
use kinds::{Catalog, Counters, Gauges, Timings, for_jobs, for_requests};

pub use kinds::TopicCounters;

macro_rules! metrics {
    ($($name:ident: $kind:ty = $register:ident($($argument:expr),*);)*) => {
        pub struct Metrics {
            $(pub $name: $kind,)*
            /// It is kept here because all code that has a duty already has the metrics.
            pub duties: Duties,
            registry: Registry,
        }

        impl Default for Metrics {
            fn default() -> Metrics {
                let mut catalog = Catalog(Registry::with_prefix("virga"));
                Metrics { $($name: catalog.$register(stringify!($name), $($argument),*),)* duties: Duties::default(), registry: catalog.0 }
            }
        }
    };
}

const MECHANISMS: &[&str] = &["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "GSSAPI"];
const BUCKET_OPERATIONS: &[&str] = &[
    "put",
    "get",
    "put_segment",
    "put_backup",
    "get_backup",
    "put_table",
    "get_table",
    "put_marker",
    "get_marker",
    "head",
    "list",
    "delete",
];
const JOBS: &[&str] = &[
    "checkpoint",
    "merge",
    "copies",
    "purge",
    "compaction",
    "retention",
    "expiry",
    "deletion",
    "sweep",
    "backup",
    "mark",
    "deleted topics",
    "producer expiry",
    "offset expiry",
    "offsets topic",
    "tables",
    "table files",
    "transaction timeouts",
    "transactional id expiry",
];

/// The cluster-wide limits that no operator can change.
pub const FIXED_LIMITS: [&str; 4] = ["users", "access-rules", "schemas", "schema-bytes"];

fn limits() -> Vec<&'static str> {
    Limit::ALL.map(Limit::name).into_iter().chain(FIXED_LIMITS).collect()
}

fn duties() -> Vec<&'static str> {
    Duty::ALL.into_iter().chain(JOBS.iter().map(|job| Duty::job(job))).map(|duty| duty.name).collect()
}

metrics! {
    connections: Gauge = gauge("Open Kafka connections");
    connections_dropped: Counters = counters("Connections that the agent closed", "reason", &[]);
    logins: Counters = counters("Logins on Kafka connections", "mechanism", MECHANISMS);
    reauthentications: Counter = counter("Logins on a connection that had logged in before");
    refused_logins: Counters = counters("Logins that were refused, on any port", "mechanism", MECHANISMS);
    denials: Counter = counter("Operations that ACLs did not allow");
    access_rules: Gauge = gauge("ACLs, role bindings and quotas");
    throttled_milliseconds: Counters = counters("Pauses that quotas imposed", "quota", &["producer_byte_rate", "consumer_byte_rate"]);
    certificate_expiry_timestamp_seconds: Gauge = gauge("When the certificate in use expires");
    requests: Counters = counters("Kafka requests received", "api", &[]);
    produced_bytes: Counter = counter("Bytes of batches committed");
    produced_records: Counter = counter("Records committed");
    topic_produced_bytes: TopicCounters = topic_counters("Bytes of batches that producers wrote to a topic");
    topic_produced_records: TopicCounters = topic_counters("Records that producers wrote to a topic");
    topic_fetched_bytes: TopicCounters = topic_counters("Bytes of batches that consumers read from a topic");
    topic_fetched_records: TopicCounters = topic_counters("Offsets that consumers read from a topic");
    topic_requests: TopicCounters = topic_counters("Requests that wrote to a topic, or brought records or an error from it");
    topic_errors: TopicCounters = topic_counters("Partitions of those requests that were answered with an error");
    batches: Counters = counters("Valid batches, by what became of them", "outcome", &["appended", "duplicate", "refused", "failed"]);
    produce_seconds: Histogram = seconds("Time from the arrival of an object's first batch to its commit");
    path_bytes: Counters = counters("Bytes of batches committed, by how they reached the ledger", "path", &["object", "inline"]);
    path_requests: Counters = counters("Produce requests, by why they took their path: the first three went inline, and the others into objects", "reason", &["light", "burst", "paced", "topic", "heavy", "no_budget", "database_slow", "backlog"]);
    path_switches: Counters = counters("Times that a connection changed its path, by the path that it changed to", "path", &["object", "inline"]);
    early_seals: Counter = counter("Objects that were sealed early, with a saved PUT, because none of their producers could send more");
    inline_share_bytes: Gauge = gauge("What one connection may send inline each second to topics with virga.latency=auto");
    inline_saved_bytes: Gauge = gauge("Inline budget that the cluster has saved up for bursts. It is negative after overspending");
    inline_seconds: Histogram = seconds("Time from the arrival of an entry's first inline batch to its commit");
    inline_overflows: Counter = counter("Requests for low-latency topics that went into an object for lack of budget");
    inline_held_bytes: Gauge = gauge("Size of the cluster's recent inline batches. From format 2 on, an agent has at most 32 MiB of the larger ones in memory");
    write_memory_bytes: Gauge = gauge("Memory held by produce requests that are not yet committed");
    write_memory_limit_bytes: Gauge = gauge("The share of --memory for those. At it, producers are slowed down");
    write_stage_seconds: Timings = timings("Time in each stage of writing", "stage", &["validate", "gather", "upload", "commit"], for_requests);
    read_stage_seconds: Timings = timings("Time in each stage of reading", "stage", &["wait", "index", "reserve", "load", "send"], for_requests);
    read_errors: Counter = counter("Fetches of which a part could not be read");
    response_memory_bytes: Gauge = gauge("Memory held by records on their way to consumers");
    response_memory_limit_bytes: Gauge = gauge("The share of --memory for those. At it, fetches wait");
    sent_bytes: Counters = counters("Bytes sent to clients", "by", &["write", "sendfile"]);
    inline_read_bytes: Counters = counters("Bytes of inline batches that lie beside their entries, by where this agent got them for a reader or a peer", "source", &["memory", "peer", "database"]);
    extent_reads: Counters = counters("Extents read, by where they were found. The last tier includes what a replay read ahead or what came from a peer", "tier", &["memory", "disk", "bucket"]);
    tail_cache_bytes: Gauge = gauge("Size of the memory tier, which holds the newest extents");
    replay_cache_bytes: Gauge = gauge("Memory held by replayed extents and those read ahead");
    zone_cache_bytes: Gauge = gauge("Memory held by the chunks that the zone shares");
    disk_cache_bytes: Gauge = gauge("Size of the disk tier");
    hot_segment_bytes: Gauge = gauge("The part of the disk tier that holds what this agent recently wrote or read at the tail");
    hot_segment_read_bytes: Counter = counter("Bytes of extents that were found in the hot segments");
    disk_cache_skipped_bytes: Counter = counter("Bytes that were not written to the cache disk, because it was behind, failing or too small");
    disk_cache_errors: Counter = counter("Reads and writes that the cache disk refused");
    bucket_requests: Counters = counters("Bucket operations, without hedges and retries", "operation", BUCKET_OPERATIONS);
    bucket_request_seconds: Timings = timings("Time that bucket operations took, hedges and retries included", "operation", BUCKET_OPERATIONS, for_requests);
    bucket_hedges: Counters = counters("Second requests sent because the first was slow", "operation", &["put", "get"]);
    bucket_errors: Counters = counters("Bucket operations that failed for good", "operation", BUCKET_OPERATIONS);
    bucket_bytes: Counters = counters("Bytes moved to and from the bucket", "operation", BUCKET_OPERATIONS);
    metadata_store_up: Gauge = gauge("Whether the last attempt to follow the journal succeeded");
    database_snapshot_age_transactions: Gauge = gauge("Transactions since the oldest snapshot that PostgreSQL holds open, such as a dump's. It cleans up after none of them");
    journal_position: Gauge = gauge("The last journal entry applied");
    journal_appends: Counter = counter("Entries that this agent appended");
    journal_append_seconds: Histogram = seconds("Time that an append took");
    journal_appended_bytes: Counter = counter("Bytes of the entries that this agent appended");
    journal_read_seconds: Histogram = seconds("Time that reading and applying new entries took, when nothing was appended");
    journal_waiting_commands: Gauge = gauge("Commands that wait for a place in an entry");
    journal_errors: Counter = counter("Failed attempts to read or append to the journal");
    ledger_reloads: Counters = counters("Reloads from the checkpoint", "reason", &["trimmed", "rewound", "diverged"]);
    ledger_diverged: Gauge = gauge("1 while this agent's ledger differs from another's. It then stores and deletes nothing");
    checkpoint_backlog_bytes: Gauge = gauge("Entries that have waited over 30 s for a checkpoint. From half of `backlog-bytes`, writes slow down");
    ledger_disagreements: Counter = counter("Entries whose writer had reached another ledger than this agent");
    checkpoint_position: Gauge = gauge("The last journal entry that the checkpoint covers");
    checkpoints: Counter = counter("Checkpoints that this agent wrote");
    fit: Gauge = gauge("Whether this agent takes clients: it is not draining, reaches the bucket and the database, and has the right time");
    stalled_seconds: Gauges = gauges_of("How long a stalled duty has gone without a success, and 0 while it has not stalled", "duty", duties());
    clock_lead_seconds: Gauge = gauge("How far the journal's time is ahead of the clock, after that was set back");
    limit_used: Gauges = gauges_of("How much of a cluster-wide limit is in use", "limit", limits());
    limit_allowed: Gauges = gauges_of("The use at which that limit first refuses new things", "limit", limits());
    produce_bytes: Counters = counters("Bytes of Produce requests, by the client's zone", "zone", &["same", "other", "unknown"]);
    fetch_bytes: Counters = counters("Record bytes fetched, by the client's zone", "zone", &["same", "other", "unknown"]);
    zone_fallbacks: Counter = counter("Metadata requests from clients whose zone has no agent");
    redirects: Counter = counter("Partitions of requests that were sent to another agent");
    answers_deferred: Counter = counter("Large answers that had to wait for others to be read");
    peer_received_bytes: Counter = counter("Object bytes received from other agents of this zone");
    peer_hedges: Counter = counter("Chunks downloaded from the bucket because their owner was slow or gone");
    upkeep_swaps: Counters = counters("Rewrites of index rows", "job", &["merge", "purge", "compaction", "expiry"]);
    upkeep_read_bytes: Counters = counters("Bytes of batches that upkeep downloaded", "job", &["merge", "purge", "compaction"]);
    upkeep_gets: Counter = counter("Those of the bucket operations `get` that upkeep made");
    upkeep_written_bytes: Counters = counters("Bytes of batches that upkeep wrote to segments", "job", &["merge", "purge", "compaction"]);
    adopted_bytes: Counter = counter("Bytes of batches that this agent's checkpoints left in their ingest objects, never to be merged");
    upkeep_errors: Counters = counters("Pieces of upkeep that failed and will be tried again", "job", JOBS);
    upkeep_seconds: Timings = timings("Time that this agent spent on pieces of upkeep", "job", JOBS, for_jobs);
    compaction_passes: Counter = counter("Passes of compaction over one partition that were completed");
    merge_lag_seconds: Gauge = gauge("How long the oldest rows that are due for merging have been so");
    deleted_objects: Counter = counter("Objects that this agent deleted");
    orphans: Counter = counter("Objects that this agent found in the bucket and not in the index");
    database_behind_bucket: Gauge = gauge("Whether deletion has stopped because the database is older than the bucket");
    backup_lag_seconds: Gauge = gauge("The age of the oldest journal entry that is not backed up");
    backup_snapshot_timestamp_seconds: Gauge = gauge("When the newest snapshot in the bucket was taken");
    imported_bytes: Counter = counter("Bytes of batches that this agent copied from the sources of imports");
    import_lag_records: Gauges = gauges("Offsets that an import has yet to copy, as its source was last seen. Every agent reports the same", "source");
    import_seconds_left: Gauges = gauges("How long an import will take to catch up. It is absent while the lag is not falling", "source");
    import_halted_partitions: Gauges = gauges("Partitions that an import can no longer copy", "source");
    table_rows: Counters = counters("Records that this agent committed to tables, or to their tables of rejected records", "outcome", &["accepted", "rejected"]);
    table_read_bytes: Counter = counter("Bytes of batches that this agent read for tables");
    table_commits: Counters = counters("This agent's commits to tables, and those that another commit came before", "outcome", &["appended", "tidied", "overtaken"]);
    table_lag_records: Gauges = gauges("Stable offsets that a table lacks. Every agent reports every table that is on", "table");
    table_lag_seconds: Gauges = gauges("How long ago a table last lacked nothing", "table");
    table_rejected_rows: Gauges = gauges("Rows in a table's table of rejected records", "table");
    table_missed_records: Gauges = gauges("Offsets that left the topic before its table had them", "table");
    live_agents: Gauge = gauge("Agents that this one knows to be alive");
    transactions: Counters = counters("Requests that ended a transaction", "verdict", &["commit", "abort"]);
    transaction_timeouts: Counter = counter("Transactions that this agent's upkeep aborted");
    open_groups: Gauge = gauge("Groups that this agent owns and holds in memory");
    group_lag_records: Gauges = gauges("Offsets that a group has yet to commit, or a share group to finish with. Every agent reports the 10,000 groups that are furthest behind", "group");
    group_lag_without_offset_records: Gauges = gauges("The part of a group's lag that is in partitions which its members hold and have never committed", "group");
    group_saves: Counter = counter("Changes of membership that this agent saved");
    group_requests_forwarded: Counter = counter("Group requests passed on to their owner");
    share_sessions: Gauge = gauge("Share sessions that are open on this agent");
    share_records: Counters = counters("Records of share groups, by what happened to them. Deliveries are counted by the agent that sends them, and the rest by the group's owner", "event", &["delivered", "accepted", "released", "rejected", "abandoned", "exhausted", "dead_letter"]);
    dead_letter_errors: Counter = counter("Attempts to write dead letters that failed and will be repeated");
}

impl Metrics {
    /// The OpenMetrics text form.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

//! Agents.

use std::time::Duration;

use super::MIB;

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
/// In each such period, one place in the code logs at most `WARNINGS_PER_PERIOD` warnings or errors. Refused logins are
/// evidence for the audit log, so more of those are kept.
pub const WARNING_PERIOD: Duration = Duration::from_secs(10);
pub const WARNINGS_PER_PERIOD: usize = 10;
pub const AUDIT_WARNINGS_PER_PERIOD: usize = 100;
/// How long a stopping agent waits for requests in progress: writes end by their deadline.
pub const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

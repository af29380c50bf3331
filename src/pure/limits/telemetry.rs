//! The metrics that clients push.

use std::time::Duration;

use super::{KIB, MIB};

/// Kafka's `telemetry.max.bytes`. It holds for a push as it is sent, and once it is decompressed.
pub const TELEMETRY_PUSH_BYTES: usize = MIB;
/// What is kept of one connection's last push. All metrics of a Java consumer of a few dozen partitions fit.
pub const TELEMETRY_KEPT_BYTES: usize = 64 * KIB;
/// What one agent keeps of all pushes, outside the memory budget. The list of clients shows all of it.
pub const TELEMETRY_MEMORY: usize = 8 * MIB;
/// How often a client that no subscription matches asks again, and the default of `interval.ms`.
pub const TELEMETRY_INTERVAL: Duration = Duration::from_secs(300);
/// The patterns in `match` of all subscriptions together. Every agent keeps them compiled.
pub const TELEMETRY_PATTERNS: usize = 64;

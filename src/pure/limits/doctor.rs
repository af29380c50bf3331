//! The doctor.

use std::time::Duration;

use super::KIB;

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

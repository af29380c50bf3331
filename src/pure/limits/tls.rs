//! TLS.

use std::time::Duration;

use super::{KIB, MIB};

/// How often the certificates' files are compared with those in use.
pub const CERTIFICATE_CHECK: Duration = Duration::from_secs(1);
/// What is read from a socket at a time.
pub const TLS_READ_AHEAD: usize = 64 * KIB;
/// The read-ahead buffers of all connections together. A connection has one only while it is being read or held back.
pub const TLS_READ_AHEAD_MEMORY: usize = 16 * MIB;
/// Without `sendfile`, a cache file is read in steps of this size. The response has reserved their memory.
pub const FILE_STEP: usize = 256 * KIB;

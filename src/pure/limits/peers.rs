//! Peers.

use std::time::Duration;

use super::{AGENT_EXPIRY, MAX_CONNECTIONS, MIB};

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

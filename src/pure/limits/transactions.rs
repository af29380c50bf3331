//! Transactions.

use super::MIB;

/// The longest transactional id. Kafka's transaction log cannot hold a longer one either.
pub const TRANSACTIONAL_ID_BYTES: usize = i16::MAX as usize;
/// Aborted transactions per look-up in the checkpoint.
pub const ABORTS_PER_LOOKUP: usize = 256;
/// The cache of aborted transactions. It fits a full look-up's worth for each of 500 consumers that read old records.
pub const ABORT_CACHE_BYTES: u64 = 4 * MIB as u64;

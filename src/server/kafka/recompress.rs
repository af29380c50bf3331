//! Gives batches the codec of their topic's `compression.type`: those of Produce, and dead letters.

use std::mem::take;

use tokio::task::JoinError;

use super::Broker;
use super::dispatch::Call;
use super::wire::Hangup;
use crate::pure::ids::PartitionId;
use crate::pure::record::{Compression, Invalid, ValidBatch};

/// A batch that came in another codec than its topic's.
pub struct Recompression {
    /// Its place among the request's valid batches.
    pub place: usize,
    pub compression: Compression,
    pub decompressed_bytes: usize,
    pub max_batch_bytes: usize,
}

impl Recompression {
    /// Of the codecs, Snappy can add the most to records that do not compress: a sixth, and its framing.
    fn most_bytes(&self) -> usize {
        self.max_batch_bytes.min(self.decompressed_bytes + self.decompressed_bytes / 5 + 256)
    }
}

/// Replaces the batches with their copies. Gives the places of those that cannot be copied, each with the reason.
pub async fn run(
    call: &mut Call<'_>,
    batches: &mut Vec<(PartitionId, ValidBatch)>,
    wanted: Vec<Recompression>,
) -> Result<Vec<(usize, Invalid)>, Hangup> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let memory = &call.broker.memory;
    let reserved = memory.recompressed.reserve(wanted.iter().map(Recompression::most_bytes).sum()).await;
    // A small request can decompress to far more than the whole budget.
    let allowed = memory.recompressed.capacity().max(2 * batches.iter().map(|(_, batch)| batch.len()).sum::<usize>());
    let _turn = memory.decompressions.reserve(1).await;
    let mut all = take(batches);
    let copying = tokio::task::spawn_blocking(move || (replace(&mut all, &wanted, allowed), all));
    let ((bytes, failures), all) = copying.await.map_err(|_| Hangup::Malformed)?;
    *batches = all;
    call.memory.absorb(memory.recompressed.try_reserve(bytes).unwrap_or(reserved));
    Ok(failures)
}

/// Compresses batches that this agent has built uncompressed. One that would outgrow `max_batch_bytes` stays as it is,
/// since there is no client to refuse it to.
pub async fn own_batches(
    broker: &Broker,
    mut batches: Vec<(PartitionId, ValidBatch)>,
    compression: Compression,
    max_batch_bytes: usize,
) -> Result<Vec<(PartitionId, ValidBatch)>, JoinError> {
    let _turn = broker.memory.decompressions.reserve(1).await;
    let compress = move || {
        let sizes = batches.iter().map(|(_, batch)| batch.len()).enumerate();
        let wanted = Vec::from_iter(sizes.map(|(place, decompressed_bytes)| Recompression {
            place,
            compression,
            decompressed_bytes,
            max_batch_bytes,
        }));
        replace(&mut batches, &wanted, usize::MAX);
        batches
    };
    tokio::task::spawn_blocking(compress).await
}

/// Gives the size of all copies, which is at most `allowed`, and the failures.
fn replace(
    batches: &mut [(PartitionId, ValidBatch)],
    wanted: &[Recompression],
    allowed: usize,
) -> (usize, Vec<(usize, Invalid)>) {
    let (mut bytes, mut failures) = (0, Vec::new());
    for wanted in wanted {
        let (batch, room) = (&mut batches[wanted.place].1, allowed - bytes);
        match batch.recompressed(wanted.compression, wanted.most_bytes().min(room)) {
            Some(copy) => {
                bytes += copy.len();
                *batch = copy;
            }
            None if room < wanted.most_bytes() => failures.push((wanted.place, Invalid::AllowanceSpent)),
            None => failures.push((wanted.place, Invalid::TooLargeRecompressed { limit: wanted.max_batch_bytes })),
        }
    }
    (bytes, failures)
}

//! Gathers what the fetchers bring into ingest objects, uploads them, and commits them in the order of fetching.

use std::fmt::Display;
use std::pin::pin;
use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::pure::ledger::{CommitCopied, CopiedPart, CopiedRun, HaltCopy};
use crate::pure::limits::{COMMIT_DEADLINE, IMPORT_OBJECT_PACE, LEDGER_PAGE_ROWS, MAX_UPLOADS};
use crate::pure::object::{BatchSummary, ByteRange, IngestObject, ObjectId};
use crate::pure::record::Stretch;
use crate::runtime::budget::Reservation;
use crate::runtime::clock;
use crate::services::import::Imports;

/// Whether the ledger took every part. It refuses one whose copy has moved meanwhile, or is no copy any more.
pub type Verdict = Result<bool, String>;

/// What one fetch brought. The parts get their runs once it is known where in the object their stretches lie.
pub struct Chunk {
    pub parts: Vec<(CopiedPart, Vec<Stretch>)>,
    pub verdict: oneshot::Sender<Verdict>,
    pub _memory: Reservation,
}

struct Uploaded {
    /// The command, unless the upload failed.
    command: Result<CommitCopied, String>,
    /// For each part of the command, the place of its chunk.
    origins: Vec<usize>,
    verdicts: Vec<oneshot::Sender<Verdict>>,
}

/// Ends once all senders are gone. An object is sealed when it has `full_bytes`, or when the pace allows one.
pub async fn run(imports: Arc<Imports>, chunks: mpsc::UnboundedReceiver<Chunk>, full_bytes: usize) {
    let gather = move |(mut chunks, due): (mpsc::UnboundedReceiver<Chunk>, Instant)| async move {
        let (mut gathered, mut bytes, mut parts) = (Vec::new(), 0, 0);
        let mut next = Some(chunks.recv().await?);
        while let Some(chunk) = next.take() {
            bytes += chunk.parts.iter().flat_map(|(_, stretches)| stretches).map(|it| it.len as usize).sum::<usize>();
            parts += chunk.parts.len();
            gathered.push(chunk);
            if bytes < full_bytes && parts < LEDGER_PAGE_ROWS {
                next = timeout_at(due, chunks.recv()).await.ok().flatten();
            }
        }
        Some((gathered, (chunks, Instant::now() + IMPORT_OBJECT_PACE)))
    };
    let uploader = imports.clone();
    let spawn = move |gathered| AbortOnDropHandle::new(tokio::spawn(upload(uploader.clone(), gathered)));
    let mut uploads = pin!(stream::unfold((chunks, Instant::now()), gather).map(spawn).buffered(MAX_UPLOADS));
    while let Some(Ok(uploaded)) = uploads.next().await {
        commit(&imports, uploaded).await;
    }
}

async fn upload(imports: Arc<Imports>, mut chunks: Vec<Chunk>) -> Uploaded {
    let id = ObjectId::ingest(imports.parts.cluster.identity.generation, clock::now(), rand::random());
    let (object, command, origins) = lay_out(id, &mut chunks);
    let put = match command.object_len {
        0 => Ok(Ok(())),
        _ => timeout(COMMIT_DEADLINE, imports.parts.bucket.put(id, &object.bytes)).await,
    };
    let put = put.map_err(|_| "it took too long".to_owned()).and_then(|put| put.map_err(|error| error.to_string()));
    let command = put.map(|()| command).map_err(|why| format!("an upload failed: {why}"));
    Uploaded { command, origins, verdicts: chunks.into_iter().map(|chunk| chunk.verdict).collect() }
}

fn lay_out(id: ObjectId, chunks: &mut [Chunk]) -> (IngestObject, CommitCopied, Vec<usize>) {
    let mut parts = Vec::new();
    for (origin, chunk) in chunks.iter_mut().enumerate() {
        parts.extend(chunk.parts.drain(..).map(|(part, stretches)| (origin, part, stretches)));
    }
    // The sort is stable, so a partition's parts stay in the order of their offsets.
    parts.sort_by_key(|(_, part, _)| part.partition);
    let mut object_len = 0;
    for (_, part, stretches) in &mut parts {
        for &Stretch { len, offsets, max_timestamp, .. } in stretches.iter() {
            part.runs.push(CopiedRun { range: ByteRange { start: object_len, len }, offsets, max_timestamp });
            object_len += len;
        }
    }
    let batches = parts.iter().flat_map(|(_, part, stretches)| {
        stretches.iter().map(|Stretch { pieces, len, offsets, max_timestamp }| {
            let (len, records, max_timestamp) = (*len, *offsets, *max_timestamp);
            (part.partition, BatchSummary { len, records, max_timestamp, sequenced: None, transactional: None }, pieces)
        })
    });
    let object = IngestObject::of(id, batches);
    let (origins, parts) = parts.into_iter().map(|(origin, part, _)| (origin, part)).unzip();
    (object, CommitCopied { object: id, object_len, parts }, origins)
}

async fn commit(imports: &Imports, Uploaded { command, origins, verdicts }: Uploaded) {
    let mut whole = vec![true; verdicts.len()];
    let mut failure = command.as_ref().err().cloned();
    if let Ok(command) = command {
        let size = |part: &CopiedPart| part.runs.iter().map(|run| u64::from(run.range.len)).sum::<u64>();
        let sizes = Vec::from_iter(command.parts.iter().map(size));
        match imports.parts.journal.propose(command).await {
            Ok(applied) => {
                for ((is_applied, origin), bytes) in applied.into_iter().zip(origins).zip(sizes) {
                    whole[origin] &= is_applied;
                    imports.parts.metrics.imported_bytes.inc_by(if is_applied { bytes } else { 0 });
                }
            }
            Err(undecided) => failure = Some(undecided.to_string()),
        }
    }
    for (verdict, is_whole) in verdicts.into_iter().zip(whole) {
        _ = verdict.send(failure.clone().map_or(Ok(is_whole), Err));
    }
}

impl Imports {
    pub(in crate::services::import) async fn halt(
        &self,
        source: &str,
        partition: &(impl Display + Sync),
        halting: HaltCopy,
    ) -> anyhow::Result<()> {
        let reason = halting.halt.reason.clone();
        if self.parts.journal.propose(halting).await? {
            tracing::error!(source, %partition, reason, "a partition can no longer be copied");
        }
        Ok(())
    }
}

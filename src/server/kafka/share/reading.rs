//! From the offsets that a fetch has acquired to the batches that it sends. They are read by this agent, in its own zone.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use bytes::Bytes;
use kafka_protocol::ResponseError::{self, KafkaStorageError};

use super::session::Session;
use crate::io::cache::Piece;
use crate::pure::ids::{Offset, PartitionId};
use crate::pure::ledger::Ledger;
use crate::pure::limits::{CUT_BATCH_BYTES, HEADER_WINDOW, SHARE_READ_SLACK};
use crate::pure::record::{self, Outline};
use crate::pure::share::{Acquired, Acquisition, Delivery, Wanted};
use crate::pure::usage;
use crate::runtime::budget::Reservation;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::{Broker, counting};
use crate::services::read::{Records, Want};

#[derive(Clone, Copy)]
pub struct Shape {
    pub max_bytes: usize,
    /// Whether the member may get more records than it asked for, to finish a batch.
    pub finishes_batches: bool,
}

#[derive(Default)]
pub struct Fetched {
    pub records: BTreeMap<PartitionId, (Vec<Acquired>, Vec<Piece>)>,
    pub errors: BTreeMap<PartitionId, ResponseError>,
    pub memory: Reservation,
}

impl Fetched {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.errors.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.records.values().flat_map(|(_, pieces)| pieces).map(Piece::len).sum()
    }

    /// For counting. An error is not put down to its topic, since the client may have made up that id.
    pub fn parts(&self) -> impl Iterator<Item = usage::Part> {
        let delivered = self.records.iter().map(|(id, (acquired, pieces))| usage::Part {
            topic: Some(id.topic),
            bytes: pieces.iter().map(Piece::len).sum::<usize>() as u64,
            records: acquired.iter().map(|it| it.offsets.end.abs_diff(it.offsets.start)).sum(),
            errors: 0,
        });
        delivered.chain(self.errors.values().map(|error| counting::failed(None, *error)))
    }
}

/// One partition's part of a fetch.
struct Part {
    id: PartitionId,
    delivery: Delivery,
    /// What was read, and where in it the batches with records lie.
    pieces: Vec<Piece>,
    batches: Vec<Placed>,
}

struct Placed {
    offsets: Range<Offset>,
    piece: usize,
    bytes: Range<usize>,
}

/// Reads what was acquired, and tells the owner whatever it has to know of that.
pub async fn read(call: &Call<'_>, session: &Session, acquisition: Acquisition, shape: Shape) -> Fetched {
    let broker = call.broker;
    let Acquisition { partitions, is_read_committed, .. } = acquisition;
    let part = |(id, granted)| Part { id, delivery: Delivery::new(granted), pieces: Vec::new(), batches: Vec::new() };
    let mut parts = Vec::from_iter(partitions.into_iter().map(part));
    let mut fetched = Fetched::default();
    // If the client has gone while the fetch waited, nothing is read. The amendments then give all records back,
    // without counting a delivery.
    if !parts.is_empty() && call.connection.disconnect_check.is_connected().await {
        load(broker, &mut parts, is_read_committed, shape.max_bytes, &mut fetched).await;
    }
    let amendments = parts.iter().filter_map(|part| Some((part.id, part.delivery.amendment(shape.finishes_batches)?)));
    let amendments = Vec::from_iter(amendments);
    // If this fails, the records that were not sent come again once their locks have run out.
    if !amendments.is_empty()
        && let Ok(more) = broker.coordinator.amend(&session.key.group, session.holder(broker), amendments).await
    {
        let mut more = BTreeMap::from_iter(more.partitions);
        for part in &mut parts {
            more.remove(&part.id).into_iter().flatten().for_each(|rest| part.delivery.add(rest));
        }
    }
    for part in parts.into_iter().filter(|part| !part.delivery.acquired.is_empty()) {
        broker.metrics.share_records.add("delivered", part.delivery.records() as usize);
        let pieces = part.batches_to_send(broker).await;
        fetched.records.insert(part.id, (part.delivery.acquired, pieces));
    }
    fetched
}

async fn load(broker: &Broker, parts: &mut [Part], is_read_committed: bool, max_bytes: usize, fetched: &mut Fetched) {
    let wants = |parts: &[Part]| {
        let ledger = broker.journal.ledger();
        Vec::from_iter(parts.iter().map(|part| part.want(&ledger, is_read_committed)))
    };
    let mut wanted = wants(parts);
    if wanted.iter().any(Option::is_none) {
        // The owner has followed the journal further than this agent.
        _ = broker.journal.barrier().await;
        wanted = wants(parts);
    }
    let all = Vec::from_iter(wanted.iter().flatten().cloned());
    let (results, memory) = broker.reader.read(&all, max_bytes).await;
    fetched.memory = memory;
    let mut results = results.into_iter();
    for (part, want) in parts.iter_mut().zip(wanted) {
        let is_read = match want.and_then(|_| results.next()) {
            Some(Ok(records)) => part.survey(records).await.is_ok(),
            Some(Err(_)) | None => false,
        };
        if !is_read && part.delivery.acquired.is_empty() {
            fetched.errors.insert(part.id, KafkaStorageError);
        }
    }
    // An error ends the fetch. Without one, it would acquire the same offsets again at once, and again find nothing.
    if parts.iter().all(|part| part.batches.is_empty()) {
        fetched.errors.extend(parts.iter().map(|part| (part.id, KafkaStorageError)));
    }
}

impl Part {
    /// `None` if the ledger does not have all the acquired offsets. The reader takes a number of bytes, so that is
    /// estimated, generously. Whatever it does not reach is given back.
    fn want(&self, ledger: &Ledger, is_read_committed: bool) -> Option<Want> {
        let (partition, span) = (ledger.partition(self.id)?, self.delivery.span());
        let end = if is_read_committed { partition.last_stable_offset() } else { partition.high_watermark };
        let records = ledger.count_records(self.id, partition.log_start_offset..partition.high_watermark);
        let expected = (partition.bytes / records.max(1)).saturating_mul(ledger.count_records(self.id, span.clone()));
        (partition.log_start_offset <= span.start && span.end <= end).then(|| Want {
            partition: self.id,
            offsets: span.start..end,
            max_bytes: usize::try_from(expected).unwrap_or(usize::MAX).saturating_add(SHARE_READ_SLACK),
            with_aborted: is_read_committed,
        })
    }

    /// Goes through the headers of the batches, as far as the acquired offsets reach.
    async fn survey(&mut self, records: Records) -> io::Result<()> {
        let Records { pieces, aborted, .. } = records;
        self.pieces = pieces;
        for (number, piece) in self.pieces.iter().enumerate() {
            let (mut place, mut window) = (0, Bytes::new());
            while place < piece.len() && !self.delivery.is_complete() {
                if Outline::of(&window).is_none() {
                    window = piece.slice(place..piece.len().min(place + HEADER_WINDOW)).into_bytes().await?;
                }
                let batch = Outline::of(&window)
                    .filter(|it| place + it.len <= piece.len())
                    .ok_or(io::ErrorKind::InvalidData)?;
                let is_aborted = aborted.iter().any(|it| {
                    batch.transactional_producer == Some(it.producer)
                        && (it.first_offset..it.marker_offset).contains(&batch.offsets.start)
                });
                self.delivery.see(batch.offsets.clone(), batch.has_records && !is_aborted);
                self.batches.push(Placed { offsets: batch.offsets, piece: number, bytes: place..place + batch.len });
                place += batch.len;
                window = window.slice(batch.len.min(window.len())..);
            }
        }
        Ok(())
    }

    /// The batches that hold acquired records. A large one is cut down, or each of its many members would be sent all.
    async fn batches_to_send(&self, broker: &Broker) -> Vec<Piece> {
        let mut sent = Vec::new();
        let is_whole = |batch: &Placed| match self.delivery.wanted(batch.offsets.clone()) {
            Wanted::Nothing => None,
            Wanted::Little => Some(batch.bytes.len() < CUT_BATCH_BYTES),
            Wanted::Much => Some(true),
        };
        let runs = Vec::from_iter(
            self.batches.chunk_by(|a, b| a.piece == b.piece && is_whole(a) == Some(true) && is_whole(b) == Some(true)),
        );
        for run in runs {
            let bytes = self.pieces[run[0].piece].slice(run[0].bytes.start..run[run.len() - 1].bytes.end);
            match is_whole(&run[0]) {
                None => {}
                Some(true) => sent.push(bytes),
                Some(false) => sent.push(self.cut(broker, bytes.clone()).await.unwrap_or(bytes)),
            }
        }
        sent
    }

    /// `None` if that fails. The whole batch is just as correct, since clients skip what they have not acquired.
    async fn cut(&self, broker: &Broker, batch: Piece) -> Option<Piece> {
        let (bytes, delivery) = (batch.into_bytes().await.ok()?, self.delivery.clone());
        let is_compressed = record::is_compressed(&bytes);
        let cut = move || record::batches(&bytes).next()?.ok()?.only(|offset| delivery.has(offset)).ok();
        let cut = if is_compressed {
            let _turn = broker.memory.decompressions.reserve(1).await;
            tokio::task::spawn_blocking(cut).await.ok()?
        } else {
            cut()
        };
        Some(Piece::Memory(cut?.into()))
    }
}

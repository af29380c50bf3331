//! Produce, v3–13. From v12 a transactional batch follows KIP-890, and adds its partition to the transaction.
//!
//! `acks=1` gets what `acks=all` gets. The request's timeout is not used: a write ends by the commit deadline.

mod errors;
mod overtaking;
mod record_errors;
mod schemas;
mod targets;
mod validation;

use std::mem::take;

use futures::FutureExt;
use kafka_protocol::ResponseError::KafkaStorageError;
use kafka_protocol::messages::produce_response::PartitionProduceResponse;
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};

use super::counting::Producing;
use super::dispatch::{Call, Handle, Reply};
use super::redirect::Redirect;
use super::refusal::Refusal;
use super::wire::{Hangup, Response, Splice};
use super::{transactions, view};
use crate::pure::acl::quota::QuotaKind;
use crate::pure::ids::{PartitionId, Timestamp, TopicId};
use crate::pure::record::{self, ValidBatch};
use crate::pure::usage::Part;
use crate::services::clients::{InFlight, Produced};
use crate::services::write::{WriteError, WriteResults};
use errors::{Rejection, reject, write_error};
use targets::{find_targets, send_elsewhere};
use validation::{Checked, check, finish_checks};

pub use overtaking::AwaitedRetries;

impl Handle for ProduceRequest {
    async fn handle(self, call: &mut Call<'_>) -> Result<Reply, Hangup> {
        let (version, correlation_id, acks) = (call.version, call.correlation_id, self.acks);
        let transaction_version = transactions::transaction_version(call.broker, version >= 12);
        let mut targets = find_targets(&self, call).await;
        let topics = Vec::from_iter(targets.iter().map(|target| target.ok().map(|it| it.partition.topic)));
        let throttle = call.charge(QuotaKind::Produce, batches(&self).map(<[u8]>::len).sum());
        // Without acknowledgements a client cannot be redirected, only lose its batch.
        if let Some(redirect) = Redirect::of(call)?.filter(|redirect| acks != 0 || redirect.is_forced) {
            send_elsewhere(&mut targets, redirect, call);
        }
        // Timestamps are checked against this agent's clock, and some topics stamp batches with it. If that clock is
        // wrong, valid batches would get an error that clients do not retry, and others would be stored with a wrong
        // time. So every partition gets a retriable error instead.
        let now = call.broker.cluster.now().unwrap_or_else(|_| {
            targets.iter_mut().for_each(|target| *target = target.and(Err(KafkaStorageError)));
            Timestamp::default()
        });
        let validating = call.broker.metrics.write_stage_seconds.start("validate");
        let labels = overtaking::labels(&self);
        let is_compressed = batches(&self).any(record::is_compressed);
        let checked = if is_compressed {
            let _turn = call.broker.memory.decompressions.reserve(1).await;
            // Decompressing can take long enough to hold up other connections.
            tokio::task::spawn_blocking(move || check(self, targets, version, transaction_version, now))
                .await
                .map_err(|_| Hangup::Malformed)?
        } else {
            check(self, targets, version, transaction_version, now)
        };
        let Checked { mut response, batches, .. } = finish_checks(checked, call).await?;
        if batches.len() < labels.len() || !call.connection.awaited_retries.is_empty() {
            call.connection.awaited_retries.check(&labels, &response, version, &call.broker.journal.ledger())?;
        }
        record_errors::reserve(&mut response, call);
        let (in_flight, producing) = count(call, topics, &mut response, &batches, acks);
        drop(validating);
        let written = write(call, batches);
        response.throttle_time_ms = throttle;

        let finish = move |results: WriteResults| {
            drop(in_flight);
            let passed = answers(&mut response).filter(|answer| answer.error_code == 0);
            for (answer, result) in passed.zip(results) {
                match result {
                    Ok(written) => {
                        answer.base_offset = written.base_offset;
                        answer.log_append_time_ms = written.log_append_time.map_or(-1, |time| time.0);
                    }
                    Err(error) => {
                        reject(answer, Rejection(Refusal::new(write_error(error, version), error), None), version)
                    }
                }
            }
            producing.answered(answers(&mut response).map(|answer| answer.error_code));
            match acks {
                // Closing the connection is the only way to tell such a client.
                0 if answers(&mut response).any(|answer| answer.error_code != 0) => Err(Hangup::UnacknowledgedFailure),
                0 => Ok(None),
                _ => Response::encode(&response, version, correlation_id, Splice::default()).map(Some),
            }
        };
        Ok(Reply::Later(written.map(finish).boxed()))
    }
}

fn batches(request: &ProduceRequest) -> impl Iterator<Item = &[u8]> {
    request.topic_data.iter().flat_map(|topic| &topic.partition_data).filter_map(|data| data.records.as_deref())
}

fn answers(response: &mut ProduceResponse) -> impl Iterator<Item = &mut PartitionProduceResponse> {
    response.responses.iter_mut().flat_map(|topic| &mut topic.partition_responses)
}

/// `topics` has an item for each partition of the response, and `batches` one for each that has no error so far.
fn count(
    call: &Call<'_>,
    topics: Vec<Option<TopicId>>,
    response: &mut ProduceResponse,
    batches: &[(PartitionId, ValidBatch)],
    acks: i16,
) -> (Option<InFlight>, Producing) {
    let bytes = batches.iter().map(|(_, batch)| batch.len()).sum();
    let records = batches.iter().map(|(_, batch)| batch.record_count() as usize).sum();
    let is_idempotent = batches.first().is_some_and(|(_, batch)| batch.sequenced().is_some());
    let (produced, locality) =
        (Produced { batches: batches.len(), records, bytes, is_idempotent }, view::locality(call));
    call.broker.metrics.produce_bytes.add(locality.name(), bytes);
    let mut sizes = batches.iter().map(|(_, batch)| (batch.len() as u64, u64::from(batch.record_count())));
    let parts = topics.into_iter().zip(answers(response)).map(|(topic, answer)| {
        let (bytes, records) = if answer.error_code == 0 { sizes.next().unwrap_or_default() } else { (0, 0) };
        Part { topic, bytes, records, errors: 0 }
    });
    (call.connection.profile.note_produce(produced, acks != 0), Producing::new(call, locality, parts))
}

/// Queues the batches. If the agent is cut off meanwhile, the client hears so at once, and can try another.
fn write(call: &mut Call<'_>, batches: Vec<(PartitionId, ValidBatch)>) -> impl Future<Output = WriteResults> + use<> {
    let (cluster, write_order, count) =
        (call.broker.cluster.clone(), call.connection.write_order.clone(), batches.len());
    let (reason, written) = call.broker.writer.append(&write_order, batches, take(&mut call.memory));
    reason.into_iter().for_each(|reason| call.connection.profile.note_path(reason));
    async move {
        tokio::select! {
            biased;
            results = written => results,
            () = cluster.fenced(), if count > 0 => {
                write_order.abandon();
                vec![Err(WriteError::Unknown); count]
            }
        }
    }
}

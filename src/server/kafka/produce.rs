//! Produce, v3–13. From v12 a transactional batch follows KIP-890, and adds its partition to the transaction.
//!
//! `acks=1` gets what `acks=all` gets. The request's timeout is not used: a write ends by the commit deadline.

use std::collections::BTreeMap;
use std::mem::take;

use futures::FutureExt;
use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};

use super::check::denied;
use super::counting::Producing;
use super::dispatch::{Call, Handle, Reply};
use super::recompress::{self, Recompression};
use super::record_errors::{self, Naming};
use super::redirect::Redirect;
use super::refusal::Refusal;
use super::topics::{self, TopicRef};
use super::transactions::{self, Knows};
use super::wire::{Hangup, Response, Splice};
use super::{schemas, view};
use crate::pure::acl::quota::QuotaKind;
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::{TopicConfig, Validation};
use crate::pure::format::Version;
use crate::pure::ids::{Offset, PartitionId, Timestamp, TopicId, TransactionVersion};
use crate::pure::ledger::{Ledger, TransactionRefusal};
use crate::pure::limits::{MAX_COMPRESSION_RATIO, MIN_DECOMPRESSED_BYTES};
use crate::pure::record::{self, Codec, Compression, Culprit, Invalid, Rules, ValidBatch};
use crate::pure::schema::Framer;
use crate::pure::usage::Part;
use crate::services::clients::{InFlight, Produced};
use crate::services::registry::Sightings;
use crate::services::write::{WriteError, WriteResults};

const NO_TRANSACTIONAL_ID: &str = "a transactional batch needs a transactional id";

/// Where a batch is going.
#[derive(Clone, Copy)]
struct Target {
    partition: PartitionId,
    log_start: Offset,
    rules: Rules,
    validation: Option<Validation>,
    compression: Option<Compression>,
}

/// A refusal, and the records that caused it if Kafka would name any.
struct Rejection(Refusal, Option<Vec<Culprit>>);

/// A response that lacks only the results of the batches that passed.
#[derive(Default)]
struct Checked {
    response: ProduceResponse,
    batches: Vec<(PartitionId, ValidBatch)>,
    /// The schema ids in those of topics with validation, by their place in `batches`.
    sightings: Vec<(usize, Sightings)>,
    recompressions: Vec<Recompression>,
}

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
        // By a wrong clock, good timestamps would be refused for good, and wrong ones stamped.
        let now = call.broker.cluster.now().unwrap_or_else(|_| {
            targets.iter_mut().for_each(|target| *target = target.and(Err(KafkaStorageError)));
            Timestamp::default()
        });
        let validating = call.broker.metrics.write_stage_seconds.start("validate");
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

/// Takes the steps that only some topics ask for, and takes out the batches that fail one.
async fn finish_checks(mut checked: Checked, call: &mut Call<'_>) -> Result<Checked, Hangup> {
    if checked.sightings.is_empty() && checked.recompressions.is_empty() {
        return Ok(checked);
    }
    let mut failures = BTreeMap::new();
    for (place, invalid) in recompress::run(call, &mut checked.batches, take(&mut checked.recompressions)).await? {
        failures.insert(place, Rejection(Refusal::new(invalid_error(&invalid), &invalid), None));
    }
    if !checked.sightings.is_empty() {
        let broken = schemas::screen(call, &checked.batches, &checked.sightings).await.into_iter();
        failures.extend(broken.map(|(place, refusal, culprits)| (place, Rejection(refusal, culprits))));
    }
    let passed = answers(&mut checked.response).filter(|answer| answer.error_code == 0);
    for (place, (answer, batch)) in passed.zip(take(&mut checked.batches)).enumerate() {
        match failures.remove(&place) {
            Some(rejection) => reject(answer, rejection, call.version),
            None => checked.batches.push(batch),
        }
    }
    Ok(checked)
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

fn send_elsewhere(targets: &mut [Result<Target, ResponseError>], mut redirect: Redirect, call: &mut Call<'_>) {
    let ledger = call.broker.journal.ledger();
    for target in targets {
        if target.is_ok_and(|target| redirect.applies(&ledger, target.partition)) {
            *target = Err(NotLeaderOrFollower);
            call.connection.advice.given(call.arrived);
        }
    }
}

/// A target for each partition of the request, in order.
async fn find_targets(request: &ProduceRequest, call: &Call<'_>) -> Vec<Result<Target, ResponseError>> {
    let journal = &call.broker.journal;
    let may_transact = |id: &str| call.may(Operation::Write, Resource::TransactionalId(id)).is_ok();
    if batches(request).any(|batch| record::transactional_producer(batch).is_some())
        && !request.transactional_id.as_ref().is_some_and(|id| may_transact(id))
    {
        return vec![
            Err(TransactionalIdAuthorizationFailed);
            request.topic_data.iter().map(|topic| topic.partition_data.len()).sum()
        ];
    }
    let found = targets(request, call, &journal.ledger());
    if found.iter().all(|target| matches!(target, Ok(_) | Err(TopicAuthorizationFailed))) {
        return found;
    }
    match journal.try_catch_up_to(call.arrived).await {
        Ok(()) => targets(request, call, &journal.ledger()),
        Err(_) => found.into_iter().map(|target| target.or(Err(KafkaStorageError))).collect(),
    }
}

fn targets(request: &ProduceRequest, call: &Call<'_>, ledger: &Ledger) -> Vec<Result<Target, ResponseError>> {
    let mut targets = Vec::new();
    let holder = request.transactional_id.as_ref().map(|id| ledger.transaction_metadata(id).map(|it| it.producer.id));
    for data in &request.topic_data {
        let topic =
            call.find_topic(Operation::Write, &TopicRef::new(call.version >= 13, &data.name, data.topic_id), ledger);
        let topic = topic.map(|topic| (topic, TopicConfig::of(ledger, topic.id)));
        // At format 1, `compression.type` is stored and has no effect.
        let compression = |config: TopicConfig<'_>| config.compression().filter(|_| ledger.format() >= Version::V2);
        let topic =
            topic.map(|(topic, config)| (topic, config.batch_rules(), config.validation(), compression(config)));
        targets.extend(data.partition_data.iter().map(|data| {
            let (topic, rules, validation, compression) = topic?;
            let log_start = ledger.partition_in(topic, data.index).ok_or(UnknownTopicOrPartition)?.log_start_offset;
            // Clients read this as "not written; retry", so producers may move just before the promotion.
            if ledger.is_copy(topic.id) {
                return Err(NotEnoughReplicas);
            }
            if topics::is_kafka_internal(&topic.name) {
                return Err(InvalidTopicException);
            }
            let producer = data.records.as_deref().and_then(record::transactional_producer);
            if producer.is_some() && holder.is_some_and(|holder| holder != producer) {
                return Err(InvalidProducerIdMapping);
            }
            let partition = PartitionId { topic: topic.id, index: data.index };
            Ok(Target { partition, log_start, rules, validation, compression })
        }));
    }
    targets
}

fn check(
    request: ProduceRequest,
    targets: Vec<Result<Target, ResponseError>>,
    version: i16,
    transaction_version: TransactionVersion,
    now: Timestamp,
) -> Checked {
    let ProduceRequest { acks, transactional_id, topic_data, .. } = request;
    let received: usize = topic_data
        .iter()
        .flat_map(|topic| &topic.partition_data)
        .flat_map(|data| &data.records)
        .map(|records| records.len())
        .sum();
    let mut allowance = MIN_DECOMPRESSED_BYTES.max(received * MAX_COMPRESSION_RATIO);
    let mut naming = Naming::new();
    let mut validate = |target: Result<Target, ResponseError>, records| {
        let refuse = |error, message: &str| Rejection(Refusal::new(error, message), None);
        let target = target.map_err(|error| match error {
            NotLeaderOrFollower => refuse(error, "another agent now serves this partition"),
            NotEnoughReplicas => refuse(error, "the topic is still being imported; see `virga import promote`"),
            KafkaStorageError => {
                refuse(error, "this agent is out of step with the metadata store; nothing was written")
            }
            InvalidTopicException => refuse(error, "clients cannot write to an internal topic"),
            InvalidProducerIdMapping => Rejection(Refusal::new(error, TransactionRefusal::UnknownProducer), None),
            TransactionalIdAuthorizationFailed if transactional_id.is_none() => refuse(error, NO_TRANSACTIONAL_ID),
            TopicAuthorizationFailed | TransactionalIdAuthorizationFailed => Rejection(denied(error), None),
            _ => refuse(error, "the topic or partition is not known"),
        })?;
        if !(-1..=1).contains(&acks) {
            return Err(refuse(InvalidRequiredAcks, "acks must be -1, 0 or 1"));
        }
        let allowance_before = allowance;
        let mut sightings = target.validation.map(|validation| Framer::new(Sightings::new(validation)));
        let batch = match &mut sightings {
            Some(sightings) => record::validate_with(records, &target.rules, now, &mut allowance, sightings),
            None => record::validate(records, &target.rules, now, &mut allowance),
        };
        let batch = batch.map_err(|invalid| {
            Rejection(Refusal::new(invalid_error(&invalid), &invalid), invalid.culprits().map(|all| naming.take(all)))
        })?;
        if batch.codec() == Codec::Zstd && version < 7 {
            return Err(refuse(UnsupportedCompressionType, "zstd needs Produce v7 or later"));
        }
        if batch.is_transactional() && transactional_id.is_none() {
            return Err(refuse(TransactionalIdAuthorizationFailed, NO_TRANSACTIONAL_ID));
        }
        let decompressed_bytes = batch.len().max(allowance_before - allowance);
        Ok((target, batch.sent_under(transaction_version), sightings.map(|framer| framer.judge), decompressed_bytes))
    };

    let mut checked = Checked::default();
    let mut targets = targets.into_iter();
    for topic in topic_data.into_iter().filter(|topic| !topic.partition_data.is_empty()) {
        let named = TopicRef::new(version >= 13, &topic.name, topic.topic_id);
        let mut answers =
            TopicProduceResponse::default().with_name(named.name().unwrap_or_default()).with_topic_id(named.id());
        for (data, target) in topic.partition_data.into_iter().zip(&mut targets) {
            let mut answer = PartitionProduceResponse::default().with_index(data.index);
            answer.log_start_offset = target.map_or(-1, |target| target.log_start);
            match validate(target, data.records.unwrap_or_default()) {
                Ok((target, batch, sightings, decompressed_bytes)) => {
                    let (place, max_batch_bytes) = (checked.batches.len(), target.rules.max_batch_bytes);
                    checked.sightings.extend(sightings.map(|sightings| (place, sightings)));
                    if let Some(compression) = target.compression.filter(|wanted| wanted.codec != batch.codec()) {
                        checked.recompressions.push(Recompression {
                            place,
                            compression,
                            decompressed_bytes,
                            max_batch_bytes,
                        });
                    }
                    checked.batches.push((target.partition, batch));
                }
                Err(rejection) => reject(&mut answer, rejection, version),
            }
            answers.partition_responses.push(answer);
        }
        checked.response.responses.push(answers);
    }
    checked
}

fn answers(response: &mut ProduceResponse) -> impl Iterator<Item = &mut PartitionProduceResponse> {
    response.responses.iter_mut().flat_map(|topic| &mut topic.partition_responses)
}

fn reject(answer: &mut PartitionProduceResponse, Rejection(refusal, culprits): Rejection, version: i16) {
    // Clients of v3 predate the storage error, and would not retry it.
    answer.error_code =
        if refusal.error == KafkaStorageError && version == 3 { NotLeaderOrFollower.code() } else { refusal.code() };
    // Left at 0, it would read as a success at the start of the log.
    answer.base_offset = -1;
    answer.error_message = refusal.message();
    answer
        .record_errors
        .extend(culprits.into_iter().flatten().map(|culprit| record_errors::on_wire(culprit, &refusal)));
}

fn invalid_error(invalid: &Invalid) -> ResponseError {
    match invalid {
        Invalid::Corrupt(_) => CorruptMessage,
        Invalid::Batch(_) | Invalid::Record { .. } | Invalid::MissingKey { .. } | Invalid::Undecodable => InvalidRecord,
        Invalid::Timestamp { .. } | Invalid::StampedByProducer { .. } => InvalidTimestamp,
        Invalid::TooLarge { .. } | Invalid::TooLargeRecompressed { .. } | Invalid::AllowanceSpent => MessageTooLarge,
        Invalid::UnknownCodec(_) => UnsupportedCompressionType,
    }
}

fn write_error(error: WriteError, version: i16) -> ResponseError {
    match error {
        // Clients read this as "not written; retry", and the next as "perhaps written; retry".
        WriteError::Unavailable | WriteError::BehindFailure | WriteError::Early { .. } | WriteError::Crowded => {
            KafkaStorageError
        }
        WriteError::Unknown => RequestTimedOut,
        WriteError::NoSuchPartition => UnknownTopicOrPartition,
        WriteError::Fenced => InvalidProducerEpoch,
        WriteError::OutOfOrder { .. } => OutOfOrderSequenceNumber,
        WriteError::TooManyProducers => PolicyViolation,
        WriteError::Transaction(TransactionRefusal::Overtaken) => KafkaStorageError,
        WriteError::Transaction(refusal) => {
            transactions::error(refusal, Knows { producer_fenced: false, transaction_abortable: version >= 11 })
        }
    }
}

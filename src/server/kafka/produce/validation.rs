//! Checks each batch against its topic's configs, and begins the response with those that fail.

use std::collections::BTreeMap;
use std::mem::take;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{ProduceRequest, ProduceResponse};

use super::errors::{Rejection, invalid_error, reject};
use super::record_errors::Naming;
use super::targets::Target;
use super::{answers, schemas};
use crate::pure::ids::{PartitionId, Timestamp, TransactionVersion};
use crate::pure::ledger::TransactionRefusal;
use crate::pure::limits::{MAX_COMPRESSION_RATIO, MIN_DECOMPRESSED_BYTES};
use crate::pure::record::{self, Codec, ValidBatch};
use crate::pure::schema::Framer;
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::recompress::{self, Recompression};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::topics::TopicRef;
use crate::server::kafka::wire::Hangup;
use crate::services::registry::Sightings;

const NO_TRANSACTIONAL_ID: &str = "a transactional batch needs a transactional id";

/// A response that lacks only the results of the batches that passed.
#[derive(Default)]
pub struct Checked {
    pub response: ProduceResponse,
    pub batches: Vec<(PartitionId, ValidBatch)>,
    /// The schema ids in those of topics with validation, by their place in `batches`.
    sightings: Vec<(usize, Sightings)>,
    recompressions: Vec<Recompression>,
}

pub fn check(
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

/// Takes the steps that only some topics ask for, and takes out the batches that fail one.
pub async fn finish_checks(mut checked: Checked, call: &mut Call<'_>) -> Result<Checked, Hangup> {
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

//! ShareFetch, v1–2. It answers as soon as it has any record, so `MinBytes` is ignored, and so is `BatchSize`.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::share_fetch_response::{
    AcquiredRecords, LeaderIdAndEpoch, PartitionData, ShareFetchableTopicResponse,
};
use tokio::time::{Instant, sleep, sleep_until};

use super::acknowledgements::{Results, Sent, acknowledge, await_partitions, check_partition};
use super::reading::{self, Fetched, Shape};
use super::session::{CLOSING, Key, OPENING, Session};
use super::{by_topic, lock_timeout_ms};
use crate::pure::acl::quota::QuotaKind;
use crate::pure::group::GroupError;
use crate::pure::ids::{PartitionId, TopicId};
use crate::pure::limits::{MAX_FETCH_BYTES, MAX_FETCH_WAIT, SHARE_PAUSE};
use crate::pure::share::{Acquire, Acquired};
use crate::server::kafka::check::Refuse;
use crate::server::kafka::dispatch::{Call, Handle, Reply};
use crate::server::kafka::redirect::Redirect;
use crate::server::kafka::refusal::{Refusal, code_and_message};
use crate::server::kafka::view::{self, ClusterView};
use crate::server::kafka::wire::newer::{ShareFetchRequest, ShareFetchResponse};
use crate::server::kafka::wire::{Hangup, Response, Splice};
use crate::server::kafka::{counting, groups};
use crate::services::coordinator::{CoordinatorError, ShareError};

/// The other acquire mode is `record_limit`.
const BATCH_OPTIMIZED: i8 = 0;

impl Handle for ShareFetchRequest {
    async fn handle(self, call: &mut Call<'_>) -> Result<Reply, Hangup> {
        let redirect = Redirect::of_share_fetch(call)?;
        let (session, results, fetched) = match serve(&self, redirect, call).await {
            Ok(served) => served,
            Err(refusal) => {
                // Kafka makes the client wait too, or it would ask again at once.
                if refusal.error == ShareSessionLimitReached {
                    call.broker.stopping.run_until_cancelled(sleep_until(deadline(&self, call))).await;
                }
                return call.reply(&self.refuse(&refusal, call.version));
            }
        };
        let bytes = fetched.bytes();
        let locality = view::locality(call);
        call.broker.metrics.fetch_bytes.add(locality.name(), bytes);
        counting::fetch(call, locality, None, fetched.parts());
        call.connection.profile.note_fetch(bytes);
        let mut splice = Splice::default();
        let response = ShareFetchResponse {
            throttle_time_ms: call.charge(QuotaKind::Fetch, bytes),
            acquisition_lock_timeout_ms: lock_timeout_ms(call.broker, &session.key.group),
            responses: respond(&self, results, fetched, &mut splice),
            ..ShareFetchResponse::default()
        };
        Response::encode(&response, call.version, call.correlation_id, splice).map(Reply::Now)
    }
}

async fn serve(
    request: &ShareFetchRequest,
    redirect: Option<Redirect>,
    call: &mut Call<'_>,
) -> Result<(Session, Results, Fetched), Refusal> {
    let key = Key::new(request.group_id.as_ref(), request.member_id.as_ref())?;
    let limits = [request.max_bytes, request.min_bytes, request.max_records, request.max_wait_ms];
    if request.is_renew_ack && limits != [0; 4] {
        return Err(Refusal::new(
            InvalidRequest,
            "A request that renews locks must ask for no bytes, records or wait.",
        ));
    }
    let sent = acknowledgements(request);
    let session = match request.share_session_epoch {
        OPENING if !sent.is_empty() => {
            return Err(Refusal::new(InvalidRequest, "A request that opens a share session cannot acknowledge."));
        }
        OPENING => Session::open(call, key).await?,
        epoch => Session::resume(call.broker, key, epoch)?,
    };
    let call = &*call;
    let is_closing = request.share_session_epoch == CLOSING;
    let forgotten = request.forgotten_topics_data.iter();
    let forgotten = Vec::from_iter(forgotten.flat_map(|it| it.partitions.iter().map(|index| id(it.topic_id, *index))));
    let partitions = match session.update(call.broker, &named(request), &forgotten) {
        Ok(_) if is_closing || request.is_renew_ack => Vec::new(),
        Ok(partitions) => partitions,
        Err(refusal) => {
            session.close(call.broker).await;
            return Err(refusal);
        }
    };
    await_partitions(call, &partitions).await;
    // The fetch must not overtake the acknowledgements. If the member's locks were lost, it would acquire the same records
    // again, and the acknowledgements would then end the new locks while the answer delivers those records.
    let results = acknowledge(call, &session, sent, request.is_renew_ack).await;
    let fetched = fetch(request, &session, partitions, redirect, call).await;
    if is_closing {
        session.close(call.broker).await;
    } else if let Some(moved) = led_elsewhere(forgotten, call) {
        session.release(call.broker, Some(moved)).await;
    }
    Ok((session, results, fetched))
}

fn id(topic: uuid::Uuid, index: i32) -> PartitionId {
    PartitionId { topic: TopicId(topic), index }
}

fn named(request: &ShareFetchRequest) -> Vec<PartitionId> {
    let topics = request.topics.iter();
    topics.flat_map(|topic| topic.partitions.iter().map(|it| id(topic.topic_id, it.partition_index))).collect()
}

fn acknowledgements(request: &ShareFetchRequest) -> Sent<'_> {
    let mut sent = Sent::new();
    for topic in &request.topics {
        for partition in &topic.partitions {
            for range in &partition.acknowledgement_batches {
                let ranges = sent.entry(id(topic.topic_id, partition.partition_index)).or_default();
                ranges.push((range.first_offset, range.last_offset, &range.acknowledge_types[..]));
            }
        }
    }
    sent
}

/// Those of the forgotten partitions that the client now takes to another agent. Java's client never acknowledges what
/// it still holds of them. It does for a partition that it forgets because its assignment has changed.
fn led_elsewhere(mut forgotten: Vec<PartitionId>, call: &Call<'_>) -> Option<Vec<PartitionId>> {
    forgotten.first()?;
    forgotten.sort_unstable();
    let (view, mut moved) = (ClusterView::of(call), Vec::new());
    for run in forgotten.chunk_by(|a, b| a.topic == b.topic) {
        let leaders = call.broker.journal.ledger().topic(run[0].topic).map(|topic| view.leaders(topic));
        let others = leaders.into_iter().flatten().filter(|(_, node)| *node != call.node());
        moved.extend(
            others.map(|(index, _)| PartitionId { index, ..run[0] }).filter(|id| run.binary_search(id).is_ok()),
        );
    }
    (!moved.is_empty()).then_some(moved)
}

fn deadline(request: &ShareFetchRequest, call: &Call<'_>) -> Instant {
    call.arrived + groups::duration(request.max_wait_ms).min(MAX_FETCH_WAIT)
}

/// Acquires and reads until there is something to answer with, or time is up.
async fn fetch(
    request: &ShareFetchRequest,
    session: &Session,
    partitions: Vec<PartitionId>,
    mut redirect: Option<Redirect>,
    call: &Call<'_>,
) -> Fetched {
    let (broker, mut errors, mut readable) = (call.broker, BTreeMap::new(), Vec::new());
    for id in partitions {
        let ledger = broker.journal.ledger();
        match check_partition(call, id, &ledger) {
            Ok(()) if redirect.as_mut().is_some_and(|it| it.applies(&ledger, id)) => {
                _ = errors.insert(id, NotLeaderOrFollower)
            }
            Ok(()) => readable.push(id),
            Err(error) => _ = errors.insert(id, error),
        }
    }
    let shape = Shape {
        max_bytes: usize::try_from(request.max_bytes)
            .unwrap_or(0)
            .min(MAX_FETCH_BYTES)
            .min(call.fetch_allowance().unwrap_or(0)),
        finishes_batches: request.share_acquire_mode == BATCH_OPTIMIZED,
    };
    let max_records = u32::try_from(request.max_records).unwrap_or(0);
    let mut fetched = Fetched::default();
    let mut wants_more = !readable.is_empty() && max_records > 0 && shape.max_bytes > 0;
    // The client should hear soon that it has to go elsewhere.
    let deadline = if redirect.is_some() && !errors.is_empty() { call.arrived } else { deadline(request, call) };
    while wants_more {
        let wait = deadline.saturating_duration_since(Instant::now());
        let acquire = Acquire { holder: session.holder(broker), partitions: readable.clone(), max_records, wait };
        match broker.coordinator.acquire(&session.key.group, acquire).await {
            Ok(acquisition) => {
                wants_more = !acquisition.awaits_acknowledgement;
                fetched = reading::read(call, session, acquisition, shape).await;
                wants_more &= fetched.is_empty();
            }
            Err(failure) => {
                fetched = Fetched::default();
                fetched.errors.extend(readable.iter().map(|id| (*id, retriable(&failure))));
                sleep(SHARE_PAUSE.min(wait)).await;
            }
        }
        wants_more &= deadline.saturating_duration_since(Instant::now()) > Duration::ZERO
            && !broker.stopping.is_cancelled()
            && !broker.cluster.is_fenced()
            && call.connection.disconnect_check.is_connected().await;
    }
    fetched.errors.append(&mut errors);
    fetched
}

/// Java's client throws the errors of coordinators out of `poll`. After these two it refreshes its metadata and retries.
fn retriable(failure: &ShareError) -> ResponseError {
    match failure {
        ShareError::Coordinator(CoordinatorError::Group(GroupError::NotFound)) => UnknownTopicOrPartition,
        ShareError::Coordinator(_) => NotLeaderOrFollower,
        ShareError::NotAShareGroup | ShareError::NeedsFormat(_) => UnknownTopicOrPartition,
    }
}

fn respond(
    request: &ShareFetchRequest,
    results: Results,
    fetched: Fetched,
    splice: &mut Splice,
) -> Vec<ShareFetchableTopicResponse> {
    let mut answers = BTreeMap::new();
    if request.share_session_epoch == OPENING {
        named(request).into_iter().for_each(|id| _ = answer_for(&mut answers, id));
    }
    for (id, result) in results {
        let answer = answer_for(&mut answers, id);
        (answer.acknowledge_error_code, answer.acknowledge_error_message) = code_and_message(result);
    }
    for (id, error) in fetched.errors {
        let answer = answer_for(&mut answers, id);
        (answer.error_code, answer.error_message) = (error.code(), Some(error.to_string().into()));
        if error == NotLeaderOrFollower {
            answer.current_leader = LeaderIdAndEpoch::default().with_leader_id(-1).with_leader_epoch(-1);
        }
    }
    splice.memory = fetched.memory;
    // These are in the order of their partitions, as the placeholders must be.
    for (id, (acquired, pieces)) in fetched.records {
        let answer = answer_for(&mut answers, id);
        answer.acquired_records = acquired.into_iter().map(on_the_wire).collect();
        answer.records = Some(splice.placeholder(pieces));
    }
    let topics = by_topic(answers);
    topics
        .map(|(id, partitions)| ShareFetchableTopicResponse::default().with_topic_id(id).with_partitions(partitions))
        .collect()
}

fn answer_for(answers: &mut BTreeMap<PartitionId, PartitionData>, id: PartitionId) -> &mut PartitionData {
    answers.entry(id).or_insert_with(|| PartitionData::default().with_partition_index(id.index))
}

fn on_the_wire(Acquired { offsets, deliveries }: Acquired) -> AcquiredRecords {
    AcquiredRecords::default()
        .with_first_offset(offsets.start)
        .with_last_offset(offsets.end - 1)
        .with_delivery_count(deliveries)
}

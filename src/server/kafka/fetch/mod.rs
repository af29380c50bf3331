//! Fetch, v4–18.
//!
//! Leader epochs and racks are ignored. A fetch session belongs to its
//! connection, so it works behind a load balancer and ends with the connection.

mod session;

use std::time::Duration;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::fetch_response::{AbortedTransaction, FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use tokio::time::{Instant, sleep_until};

use super::dispatch::{Call, Handle, Reply};
use super::isolation::Isolation;
use super::redirect::Redirect;
use super::topics::TopicRef;
use super::wire::{Hangup, Response, Splice};
use super::{counting, view};
use crate::io::cache::Piece;
use crate::pure::acl::quota::QuotaKind;
use crate::pure::ledger::Aborted;
use crate::pure::limits::{MAX_FETCH_BYTES, MAX_FETCH_WAIT};
use crate::pure::usage::Part;
use crate::services::read::{Delivery, Records, Want};
use session::{Bounds, Surveyed};

pub use session::Session;

/// The epochs with which a request opens a session, and does without one.
const OPENING: i32 = 0;
const SESSIONLESS: i32 = -1;

type Answer = Result<(Bounds, Records), ResponseError>;

impl Handle for FetchRequest {
    async fn handle(self, call: &mut Call<'_>) -> Result<Reply, Hangup> {
        let mut splice = Splice::default();
        let redirect = Redirect::of_fetch(call)?;
        let mut bytes = 0;
        let mut response = match session_for(&self, call) {
            Ok(mut session) => {
                let surveyed = match redirect.and_then(|redirect| send_elsewhere(&mut session, redirect, call)) {
                    Some(surveyed) => surveyed,
                    None => call.broker.metrics.read_stage_seconds.time("wait", wait(&self, &mut session, call)).await,
                };
                let began = Instant::now();
                let answers = read(&self, &surveyed, call, &mut splice).await;
                bytes = answers.iter().flatten().flat_map(|(_, records)| &records.pieces).map(Piece::len).sum();
                let locality = view::locality(call);
                call.broker.metrics.fetch_bytes.add(locality.name(), bytes);
                counting::fetch(call, locality, Some(began.elapsed()), surveyed.iter().zip(&answers).map(counted));
                let response = respond(&mut session, surveyed.into_iter().zip(answers), call.version, &mut splice);
                if session.id != 0 {
                    call.connection.fetch_session = Some(session);
                }
                response
            }
            Err(error) => FetchResponse::default().with_error_code(error.code()),
        };
        call.connection.profile.note_fetch(bytes);
        response.throttle_time_ms = call.charge(QuotaKind::Fetch, bytes);
        Response::encode(&response, call.version, call.correlation_id, splice).map(Reply::Now)
    }
}

/// The request's session, updated. One that is not to be kept has id 0.
fn session_for(request: &FetchRequest, call: &mut Call<'_>) -> Result<Session, ResponseError> {
    let (budget, by_topic_id) = (&call.broker.memory.fetch_sessions, call.version >= 13);
    let kept = &mut call.connection.fetch_session;
    let mut session = if matches!(request.session_epoch, OPENING | SESSIONLESS) {
        kept.take_if(|old| old.id == request.session_id || request.session_epoch == OPENING);
        Session::new(&call.broker.journal, by_topic_id)
    } else {
        match kept.as_ref().filter(|session| session.id == request.session_id).ok_or(FetchSessionIdNotFound)? {
            session if session.next_epoch != request.session_epoch => return Err(InvalidFetchSessionEpoch),
            session if session.by_topic_id != by_topic_id => return Err(FetchSessionTopicIdError),
            _ => kept.take().ok_or(FetchSessionIdNotFound)?,
        }
    };
    session.update(request);
    session.next_epoch = session.next_epoch.checked_add(1).unwrap_or(1);
    let keep = request.session_epoch != SESSIONLESS && !session.is_empty() && session.pay(budget);
    match (session.id, keep) {
        (0, true) => session.id = rand::random_range(1..=i32::MAX),
        (_, true) => {}
        // The client starts over, and is then served without a session.
        (1.., false) if !session.is_empty() => return Err(FetchSessionIdNotFound),
        (_, false) => session.id = 0,
    }
    Ok(session)
}

/// An answer that redirects some of the session's partitions, idle ones included, if any is to be.
fn send_elsewhere(session: &mut Session, mut redirect: Redirect, call: &mut Call<'_>) -> Option<Vec<Surveyed>> {
    call.connection.advice.given(call.arrived);
    let ledger = call.broker.journal.ledger();
    session.activate_all();
    let mut surveyed = session.survey(call, &ledger, 1);
    let mut is_any_redirected = false;
    for partition in &mut surveyed {
        // An agent that is cut off still serves the records that it knows of.
        let is_served = redirect.is_forced && partition.available > 0;
        if !is_served && partition.found.as_ref().is_ok_and(|(id, _)| redirect.applies(&ledger, *id)) {
            partition.found = Err(NotLeaderOrFollower);
            is_any_redirected = true;
        } else if partition.found.is_err() {
            // There has been no barrier, so the ledger may be stale.
            partition.found = Err(KafkaStorageError);
        }
    }
    is_any_redirected.then_some(surveyed)
}

/// Waits until there is enough to answer with, or time is up.
async fn wait(request: &FetchRequest, session: &mut Session, call: &Call<'_>) -> Vec<Surveyed> {
    let journal = &call.broker.journal;
    let min_bytes = usize::try_from(request.min_bytes).unwrap_or(0).min(MAX_FETCH_BYTES);
    let max_wait = Duration::from_millis(request.max_wait_ms.try_into().unwrap_or(0));
    let mut deadline = call.arrived + if session.is_empty() { Duration::ZERO } else { max_wait.min(MAX_FETCH_WAIT) };
    let mut is_cut_off = false;
    loop {
        let is_fresh = journal.is_caught_up_to(call.arrived);
        let mut surveyed = session.survey(call, &journal.ledger(), min_bytes.max(1));
        let has_error = surveyed.iter().any(|partition| partition.found.is_err());
        let has_enough = surveyed.iter().map(|partition| partition.available).sum::<usize>() >= min_bytes;
        if has_enough || Instant::now() >= deadline || (has_error && (is_fresh || !is_cut_off)) {
            if is_fresh {
                return surveyed;
            }
            if is_cut_off {
                // What is known to be committed is still served. But "out of range" would reset the consumer.
                surveyed
                    .iter_mut()
                    .filter(|partition| partition.found.is_err())
                    .for_each(|partition| partition.found = Err(KafkaStorageError));
                return surveyed;
            }
            // The answer must show all that any agent had acknowledged when the request arrived.
            is_cut_off = journal.try_catch_up_to(call.arrived).await.is_err();
            continue;
        }
        tokio::select! {
            () = session.moved() => {}
            () = sleep_until(deadline) => {}
            () = call.broker.stopping.cancelled() => deadline = call.arrived,
            // The next fetch is redirected. This one might wait for records that the agent will never hear of.
            () = call.broker.cluster.fenced() => deadline = call.arrived,
        }
    }
}

async fn read(request: &FetchRequest, surveyed: &[Surveyed], call: &Call<'_>, splice: &mut Splice) -> Vec<Answer> {
    let with_aborted = Isolation::from(request.isolation_level) == Isolation::Committed;
    let allowance = call.fetch_allowance();
    let want = |partition: &Surveyed| {
        allowance?;
        let (id, bounds) = partition.found.as_ref().ok().filter(|(_, bounds)| partition.offset < bounds.visible_end)?;
        Some(Want {
            partition: *id,
            offsets: partition.offset..bounds.visible_end,
            max_bytes: partition.max_bytes,
            with_aborted,
        })
    };
    let wants: Vec<_> = surveyed.iter().filter_map(want).collect();
    let max_bytes = usize::try_from(request.max_bytes).unwrap_or(0).min(MAX_FETCH_BYTES).min(allowance.unwrap_or(0));
    let enough = usize::try_from(request.min_bytes).unwrap_or(0);
    let delivery = Delivery { takes_files: call.connection.has_sendfile, enough, takes_overlap: false };
    let (records, memory) = call.broker.reader.read_for(&wants, max_bytes, delivery).await;
    splice.memory = memory;

    let mut records = records.into_iter();
    let answer = |partition: &Surveyed| {
        let (_, bounds) = partition.found?;
        match want(partition).and_then(|_| records.next()) {
            // Any other retriable code would be thrown out of Java's `poll`.
            Some(records) => Ok((bounds, records.or(Err(KafkaStorageError))?)),
            None => Ok((bounds, Records::default())),
        }
    };
    surveyed.iter().map(answer).collect()
}

fn counted((partition, answer): (&Surveyed, &Answer)) -> Part {
    match answer {
        Ok((_, records)) => {
            let bytes = records.pieces.iter().map(Piece::len).sum::<usize>() as u64;
            // Counting records would take a pass over the batches. Offsets do, but for a leap such as a restore leaves.
            let records = records.next_offset.abs_diff(partition.offset).min(bytes);
            Part { topic: partition.topic, bytes, records, errors: 0 }
        }
        Err(error) => counting::failed(partition.topic, *error),
    }
}

fn respond(
    session: &mut Session,
    answers: impl Iterator<Item = (Surveyed, Answer)>,
    version: i16,
    splice: &mut Splice,
) -> FetchResponse {
    let mut topics: Vec<(TopicRef, Vec<PartitionData>)> = Vec::new();
    for (Surveyed { key, .. }, answer) in answers {
        let (bounds, has_records) =
            answer.as_ref().map_or((None, false), |(bounds, records)| (Some(*bounds), !records.pieces.is_empty()));
        if !session.tell(&key, bounds, has_records) {
            continue;
        }
        let (topic, index) = key;
        let data = PartitionData::default().with_partition_index(index);
        let data = match answer {
            Ok((bounds, Records { pieces, aborted, .. })) => data
                .with_high_watermark(bounds.high_watermark)
                .with_last_stable_offset(bounds.last_stable_offset)
                .with_log_start_offset(bounds.log_start_offset)
                .with_aborted_transactions(
                    (session.isolation == Isolation::Committed).then(|| aborted.iter().map(on_the_wire).collect()),
                )
                .with_records(Some(splice.placeholder(pieces))),
            // Clients of these versions predate the storage error.
            Err(KafkaStorageError) if version <= 5 => {
                data.with_error_code(NotLeaderOrFollower.code()).with_high_watermark(-1)
            }
            Err(OffsetOutOfRange) => {
                data.with_error_code(OffsetOutOfRange.code()).with_high_watermark(-1).with_aborted_transactions(None)
            }
            Err(error) => data.with_error_code(error.code()).with_high_watermark(-1),
        };
        match topics.last_mut() {
            Some((last, partitions)) if *last == topic => partitions.push(data),
            _ => topics.push((topic, vec![data])),
        }
    }
    let topic = |(topic, partitions): (TopicRef, _)| {
        FetchableTopicResponse::default()
            .with_topic(topic.name().unwrap_or_default())
            .with_topic_id(topic.id())
            .with_partitions(partitions)
    };
    FetchResponse::default().with_session_id(session.id).with_responses(topics.into_iter().map(topic).collect())
}

fn on_the_wire(aborted: &Aborted) -> AbortedTransaction {
    AbortedTransaction::default().with_producer_id(aborted.producer.into()).with_first_offset(aborted.first_offset)
}

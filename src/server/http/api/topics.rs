//! `/topics`. Sizes come from the ledger, so they cost no I/O.

use axum::http::StatusCode;
use serde::Deserialize;

use super::configs::config;
use super::listing::Listing;
use super::types::{Bounds, ConfigChanges, Growth, NewTopic, Page, TopicDetails, TopicSize};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::TopicConfig;
use crate::pure::ids::{PartitionId, TopicId};
use crate::pure::ledger::{DeletionRefusal, Ledger, Partition};
use crate::pure::limits::API_SMALL_BODY;
use crate::services::access::audit;

fn add<P>(size: &mut TopicSize<P>, ledger: &Ledger, id: PartitionId, partition: &Partition) {
    let records = ledger.count_records(id, partition.log_start_offset..partition.high_watermark);
    size.records = size.records.saturating_add(records);
    size.bytes = size.bytes.saturating_add(partition.bytes);
}

fn bounds(index: i32, partition: &Partition) -> Bounds {
    Bounds {
        partition: index,
        start: partition.log_start_offset,
        end: partition.high_watermark,
        stable_end: partition.last_stable_offset(),
        bytes: partition.bytes,
    }
}

pub async fn list(call: ApiCall) -> Answer {
    let listing = Listing::of(&call).await?;
    let journal = &call.broker.journal;
    let Page { field, items, next } = {
        let ledger = journal.ledger();
        let seen = ledger.topics().filter(|topic| call.sees(Resource::Topic(&topic.name)));
        let seen = seen.map(|topic| (topic.name.as_str(), topic));
        listing.page("topics", seen, |name, topic| (name.to_owned(), topic.id, topic.partition_count))
    };
    let sizes = items.into_iter().map(|(name, topic, partitions)| {
        let mut size = TopicSize { name, partitions, records: 0, bytes: 0 };
        journal.visit_partitions(topic, |ledger, id, partition| add(&mut size, ledger, id, partition));
        size
    });
    call.answer(&Page { field, items: sizes.collect(), next })
}

pub async fn describe(call: ApiCall) -> Answer {
    let resource = Resource::Topic(&call.name);
    call.require(Operation::Describe, resource)?;
    call.catch_up().await?;
    let journal = &call.broker.journal;
    let (topic, count, configs) = {
        let ledger = journal.ledger();
        let topic = ledger.topic_named(&call.name).ok_or_else(|| ApiError::missing("topic"))?;
        let configs =
            call.has(Operation::DescribeConfigs, resource).then(|| TopicConfig::of(&ledger, topic.id).describe());
        (topic.id, topic.partition_count, configs.map(|configs| Vec::from_iter(configs.into_iter().map(config))))
    };
    let empty = Partition::default();
    let partitions = Vec::from_iter((0..).take(count).map(|index| bounds(index, &empty)));
    let mut size = TopicSize { name: call.name.clone(), partitions, records: 0, bytes: 0 };
    journal.visit_partitions(topic, |ledger, id, partition| {
        // The topic may have grown meanwhile.
        if let Some(shown) = size.partitions.get_mut(id.index as usize) {
            *shown = bounds(id.index, partition);
            add(&mut size, ledger, id, partition);
        }
    });
    call.answer(&TopicDetails { id: topic, size, configs })
}

pub async fn create(mut call: ApiCall) -> Done {
    let NewTopic { name, partitions, configs } = call.json(API_SMALL_BODY).await?;
    if partitions.is_some_and(|count| count < 1) {
        return Err(ApiError::invalid("a topic has at least one partition"));
    }
    call.local().create_topic(&name, partitions, configs).await?;
    DONE
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DeleteParameters {
    purge: bool,
    /// Guards against purging a topic that has taken the name since the caller looked.
    id: Option<TopicId>,
}

pub async fn delete(call: ApiCall) -> Done {
    // Earlier releases ignored the query. So it is read only if it seems to ask for more than a plain deletion.
    let is_read = call.asks_for_dry_run() || call.has_parameter(|name| name == "id" || name.starts_with("purg"));
    let parameters = if is_read { call.parameters()? } else { DeleteParameters::default() };
    match parameters {
        DeleteParameters { purge: true, id } => purge(&call, id).await?,
        DeleteParameters { id: Some(_), .. } => return Err(ApiError::invalid("id goes only with purge=true")),
        _ => call.local().delete_topic(&call.name).await?,
    }
    DONE
}

/// Kafka's request cannot ask for this.
async fn purge(call: &ApiCall, expected: Option<TopicId>) -> Result<(), ApiError> {
    call.require_on_cluster_or(Operation::Delete, Resource::Topic(&call.name))?;
    call.catch_up().await?;
    let journal = &call.broker.journal;
    let id = journal.ledger().topic_named(&call.name).map(|topic| topic.id);
    let id =
        id.filter(|id| expected.is_none_or(|expected| expected == *id)).ok_or_else(|| ApiError::missing("topic"))?;
    let outcome = journal.delete_topic(id, true).await;
    match audit::proposed(&call.caller, "deleted and purged a topic", &call.name, outcome, Result::is_ok)? {
        Err(DeletionRefusal::Missing) => Err(ApiError::missing("topic")),
        outcome => outcome.map_err(|refusal| ApiError::new(StatusCode::CONFLICT, refusal)),
    }
}

pub async fn grow(mut call: ApiCall) -> Done {
    let Growth { count } = call.json(API_SMALL_BODY).await?;
    call.local().grow_topic(&call.name, count).await?;
    DONE
}

pub async fn configure(mut call: ApiCall) -> Done {
    let configs: ConfigChanges = call.json(API_SMALL_BODY).await?;
    call.local().configure_topic(&call.name, configs.into_iter().collect()).await?;
    DONE
}

//! `/topics`. Sizes come from the ledger, so they cost no I/O.

use super::listing::Listing;
use super::types::{Bounds, Config, ConfigChanges, Growth, NewTopic, TopicDetails, TopicSize};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::{Described, Source, TopicConfig};
use crate::pure::ledger::{Ledger, Partition, Topic};
use crate::pure::limits::API_SMALL_BODY;

fn measured<P>(ledger: &Ledger, topic: &Topic, partitions: P) -> TopicSize<P> {
    let all = topic.partition_ids().zip(ledger.partitions(topic));
    let records = all
        .map(|(id, it)| ledger.count_records(id, it.log_start_offset..it.high_watermark))
        .fold(0, u64::saturating_add);
    TopicSize {
        name: topic.name.clone(),
        partitions,
        records,
        bytes: ledger.partitions(topic).map(|it| it.bytes).sum(),
    }
}

pub async fn list(call: ApiCall) -> Answer {
    let listing = Listing::of(&call).await?;
    let ledger = call.broker.journal.ledger();
    let seen = ledger.topics().filter(|topic| call.sees(Resource::Topic(&topic.name)));
    let seen = seen.map(|topic| (topic.name.as_str(), topic));
    call.answer(&listing.page("topics", seen, |_, topic| measured(&ledger, topic, topic.partition_count)))
}

pub async fn describe(call: ApiCall) -> Answer {
    let resource = Resource::Topic(&call.name);
    call.require(Operation::Describe, resource)?;
    call.catch_up().await?;
    let ledger = call.broker.journal.ledger();
    let topic = ledger.topic_named(&call.name).ok_or_else(|| ApiError::missing("topic"))?;
    let bounds = |(partition, it): (i32, &Partition)| Bounds {
        partition,
        start: it.log_start_offset,
        end: it.high_watermark,
        stable_end: it.last_stable_offset(),
        bytes: it.bytes,
    };
    let configs = call.has(Operation::DescribeConfigs, resource).then(|| TopicConfig::of(&ledger, topic.id).describe());
    call.answer(&TopicDetails {
        id: topic.id,
        size: measured(&ledger, topic, (0..).zip(ledger.partitions(topic)).map(bounds).collect()),
        configs: configs.map(|configs| configs.into_iter().map(config).collect()),
    })
}

pub fn config(Described { name, value, source, read_only, .. }: Described) -> Config {
    let source = match source {
        Source::Topic => "topic",
        Source::Group => "group",
        Source::Cluster | Source::Settings => "cluster",
        Source::Default => "default",
        Source::ClientMetrics => "client-metrics",
    };
    Config { name: name.into(), value, source: source.into(), read_only }
}

pub async fn create(mut call: ApiCall) -> Done {
    let NewTopic { name, partitions, configs } = call.json(API_SMALL_BODY).await?;
    if partitions.is_some_and(|count| count < 1) {
        return Err(ApiError::invalid("a topic has at least one partition"));
    }
    call.local().create_topic(&name, partitions, configs).await?;
    DONE
}

pub async fn delete(call: ApiCall) -> Done {
    call.local().delete_topic(&call.name).await?;
    DONE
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

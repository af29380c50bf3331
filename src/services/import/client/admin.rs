//! Questions to a whole source: its brokers and topics, their configs, and its groups.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::list_groups_response::ListedGroup;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestGroup;
use kafka_protocol::messages::{DescribeConfigsRequest, ListGroupsRequest, MetadataRequest, OffsetFetchRequest};
use uuid::Uuid;

use super::{Connection, judge};
use crate::pure::config::SourceConfigs;
use crate::pure::ids::Offset;
use crate::pure::limits::SOURCE_ITEMS_PER_CALL;
use crate::pure::offsets_topic;
use crate::runtime::text;
use crate::services::import::Source;

/// Kafka's numbers for the resource type "topic", and for a config that the topic itself sets.
const TOPIC_RESOURCE: i8 = 2;
const SET_ON_TOPIC: i8 = 1;

/// After an error it must be dropped, like its connections.
pub struct Admin {
    pub source: Arc<Source>,
    pub metadata: Metadata,
    /// To the bootstrap server that answered.
    pub(super) any: Connection,
    by_address: BTreeMap<String, Connection>,
}

#[derive(Default)]
pub struct Metadata {
    pub cluster_id: String,
    /// Each broker's address, by its id.
    pub brokers: BTreeMap<i32, String>,
    /// Those that the source's user may see, without Kafka's internal ones.
    pub topics: BTreeMap<String, SourceTopic>,
    /// The leaders of `__consumer_offsets`, which coordinate the groups. It is empty if the user may not see it.
    pub coordinators: Vec<Leader>,
}

pub struct SourceTopic {
    pub id: Option<Uuid>,
    /// By partition.
    pub leaders: Vec<Leader>,
}

#[derive(Clone, Copy)]
pub struct Leader {
    /// It is in no list of brokers while the partition has no leader.
    pub broker: i32,
    pub epoch: Option<i32>,
}

pub struct SourceGroup {
    pub has_members: bool,
    pub is_share_group: bool,
    pub offsets: Offsets,
}

impl SourceTopic {
    /// Whether this is not the topic that had `id`, but a later one of the same name.
    pub fn replaces(&self, id: Option<Uuid>) -> bool {
        self.id.zip(id).is_some_and(|(now, then)| now != then)
    }
}

impl Admin {
    /// Fails if the source is not the cluster with `cluster_id`, since its topics would then be other topics.
    pub async fn connect(source: &Arc<Source>, cluster_id: Option<&str>) -> anyhow::Result<Admin> {
        let mut outcome = Err(anyhow!("the source has no address"));
        for address in &source.bootstrap {
            outcome = Connection::open(source, address).await;
            if outcome.is_ok() {
                break;
            }
        }
        let mut admin =
            Admin { source: source.clone(), metadata: Metadata::default(), any: outcome?, by_address: BTreeMap::new() };
        admin.refresh().await?;
        let found = &admin.metadata.cluster_id;
        ensure!(
            cluster_id.is_none_or(|expected| expected == found),
            "bootstrap.servers leads to the cluster {found:?}, but the copies come from {:?}",
            cluster_id.unwrap_or_default()
        );
        Ok(admin)
    }

    /// The one that is kept in `slot` with fresh metadata, or else a new one.
    pub async fn resume(slot: &mut Option<Admin>, source: &Arc<Source>, cluster_id: &str) -> anyhow::Result<Admin> {
        if let Some(mut admin) = slot.take()
            && admin.refresh().await.is_ok()
        {
            return Ok(admin);
        }
        Admin::connect(source, Some(cluster_id)).await
    }

    pub async fn refresh(&mut self) -> anyhow::Result<()> {
        let request = MetadataRequest::default().with_topics(None).with_allow_auto_topic_creation(false);
        let answer = self.any.call(self.any.version::<MetadataRequest>(4..=12)?, &request).await?;
        ensure!(!answer.brokers.is_empty(), "{} knows no brokers yet", self.any.address);
        let is_wanted = |topic: &MetadataResponseTopic| {
            !topic.is_internal || topic.name.as_ref().is_some_and(|name| name.as_str() == offsets_topic::NAME)
        };
        let topics = answer.topics.into_iter().filter(|topic| is_wanted(topic) && !topic.partitions.is_empty());
        let topics = topics.filter_map(|mut topic| {
            topic.partitions.sort_unstable_by_key(|partition| partition.partition_index);
            let leaders = topic.partitions.iter().map(|partition| Leader {
                broker: partition.leader_id.0,
                epoch: Some(partition.leader_epoch).filter(|epoch| *epoch >= 0),
            });
            let id = Some(topic.topic_id).filter(|id| !id.is_nil());
            Some((topic.name?.to_string(), SourceTopic { id, leaders: leaders.collect() }))
        });
        let mut topics = BTreeMap::from_iter(topics);
        let coordinators = topics.remove(offsets_topic::NAME).map(|topic| topic.leaders).unwrap_or_default();
        self.metadata = Metadata {
            cluster_id: answer.cluster_id.unwrap_or_default().to_string(),
            brokers: answer.brokers.iter().map(|it| (it.node_id.0, text::address(&it.host, it.port))).collect(),
            topics,
            coordinators,
        };
        self.by_address.retain(|address, _| self.metadata.brokers.values().any(|it| it == address));
        Ok(())
    }

    pub async fn broker(&mut self, id: i32) -> anyhow::Result<&mut Connection> {
        let address = self.metadata.brokers.get(&id).context("a partition has no leader on the source")?;
        Ok(match self.by_address.entry(address.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(Connection::open(&self.source, address).await?),
        })
    }

    /// Ask for at most `SOURCE_ITEMS_PER_CALL` topics. The answer has an item for each.
    pub async fn configs(&mut self, topics: &[String]) -> anyhow::Result<Vec<Result<SourceConfigs, String>>> {
        let resource = |name: &String| {
            let resource = DescribeConfigsResource::default().with_resource_type(TOPIC_RESOURCE);
            resource.with_resource_name(name.clone().into()).with_configuration_keys(None)
        };
        let request = DescribeConfigsRequest::default().with_resources(topics.iter().map(resource).collect());
        let answer = self.any.call(self.any.version::<DescribeConfigsRequest>(1..=4)?, &request).await?;
        let results = BTreeMap::from_iter(answer.results.iter().map(|result| (result.resource_name.as_str(), result)));
        let configs_of = |name: &String| {
            let result = results.get(name.as_str()).ok_or("the source did not describe its configs")?;
            judge(result.error_code, "DescribeConfigs on it")?;
            let mut configs = SourceConfigs::default();
            for config in &result.configs {
                let kind = if config.config_source == SET_ON_TOPIC { &mut configs.own } else { &mut configs.inherited };
                kind.extend(config.value.as_ref().map(|value| (config.name.to_string(), value.to_string())));
            }
            Ok(configs)
        };
        Ok(topics.iter().map(configs_of).collect())
    }

    /// Every group that the source's user may see, with its offsets in these topics. With `stable`, an open transaction
    /// that holds one of those makes them an error.
    pub async fn groups(
        &mut self,
        topics: &BTreeSet<String>,
        stable: bool,
    ) -> anyhow::Result<BTreeMap<String, SourceGroup>> {
        let mut groups = BTreeMap::new();
        // A broker lists the groups that it coordinates, so it is also the one to ask for their offsets.
        for broker in Vec::from_iter(self.metadata.brokers.keys().copied()) {
            let connection = self.broker(broker).await?;
            let version = connection.version::<ListGroupsRequest>(0..=5)?;
            let listed = connection.call(version, &ListGroupsRequest::default()).await?;
            judge(listed.error_code, "Describe on the cluster").map_err(|why| anyhow!("cannot list groups: {why}"))?;
            let version = connection.version::<OffsetFetchRequest>(2..=8)?;
            let (shared, consuming): (Vec<_>, Vec<_>) = listed.groups.into_iter().partition(is_share_group);
            groups.extend(shared.iter().map(|group| described(group, Ok(Vec::new()))));
            for some in consuming.chunks(if version >= 8 { SOURCE_ITEMS_PER_CALL } else { 1 }) {
                let mut offsets = fetch_offsets(connection, version, some, topics, stable).await?;
                groups.extend(some.iter().map(|group| {
                    let offsets = offsets.remove(group.group_id.as_str());
                    described(group, offsets.unwrap_or_else(|| Err("the source did not give its offsets".into())))
                }));
            }
        }
        Ok(groups)
    }
}

/// Each offset comes with its topic and partition before it, and its metadata after it.
type Offsets = Result<Vec<(String, i32, Offset, String)>, String>;

fn is_share_group(group: &ListedGroup) -> bool {
    group.protocol_type.eq_ignore_ascii_case("share")
}

fn described(group: &ListedGroup, offsets: Offsets) -> (String, SourceGroup) {
    let has_members = !["", "Empty", "Dead"].contains(&group.group_state.as_str());
    (group.group_id.to_string(), SourceGroup { has_members, is_share_group: is_share_group(group), offsets })
}

/// Before version 8, a request can name only one group, and its answer has other types with the same fields.
async fn fetch_offsets(
    connection: &mut Connection,
    version: i16,
    groups: &[ListedGroup],
    topics: &BTreeSet<String>,
    stable: bool,
) -> anyhow::Result<BTreeMap<String, Offsets>> {
    macro_rules! offsets_in {
        ($answer:expr) => {{
            let wanted = $answer.topics.iter().filter(|topic| topics.contains(topic.name.as_str()));
            let partitions = wanted.flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)));
            let mut codes = [$answer.error_code].into_iter().chain(partitions.clone().map(|(_, it)| it.error_code));
            codes.try_for_each(|code| judge(code, "Describe on the group")).map(|()| {
                Vec::from_iter(partitions.filter(|(_, it)| it.committed_offset >= 0).map(|(topic, it)| {
                    let metadata = it.metadata.as_deref().unwrap_or_default().to_owned();
                    (topic.name.to_string(), it.partition_index, it.committed_offset, metadata)
                }))
            })
        }};
    }
    let request = OffsetFetchRequest::default().with_require_stable(stable && version >= 7);
    if let [group] = groups
        && version < 8
    {
        let answer = connection.call(version, &request.with_group_id(group.group_id.clone()).with_topics(None)).await?;
        return Ok([(group.group_id.to_string(), offsets_in!(answer))].into());
    }
    let asked =
        |it: &ListedGroup| OffsetFetchRequestGroup::default().with_group_id(it.group_id.clone()).with_topics(None);
    let request = request.with_groups(groups.iter().map(asked).collect());
    let answer = connection.call(version, &request).await?;
    Ok(answer.groups.iter().map(|group| (group.group_id.to_string(), offsets_in!(group))).collect())
}

//! `/groups`.

use std::collections::BTreeSet;

use tokio::task::coop::consume_budget;

use super::configs::config;
use super::listing::Listing;
use super::types::{
    Committed, ConfigChanges, Group, GroupConfigs, GroupDetails, GroupTopics, Member, Page, Unread, WithoutOffset,
};
use super::{Answer, ApiCall, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::GroupConfig;
use crate::pure::group::{Catalog, Participant, Summary};
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{Ledger, StoredGroup};
use crate::pure::limits::{API_GROUP_TOPICS, API_SMALL_BODY};
use crate::services::read::lag::Lag;

fn group<T>(name: String, summary: &Summary, lags: &[Lag], more: T) -> Group<T> {
    let (records, seconds) = Some(Lag::total(lags)).filter(|_| !lags.is_empty()).unzip();
    Group {
        name,
        state: summary.state.name().into(),
        protocol: summary.kind.name().into(),
        lag_records: records,
        lag_seconds: seconds.flatten(),
        more,
    }
}

/// As with OffsetFetch, the caller must be able to describe both the group and the topic.
fn lags(call: &ApiCall, name: &str, ledger: &Ledger, catalog: &Catalog) -> Vec<Lag> {
    let group = ledger.group(name).filter(|_| call.sees(Resource::Group(name)));
    let mut lags = group.map(|group| Lag::of(group, ledger, catalog)).unwrap_or_default();
    let hidden = by_topic(&lags).filter(|id| call.topic_of(*id, ledger).is_none());
    let hidden = BTreeSet::from_iter(hidden.map(|id| id.topic));
    lags.retain(|lag| !hidden.contains(&lag.partition.topic));
    lags
}

/// One partition of each topic.
fn by_topic(lags: &[Lag]) -> impl Iterator<Item = PartitionId> {
    lags.chunk_by(|a, b| a.partition.topic == b.partition.topic).map(|run| run[0].partition)
}

pub async fn list(call: ApiCall) -> Answer {
    let listing = Listing::of(&call).await?;
    let (journal, catalog) = (&call.broker.journal, call.broker.coordinator.catalog());
    let Page { field, mut items, next } = {
        let ledger = journal.ledger();
        let sees_all = call.sees(Resource::Cluster);
        let groups = ledger.groups_from(listing.after()).map(|group| (&**group.id, group));
        let seen = groups.filter(|(name, _)| sees_all || call.sees(Resource::Group(name)));
        listing.page("groups", seen, |name, group| (name.to_owned(), group.summary(), Vec::new()))
    };
    // The ledger is taken anew for each group, so that entries are applied, and other requests served, in between.
    for (name, _, found) in &mut items {
        consume_budget().await;
        *found = lags(&call, name, &journal.ledger(), &catalog);
    }
    let all = items.iter_mut().flat_map(|(_, _, lags)| lags).collect();
    call.broker.reader.find_ages(all).await;
    let items = items.into_iter().map(|(name, summary, lags)| {
        let ledger = journal.ledger();
        let mut topics = Vec::from_iter(by_topic(&lags).filter_map(|id| Some(&ledger.topic(id.topic)?.name)));
        topics.sort_unstable();
        let topics = topics.into_iter().take(API_GROUP_TOPICS).cloned().collect();
        group(name, &summary, &lags, GroupTopics { topics })
    });
    call.answer(&Page { field, items: items.collect(), next })
}

pub async fn describe(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Group(&call.name))?;
    let (summary, participants) = call.broker.coordinator.overview(&call.name).await?;
    let catalog = call.broker.coordinator.catalog();
    let mut lags = lags(&call, &call.name, &call.broker.journal.ledger(), &catalog);
    call.broker.reader.find_ages(lags.iter_mut().collect()).await;
    let details = details(&call, participants, &lags);
    call.answer(&group(call.name.clone(), &summary, &lags, details))
}

fn details(call: &ApiCall, participants: Vec<Participant>, lags: &[Lag]) -> GroupDetails {
    let ledger = call.broker.journal.ledger();
    let member = |Participant { identity, client, assigned }| Member {
        id: identity.member,
        instance_id: identity.instance,
        client_id: client.id,
        host: client.host.trim_start_matches('/').into(),
        assigned: call.places(assigned.iter(), &ledger),
    };
    let mut placed = Vec::from_iter(lags.iter().filter_map(|lag| Some((call.place(lag.partition, &ledger)?, lag))));
    placed.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    let (mut offsets, mut without_offset) = (Vec::new(), Vec::new());
    for (place, lag) in placed {
        let unread = Unread {
            end: lag.unread.end,
            stable_end: Some(lag.stable_end),
            lag_records: lag.records,
            lag_seconds: lag.age.map(|age| age.as_secs_f64()),
        };
        match lag.committed {
            Some(committed) => offsets.push(Committed { place, committed, unread }),
            None => without_offset.push(WithoutOffset { place, unread }),
        }
    }
    let has_pending_offsets = ledger.group(&call.name).is_some_and(StoredGroup::has_pending_offsets);
    GroupDetails {
        members: participants.into_iter().map(member).collect(),
        offsets,
        without_offset,
        has_pending_offsets,
    }
}

/// A group has configs whether or not it exists.
pub async fn configs(call: ApiCall) -> Answer {
    call.require(Operation::DescribeConfigs, Resource::Group(&call.name))?;
    call.catch_up().await?;
    let configs =
        GroupConfig::of(&call.broker.journal.ledger(), &call.name, &call.broker.coordinator.settings).describe();
    call.answer(&GroupConfigs { configs: configs.into_iter().map(config).collect() })
}

pub async fn configure(mut call: ApiCall) -> Done {
    let configs: ConfigChanges = call.json(API_SMALL_BODY).await?;
    call.local().configure_group(&call.name, configs.into_iter().collect()).await?;
    DONE
}

pub async fn delete(call: ApiCall) -> Done {
    call.refuse_dry_run()?;
    call.local().delete_group(&call.name).await?;
    DONE
}

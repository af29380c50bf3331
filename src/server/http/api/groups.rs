//! `/groups`.

use super::listing::Listing;
use super::types::{Committed, ConfigChanges, Group, GroupConfigs, GroupDetails, GroupTopics, Member, Page};
use super::{Answer, ApiCall, DONE, Done, topics};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::GroupConfig;
use crate::pure::group::{Participant, Summary};
use crate::pure::ledger::Ledger;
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
fn lags(call: &ApiCall, name: &str, ledger: &Ledger) -> Vec<Lag> {
    let group = ledger.group(name).filter(|_| call.sees(Resource::Group(name)));
    let lags = group.into_iter().flat_map(|group| Lag::of(group, ledger));
    lags.filter(|lag| call.topic_of(lag.partition, ledger).is_some()).collect()
}

pub async fn list(call: ApiCall) -> Answer {
    let listing = Listing::of(&call).await?;
    let journal = &call.broker.journal;
    let Page { field, mut items, next } = {
        let ledger = journal.ledger();
        let sees_all = call.sees(Resource::Cluster);
        let groups = ledger.groups().map(|group| (&**group.id, group));
        let seen = groups.filter(|(name, _)| sees_all || call.sees(Resource::Group(name)));
        listing.page("groups", seen, |name, group| (name.to_owned(), group.summary(), Vec::new()))
    };
    // The ledger is taken anew for each group, so that entries are applied in between.
    for (name, _, found) in &mut items {
        *found = lags(&call, name, &journal.ledger());
    }
    let all = items.iter_mut().flat_map(|(_, _, lags)| lags).collect();
    call.broker.reader.find_ages(all).await;
    let items = items.into_iter().map(|(name, summary, lags)| {
        let ledger = journal.ledger();
        let runs = lags.chunk_by(|a, b| a.partition.topic == b.partition.topic);
        let mut topics = Vec::from_iter(runs.filter_map(|run| Some(&ledger.topic(run[0].partition.topic)?.name)));
        topics.sort_unstable();
        group(
            name,
            &summary,
            &lags,
            GroupTopics { topics: topics.into_iter().take(API_GROUP_TOPICS).cloned().collect() },
        )
    });
    call.answer(&Page { field, items: items.collect(), next })
}

pub async fn describe(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Group(&call.name))?;
    let (summary, participants) = call.broker.coordinator.overview(&call.name).await?;
    let mut lags = lags(&call, &call.name, &call.broker.journal.ledger());
    call.broker.reader.find_ages(lags.iter_mut().collect()).await;

    let ledger = call.broker.journal.ledger();
    let member = |Participant { identity, client, assigned }| Member {
        id: identity.member,
        instance_id: identity.instance,
        client_id: client.id,
        host: client.host.trim_start_matches('/').into(),
        assigned: call.places(assigned.iter(), &ledger),
    };
    let mut offsets = Vec::from_iter(lags.iter().filter_map(|lag| {
        Some(Committed {
            place: call.place(lag.partition, &ledger)?,
            committed: lag.committed,
            end: lag.unread.end,
            lag_records: lag.records,
            lag_seconds: lag.age.map(|age| age.as_secs_f64()),
        })
    }));
    offsets.sort_unstable_by(|a, b| a.place.cmp(&b.place));
    let members = participants.into_iter().map(member).collect();
    drop(ledger);
    call.answer(&group(call.name.clone(), &summary, &lags, GroupDetails { members, offsets }))
}

/// A group has configs whether or not it exists.
pub async fn configs(call: ApiCall) -> Answer {
    call.require(Operation::DescribeConfigs, Resource::Group(&call.name))?;
    call.catch_up().await?;
    let configs =
        GroupConfig::of(&call.broker.journal.ledger(), &call.name, &call.broker.coordinator.settings).describe();
    call.answer(&GroupConfigs { configs: configs.into_iter().map(topics::config).collect() })
}

pub async fn configure(mut call: ApiCall) -> Done {
    let configs: ConfigChanges = call.json(API_SMALL_BODY).await?;
    call.local().configure_group(&call.name, configs.into_iter().collect()).await?;
    DONE
}

pub async fn delete(call: ApiCall) -> Done {
    call.local().delete_group(&call.name).await?;
    DONE
}

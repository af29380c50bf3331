//! `/deleted-topics`: those that can still be undeleted. ACLs apply to them by the name that they had.

use axum::http::StatusCode;
use uuid::Uuid;

use super::listing::Listing;
use super::types::{DeletedTopic, Page, Undeletion};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::config::{self, Configs, TopicConfig};
use crate::pure::format::{NeedsFormat, Version};
use crate::pure::ids::{EntryNumber, Timestamp, TopicId};
use crate::pure::ledger::{Deletion, PurgeRetainedTopics, RetainedTopic, TopicRefusal, UndeleteTopic};
use crate::pure::limits::API_SMALL_BODY;
use crate::pure::tables;
use crate::runtime::mistakes;
use crate::server::kafka::is_kafka_internal;
use crate::services::access::audit;
use crate::services::journal::Undecided;

/// By name, and those of one name from the newest to the oldest.
pub async fn list(call: ApiCall) -> Answer {
    let listing = Listing::of(&call).await?;
    let journal = &call.broker.journal;
    let now = call.broker.cluster.journal_time().unwrap_or_else(|_| journal.ledger().time());
    let mut seen = journal.retained_topics(|_, id, it| {
        let is_shown = now < it.expires_at && listing.matches(&it.name) && call.sees(Resource::Topic(&it.name));
        // Names repeat, so a page ends at a name and a deletion. A comma sorts before every character of a name.
        is_shown.then(|| (format!("{},{:019}", it.name, EntryNumber::MAX - it.entry), id))
    });
    seen.sort_unstable();
    let Page { field, items, next } =
        listing.page("topics", seen.iter().map(|(key, id)| (key.as_str(), *id)), |_, id| id);
    let show = |id: TopicId| {
        let mut shown = journal.ledger().retained_topic(id).map(|it| DeletedTopic {
            name: it.name.clone(),
            id,
            partitions: it.partitions,
            bytes: 0,
            deleted_at: it.deleted_at,
            expires_at: it.expires_at.min(Timestamp::END_OF_9999),
        })?;
        journal.visit_partitions(id, |_, _, partition| shown.bytes = shown.bytes.saturating_add(partition.bytes));
        Some(shown)
    };
    call.answer(&Page { field, items: Vec::from_iter(items.into_iter().filter_map(show)), next })
}

pub async fn undelete(mut call: ApiCall) -> Done {
    call.refuse_parameters()?;
    let body = call.body(API_SMALL_BODY).await?;
    let Undeletion { name, configs } =
        if body.is_empty() { Undeletion::default() } else { mistakes::read_json(&body, &"the body")? };
    let (deletion, retained) = find(&call).await?;
    let name = name.unwrap_or_else(|| retained.name.clone());
    let (old, new) = (Resource::Topic(&retained.name), Resource::Topic(&name));
    call.require_on_cluster_or(Operation::Create, new)?;
    if old != new {
        // The new name's ACLs then decide who reads the records. So this takes what copying the topic would take.
        call.require(Operation::Read, old)?;
        call.require(Operation::DescribeConfigs, old)?;
        call.require(Operation::Write, new)?;
    }
    if !configs.is_empty() {
        call.require(Operation::AlterConfigs, new)?;
    }
    config::validate_topic_name(&name).map_err(ApiError::invalid)?;
    if is_kafka_internal(&name) {
        return Err(ApiError::invalid("the name is reserved for one of Kafka's internal topics"));
    }
    let journal = &call.broker.journal;
    {
        let ledger = journal.ledger();
        let config = TopicConfig { topic: &retained.configs, ..TopicConfig::of(&ledger, deletion.topic) };
        let all = config.undeleted_with(&configs).map_err(ApiError::invalid)?;
        ledger.check_config_room(&Configs::new(), &all, &mut 0).map_err(conflict)?;
        tables::check_undelete(&ledger, deletion.topic, &name).map_err(conflict)?;
    }
    let changed = String::from_iter(configs.keys().flat_map(|config| [" ", config.as_str()]));
    let subject = format!("{} as {name}{changed}", subject(deletion, &retained));
    let outcome = journal.undelete_topic(UndeleteTopic { deletion, name, configs }).await;
    match audit::proposed(&call.caller, "undeleted a topic", &subject, outcome, Result::is_ok)? {
        Ok(()) => DONE,
        Err(TopicRefusal::Exists) => {
            Err(conflict("a topic of that name exists; undelete under another name, as `--as` does"))
        }
        Err(TopicRefusal::Collides) => Err(conflict("another topic's name differs only in '.' and '_'")),
        Err(TopicRefusal::TooManyPartitions) => {
            Err(conflict("the cluster would have more partitions than it may; see `virga limit list`"))
        }
        Err(_) => Err(missing()),
    }
}

pub async fn purge(call: ApiCall) -> Done {
    call.refuse_parameters()?;
    let (deletion, retained) = find(&call).await?;
    let outcome = call.broker.journal.propose(PurgeRetainedTopics { deletions: vec![deletion] }).await;
    let (subject, is_purged) = (subject(deletion, &retained), |each: &Vec<bool>| each.contains(&true));
    let outcome = audit::proposed(&call.caller, "purged a deleted topic", &subject, outcome, is_purged)?;
    if is_purged(&outcome) { DONE } else { Err(missing()) }
}

/// The topic whose id is in the path, if the caller may delete a topic of its name.
async fn find(call: &ApiCall) -> Result<(Deletion, RetainedTopic), ApiError> {
    let id = Uuid::parse_str(&call.name).map_err(|_| ApiError::invalid("give a deleted topic's id, not its name"))?;
    call.catch_up().await?;
    let journal = &call.broker.journal;
    if !journal.has_format(Version::V2) {
        return Err(Undecided::from(NeedsFormat(Version::V2)).into());
    }
    let retained = journal.ledger().retained_topic(TopicId(id)).cloned().ok_or_else(missing)?;
    let resource = Resource::Topic(&retained.name);
    // A denial names the topic, which the caller may not be allowed to know.
    let is_hidden = !call.sees(resource);
    call.require_on_cluster_or(Operation::Delete, resource)
        .map_err(|denial| if is_hidden { missing() } else { denial })?;
    Ok((retained.deletion(TopicId(id)), retained))
}

fn subject(deletion: Deletion, retained: &RetainedTopic) -> String {
    format!("{} ({})", retained.name, deletion.topic.0)
}

fn missing() -> ApiError {
    ApiError::new(
        StatusCode::NOT_FOUND,
        "no deleted topic has this id; it may have expired, or been purged or undeleted",
    )
}

fn conflict(message: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::CONFLICT, message)
}

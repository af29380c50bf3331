//! DeleteTopics, v1–6.

use std::collections::HashSet;

use futures::future::join_all;
use kafka_protocol::ResponseError::{InvalidRequest, TopicDeletionDisabled};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::delete_topics_response::DeletableTopicResult;
use kafka_protocol::messages::{DeleteTopicsRequest, DeleteTopicsResponse, TopicName};
use uuid::Uuid;

use crate::pure::acl::{Operation, Resource};
use crate::pure::ids::TopicId;
use crate::pure::ledger::{DeletionRefusal, Ledger, TopicRefusal};
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::repeats;
use crate::server::kafka::topics::{TopicRef, is_kafka_internal, wire_name};
use crate::services::access::audit;

/// A topic's name and id, of which a request should give one.
type Wanted = (Option<TopicName>, Uuid);

impl Serve for DeleteTopicsRequest {
    async fn serve(self, call: &mut Call<'_>) -> DeleteTopicsResponse {
        let broker = call.broker;
        let fresh = broker.journal.catch_up_to(call.arrived).await;
        let by_name = self.topic_names.into_iter().map(|name| DeleteTopicState::default().with_name(Some(name)));
        let mut wanted: Vec<_> = by_name.chain(self.topics).map(|topic| (topic.name, topic.topic_id)).collect();
        name_by_both(&mut wanted, call, &broker.journal.ledger());
        let repeated = repeats::remove(&mut wanted, Clone::clone);

        let answer = async |wanted: Wanted| {
            let topic = match &wanted {
                _ if repeated.contains(&wanted) => Err(Refusal::repeated("topic")),
                (Some(name), id) if id.is_nil() => Ok(TopicRef::Name(Clone::clone(name))),
                (None, id) if !id.is_nil() => Ok(TopicRef::Id(TopicId(*id))),
                _ => Err(Refusal::new(InvalidRequest, "give either a topic's name or its id")),
            };
            let deleted = async {
                fresh?;
                delete(call, topic?).await
            };
            deleted.await.unwrap_or_else(|refusal| {
                let result = DeletableTopicResult::default().with_name(wanted.0).with_topic_id(wanted.1);
                result.with_error_code(refusal.code()).with_error_message(refusal.message())
            })
        };
        DeleteTopicsResponse::default().with_responses(join_all(wanted.into_iter().map(answer)).await)
    }
}

/// Where a topic is asked for both by name and by id, makes the mentions alike, so that they count as a repeat.
fn name_by_both(wanted: &mut [Wanted], call: &Call<'_>, ledger: &Ledger) {
    let all: HashSet<Wanted> = wanted.iter().cloned().collect();
    let may_delete = |resource| call.has(Operation::Delete, resource);
    for mention in wanted {
        let found = mention.0.as_ref().map_or(ledger.topic(TopicId(mention.1)), |name| ledger.topic_named(name));
        let found = found.filter(|topic| may_delete(Resource::Cluster) || may_delete(Resource::Topic(&topic.name)));
        let Some((name, id)) = found.map(|topic| (Some(wire_name(&topic.name)), topic.id.0)) else { continue };
        if all.contains(&(name.clone(), Uuid::nil())) && all.contains(&(None, id)) {
            *mention = (name, id);
        }
    }
}

async fn delete(call: &Call<'_>, topic: TopicRef) -> Result<DeletableTopicResult, Refusal> {
    let found = topic.find(&call.broker.journal.ledger()).map(|topic| (topic.id, wire_name(&topic.name)));
    let may = |operation, name: &str| call.may_either(Operation::Delete, operation, Resource::Topic(name));
    if let Some(name) = topic.name() {
        may(Operation::Describe, &name).map_err(denied)?;
    }
    let (id, name) = found.map_err(|error| Refusal::new(error, "the topic does not exist"))?;
    if let Err(denial) = may(Operation::Delete, &name).map_err(denied) {
        let shown = call.sees(Resource::Topic(&name)).then_some(name);
        let result = DeletableTopicResult::default().with_name(shown).with_topic_id(topic.id());
        return Ok(result.with_error_code(denial.code()).with_error_message(denial.message()));
    }
    // `__consumer_offsets` is only a copy, which is made anew when somebody asks for it.
    let outcome = call.broker.journal.delete_topic(id, is_kafka_internal(&name)).await;
    let applied = audit::proposed(&call.connection.caller, "deleted a topic", &name, outcome, Result::is_ok)?;
    applied.map_err(|refusal| match refusal {
        DeletionRefusal::Missing => Refusal::from(TopicRefusal::Missing),
        // As in Kafka, whose clients know the better code only from version 3.
        _ if call.version < 3 => Refusal::new(InvalidRequest, refusal),
        _ => Refusal::new(TopicDeletionDisabled, refusal),
    })?;
    Ok(DeletableTopicResult::default().with_name(Some(name)).with_topic_id(id.0))
}

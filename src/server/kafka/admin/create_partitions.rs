//! CreatePartitions, v0–3. A replica assignment is checked, and then means nothing.

use futures::future::join_all;
use kafka_protocol::ResponseError::{InvalidReplicaAssignment, InvalidTopicException};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use super::replicas;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ledger::{GrowTopic, Ledger, TopicRefusal};
use crate::server::kafka::check::denied;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::{self, Refusal};
use crate::server::kafka::view::ClusterView;
use crate::server::kafka::{repeats, topics};
use crate::services::access::audit;

impl Serve for CreatePartitionsRequest {
    async fn serve(mut self, call: &mut Call<'_>) -> CreatePartitionsResponse {
        let journal = &call.broker.journal;
        let view = ClusterView::of(call);
        let fresh = journal.catch_up_to(call.arrived).await;
        let repeated = repeats::remove(&mut self.topics, |topic| topic.name.clone());

        let grow = async |wanted: &CreatePartitionsTopic| {
            fresh?;
            if repeated.contains(&wanted.name) {
                return Err(Refusal::repeated("topic"));
            }
            call.may(Operation::Alter, Resource::Topic(&wanted.name)).map_err(denied)?;
            let command = check(wanted, &journal.ledger(), &view)?;
            if !self.validate_only {
                let outcome = journal.propose(command).await;
                let applied =
                    audit::proposed(&call.connection.caller, "added partitions", &wanted.name, outcome, Result::is_ok)?;
                applied?;
            }
            Ok(())
        };
        let outcomes = join_all(self.topics.iter().map(grow).collect::<Vec<_>>()).await;
        let result = |(wanted, outcome): (CreatePartitionsTopic, _)| {
            let (code, message) = refusal::code_and_message(outcome);
            CreatePartitionsTopicResult::default()
                .with_name(wanted.name)
                .with_error_code(code)
                .with_error_message(message)
        };
        CreatePartitionsResponse::default().with_results(self.topics.into_iter().zip(outcomes).map(result).collect())
    }
}

fn check(wanted: &CreatePartitionsTopic, ledger: &Ledger, view: &ClusterView) -> Result<GrowTopic, Refusal> {
    let topic = ledger.topic_named(&wanted.name).ok_or(TopicRefusal::Missing)?;
    if topics::is_kafka_internal(&topic.name) {
        return Err(Refusal::new(InvalidTopicException, "an internal topic cannot grow, or its keys would move"));
    }
    let current = topic.partition_count;
    let partitions = u32::try_from(wanted.count).unwrap_or(0);
    let added = match (partitions as usize).saturating_sub(current) {
        0 => return Err(TopicRefusal::NotMorePartitions(current).into()),
        added => added,
    };
    if let Some(assignments) = &wanted.assignments {
        if assignments.len() != added {
            let message = format!("{added} partitions would be added, but {} are assigned", assignments.len());
            return Err(Refusal::new(InvalidReplicaAssignment, message));
        }
        assignments.iter().try_for_each(|assignment| replicas::check(&assignment.broker_ids, view))?;
    }
    if !ledger.has_room_for(added) {
        return Err(TopicRefusal::TooManyPartitions.into());
    }
    Ok(GrowTopic { id: topic.id, partitions })
}

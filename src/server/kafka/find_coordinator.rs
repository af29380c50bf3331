//! FindCoordinator, v0–6. librdkafka also takes its presence as the sign that lz4 is understood.
//!
//! The answer is only advice, given from memory even in an outage: every agent accepts every request. Naming a group's
//! owner saves a hop, and hashing spreads the groups that have none.

use kafka_protocol::ResponseError::InvalidRequest;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::{BrokerId, FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_protocol::protocol::StrBytes;

use super::check::denied;
use super::dispatch::{Call, Serve};
use super::refusal::Refusal;
use super::view::ClusterView;
use crate::pure::acl::{Operation, Resource};

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;
const SHARE: i8 = 2;

impl Serve for FindCoordinatorRequest {
    async fn serve(self, call: &mut Call<'_>) -> FindCoordinatorResponse {
        let broker = call.broker;
        let roster = broker.cluster.roster();
        let view = ClusterView::of(call);
        let find = |key: StrBytes| {
            let answer = Coordinator::default().with_error_message(None);
            let allowed = match self.key_type {
                GROUP => call.may(Operation::Describe, Resource::Group(&key)).map_err(denied),
                TRANSACTION => call.may(Operation::Describe, Resource::TransactionalId(&key)).map_err(denied),
                SHARE if call.version >= 6 => {
                    call.may(Operation::ClusterAction, Resource::Cluster).map_err(denied).and(Err(no_coordinator()))
                }
                _ => Err(no_coordinator()),
            };
            if let Err(refusal) = allowed {
                let nobody = answer.with_key(key).with_node_id(BrokerId(-1)).with_port(-1);
                return nobody.with_error_code(refusal.code()).with_error_message(refusal.message());
            }
            let owner = match self.key_type {
                GROUP => broker.journal.ledger().group(&key).and_then(|group| roster.agents.get(&group.owner?)),
                _ => None,
            };
            // An owner in another zone is not among this client's brokers.
            let owner = owner
                .and_then(|registration| registration.endpoints.get(&call.connection.listener.name))
                .map(|endpoint| endpoint.node);
            let chosen =
                view.brokers.iter().find(|broker| Some(broker.node) == owner).unwrap_or_else(|| view.favourite(&key));
            answer
                .with_key(key)
                .with_node_id(BrokerId(chosen.node))
                .with_host(chosen.host.clone().into())
                .with_port(chosen.port.into())
        };
        if call.version >= 4 {
            return FindCoordinatorResponse::default()
                .with_coordinators(self.coordinator_keys.into_iter().map(find).collect());
        }
        let Coordinator { node_id, host, port, error_code, error_message, .. } = find(self.key);
        FindCoordinatorResponse::default()
            .with_error_code(error_code)
            .with_error_message(error_message)
            .with_node_id(node_id)
            .with_host(host)
            .with_port(port)
    }
}

fn no_coordinator() -> Refusal {
    Refusal::new(InvalidRequest, "only groups and transactions have coordinators")
}

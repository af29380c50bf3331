//! DescribeCluster, v0–2. An agent is alive or gone, so none is fenced.

use kafka_protocol::ResponseError::{MismatchedEndpointType, UnsupportedEndpointType};
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::{BrokerId, DescribeClusterRequest, DescribeClusterResponse};

use crate::pure::acl::Resource;
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::view::{ClusterView, Node};

const BROKERS: i8 = 1;
const CONTROLLERS: i8 = 2;

impl Serve for DescribeClusterRequest {
    async fn serve(self, call: &mut Call<'_>) -> DescribeClusterResponse {
        if self.endpoint_type != BROKERS {
            let error =
                if self.endpoint_type == CONTROLLERS { MismatchedEndpointType } else { UnsupportedEndpointType };
            return DescribeClusterResponse::default()
                .with_error_code(error.code())
                .with_error_message(Some("there are only brokers: connect with bootstrap.servers".into()));
        }
        let view = ClusterView::of(call);
        let mut response = DescribeClusterResponse::default()
            .with_cluster_id(call.broker.cluster.id().into())
            .with_controller_id(BrokerId(view.controller()))
            .with_brokers(view.brokers.into_iter().map(describe).collect());
        if self.include_cluster_authorized_operations {
            response.cluster_authorized_operations = call.operations_on(Resource::Cluster);
        }
        response
    }
}

fn describe(broker: Node) -> DescribeClusterBroker {
    DescribeClusterBroker::default()
        .with_broker_id(BrokerId(broker.node))
        .with_host(broker.host.into())
        .with_port(broker.port.into())
        .with_rack(broker.zone.map(Into::into))
}

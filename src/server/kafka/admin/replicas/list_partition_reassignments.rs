//! ListPartitionReassignments, v0. A reassignment is done at once, so none is ever in progress.

use kafka_protocol::messages::{ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse};

use crate::server::kafka::dispatch::{Call, Serve};

impl Serve for ListPartitionReassignmentsRequest {
    async fn serve(self, _: &mut Call<'_>) -> ListPartitionReassignmentsResponse {
        ListPartitionReassignmentsResponse::default().with_error_message(None)
    }
}

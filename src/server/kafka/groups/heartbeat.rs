//! Heartbeat, v0–4.

use kafka_protocol::messages::{HeartbeatRequest, HeartbeatResponse};

use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::groups;

impl Serve for HeartbeatRequest {
    async fn serve(self, call: &mut Call<'_>) -> HeartbeatResponse {
        let caller = groups::caller(&self.member_id, self.group_instance_id.as_deref(), self.generation_id);
        let outcome = call.broker.coordinator.heartbeat(&self.group_id, caller).await;
        HeartbeatResponse::default().with_error_code(groups::error_code(&outcome))
    }
}

//! Expires committed offsets, and the groups that are left with none.

use std::sync::Arc;
use std::time::Duration;

use crate::services::coordinator::Coordinator;

/// If a group's agent and all its members die, it is listed with its members until this job next visits it.
pub const INTERVAL: Duration = Duration::from_secs(60);

pub struct OffsetExpiry<'a> {
    pub coordinator: &'a Arc<Coordinator>,
}

impl OffsetExpiry<'_> {
    pub async fn run(&self) -> anyhow::Result<()> {
        self.coordinator.expire_offsets().await;
        Ok(())
    }
}

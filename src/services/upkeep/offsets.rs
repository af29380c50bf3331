//! Expires committed offsets, and the groups that are left with none.

use std::time::Duration;

use super::Upkeep;

/// Also how long a group whose owner and members have all died may be listed as if they had not.
pub const INTERVAL: Duration = Duration::from_secs(60);

impl Upkeep {
    pub(super) async fn expire_offsets(&self) -> anyhow::Result<()> {
        self.coordinator.expire_offsets().await;
        Ok(())
    }
}

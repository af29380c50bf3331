//! The settings for upkeep.

use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;

use super::values::{interval, size_from};
use crate::services::upkeep::Tuning;

/// Below this, the parts of an upload are smaller than S3 allows.
const MIN_UPKEEP_MEMORY: ByteSize = ByteSize::mib(48);

#[derive(Args)]
pub struct UpkeepSettings {
    /// Make every upkeep job look for work this often, such as 1s [default: each job has its own interval]
    #[arg(long, env = "VIRGA_UPKEEP_INTERVAL", value_name = "DURATION", value_parser = interval)]
    pub upkeep_interval: Option<Duration>,

    /// Merge what was written in each period of this length, one period later
    #[arg(long, env = "VIRGA_MERGE_AFTER", value_name = "DURATION", default_value = "1m", value_parser = interval)]
    pub merge_after: Duration,

    /// Rewrite a segment once it has held expired or deleted records for this long
    #[arg(long, env = "VIRGA_PURGE_AFTER", value_name = "DURATION", default_value = "1h", value_parser = interval)]
    pub purge_after: Duration,

    /// The grace period: delete an object once nothing has referred to it for this long
    #[arg(long, env = "VIRGA_DELETE_AFTER", value_name = "DURATION", default_value = "5m", value_parser = interval)]
    pub delete_after: Duration,

    /// How much this agent may download each second for merging and compaction, and how much it may read for tables
    #[arg(long, env = "VIRGA_UPKEEP_RATE", value_name = "SIZE", default_value = "128MiB")]
    #[arg(value_parser = |text: &str| size_from(text, ByteSize::kib(64)))]
    pub upkeep_rate: ByteSize,

    /// The memory for merging and compaction, beside --memory. Tables may take as much again
    #[arg(long, env = "VIRGA_UPKEEP_MEMORY", value_name = "SIZE", default_value = "192MiB")]
    #[arg(value_parser = |text: &str| size_from(text, MIN_UPKEEP_MEMORY))]
    pub upkeep_memory: ByteSize,
}

impl UpkeepSettings {
    pub fn tuning(&self) -> anyhow::Result<Tuning> {
        Ok(Tuning {
            interval: self.upkeep_interval,
            merge_after: self.merge_after,
            purge_after: self.purge_after,
            delete_after: self.delete_after,
            bytes_per_second: self.upkeep_rate.as_u64(),
            memory: self.upkeep_memory.as_u64().try_into()?,
        })
    }
}

//! The settings of consumer groups. Their defaults are Kafka's.

use std::time::Duration;

use anyhow::ensure;
use clap::Args;

use super::values::interval;
use crate::pure::group;
use crate::pure::limits::ASSIGNMENT_INTERVAL;

#[derive(Args)]
#[command(next_help_heading = "Consumer groups")]
pub struct GroupSettings {
    /// How long the first member of an empty classic group waits for others [default: 3s; for dev, 0s]
    #[arg(long, env = "VIRGA_GROUP_INITIAL_REBALANCE_DELAY", value_name = "DURATION", value_parser = humantime::parse_duration)]
    group_initial_rebalance_delay: Option<Duration>,

    /// The shortest session timeout that a classic member may ask for
    #[arg(long, env = "VIRGA_GROUP_MIN_SESSION_TIMEOUT", value_name = "DURATION", default_value = "6s", value_parser = interval)]
    group_min_session_timeout: Duration,

    /// The longest session timeout that a classic member may ask for
    #[arg(long, env = "VIRGA_GROUP_MAX_SESSION_TIMEOUT", value_name = "DURATION", default_value = "30m", value_parser = interval)]
    group_max_session_timeout: Duration,

    /// How long a KIP-848 member may be silent
    #[arg(long, env = "VIRGA_GROUP_CONSUMER_SESSION_TIMEOUT", value_name = "DURATION", default_value = "45s")]
    #[arg(value_parser = interval)]
    group_consumer_session_timeout: Duration,

    /// How often a KIP-848 member is told to send a heartbeat
    #[arg(long, env = "VIRGA_GROUP_CONSUMER_HEARTBEAT_INTERVAL", value_name = "DURATION", default_value = "5s")]
    #[arg(value_parser = interval)]
    group_consumer_heartbeat_interval: Duration,

    /// How long offsets are kept once no member subscribes to their topic
    #[arg(long, env = "VIRGA_OFFSETS_RETENTION", value_name = "DURATION", default_value = "7d", value_parser = retention)]
    offsets_retention: Duration,
}

impl GroupSettings {
    /// `usual_delay` is the initial rebalance delay unless one was given.
    pub fn checked(&self, usual_delay: Duration) -> anyhow::Result<group::Settings> {
        ensure!(
            self.group_min_session_timeout <= self.group_max_session_timeout,
            "--group-min-session-timeout must not exceed --group-max-session-timeout"
        );
        ensure!(
            self.group_consumer_heartbeat_interval < self.group_consumer_session_timeout,
            "--group-consumer-heartbeat-interval must be shorter than --group-consumer-session-timeout"
        );
        Ok(group::Settings {
            initial_rebalance_delay: self.group_initial_rebalance_delay.unwrap_or(usual_delay),
            classic_session_timeouts: self.group_min_session_timeout..=self.group_max_session_timeout,
            consumer_session_timeout: self.group_consumer_session_timeout,
            consumer_heartbeat_interval: self.group_consumer_heartbeat_interval,
            assignment_interval: ASSIGNMENT_INTERVAL,
            offsets_retention: self.offsets_retention,
        })
    }
}

/// Unlike an interval, this may be a century: that is how one says "keep them".
fn retention(text: &str) -> Result<Duration, String> {
    let retention = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if retention >= Duration::from_secs(1) { Ok(retention) } else { Err("it must be at least 1s".into()) }
}

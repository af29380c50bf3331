//! The settings of transactions. Their defaults are Kafka's.

use std::time::Duration;

use clap::Args;

use super::values::interval;

#[derive(Args)]
#[command(next_help_heading = "Transactions")]
pub struct TransactionSettings {
    /// The longest transaction timeout that a producer may ask for
    #[arg(long, env = "VIRGA_TRANSACTION_MAX_TIMEOUT", value_name = "DURATION", default_value = "15m")]
    #[arg(value_parser = interval)]
    pub transaction_max_timeout: Duration,

    /// How long an unused transactional id is remembered
    #[arg(long, env = "VIRGA_TRANSACTIONAL_ID_EXPIRATION", value_name = "DURATION", default_value = "7d")]
    #[arg(value_parser = interval)]
    pub transactional_id_expiration: Duration,
}

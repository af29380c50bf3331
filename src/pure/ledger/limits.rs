//! The limits that an operator can see and change.

use std::ops::RangeInclusive;

use super::{Ledger, Limit, LimitRefusal, Parameters, SetLimit};
use crate::pure::format::Apply;
use crate::pure::limits::{KIB, MIB};

impl Limit {
    pub const ALL: [Limit; 6] = [
        Limit::Partitions,
        Limit::ProducerStates,
        Limit::GroupBytes,
        Limit::TransactionBytes,
        Limit::ConfigBytes,
        Limit::BacklogBytes,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Limit::Partitions => "partitions",
            Limit::ProducerStates => "producer-states",
            Limit::GroupBytes => "group-bytes",
            Limit::TransactionBytes => "transaction-bytes",
            Limit::ConfigBytes => "config-bytes",
            Limit::BacklogBytes => "backlog-bytes",
        }
    }

    pub fn named(name: &str) -> Option<Limit> {
        Limit::ALL.into_iter().find(|limit| limit.name() == name)
    }

    /// The values that the limit may be set to. With less the cluster could do nothing, and with more the ledger would
    /// not fit in an agent's memory.
    pub fn range(self) -> RangeInclusive<usize> {
        match self {
            Limit::Partitions => 1..=10_000_000,
            Limit::ProducerStates => 100..=100_000_000,
            _ => 64 * KIB..=16 * 1024 * MIB,
        }
    }

    fn field(self, parameters: &mut Parameters) -> &mut usize {
        match self {
            Limit::Partitions => &mut parameters.max_partitions,
            Limit::ProducerStates => &mut parameters.max_producer_states,
            Limit::GroupBytes => &mut parameters.max_group_bytes,
            Limit::TransactionBytes => &mut parameters.max_transaction_bytes,
            Limit::ConfigBytes => &mut parameters.max_config_bytes,
            Limit::BacklogBytes => &mut parameters.max_backlog_bytes,
        }
    }
}

impl Ledger {
    pub fn limit(&self, limit: Limit) -> usize {
        *limit.field(&mut self.parameters().clone())
    }

    /// The use from which new things may be refused. Three limits keep their second half for things that exist.
    pub fn first_refusal(&self, limit: Limit) -> usize {
        match limit {
            Limit::ProducerStates | Limit::GroupBytes | Limit::TransactionBytes => self.limit(limit) / 2,
            Limit::Partitions | Limit::ConfigBytes | Limit::BacklogBytes => self.limit(limit),
        }
    }

    /// How much of a limit is in use. It is `None` for the backlog, which depends on when checkpoints were stored, and
    /// the ledger does not know that.
    pub fn usage(&self, limit: Limit) -> Option<usize> {
        match limit {
            Limit::Partitions => Some(self.partition_count),
            Limit::ProducerStates => Some(self.producer_states()),
            Limit::GroupBytes => Some(self.group_bytes()),
            Limit::TransactionBytes => Some(self.transaction_bytes()),
            Limit::ConfigBytes => Some(self.config_bytes),
            Limit::BacklogBytes => None,
        }
    }
}

impl Apply<Ledger> for SetLimit {
    fn apply(self, ledger: &mut Ledger) -> Self::Outcome {
        if let Some(used) = ledger.usage(self.limit).filter(|used| self.value < *used) {
            return Err(LimitRefusal::BelowUse(used));
        }
        *self.limit.field(&mut ledger.header.parameters) = self.value;
        Ok(())
    }
}

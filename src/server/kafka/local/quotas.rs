//! Reading and changing client quotas.

use std::collections::BTreeMap;

use kafka_protocol::messages::alter_client_quotas_request::{EntityData, EntryData, OpData};
use kafka_protocol::messages::{AlterClientQuotasRequest, DescribeClientQuotasRequest};

use super::{Declined, Local};
use crate::pure::acl::quota::Entity;

impl Local {
    /// Every entity that has a quota, with its rates by their names.
    pub async fn quotas(&mut self) -> Result<Vec<(Entity, BTreeMap<String, u64>)>, Declined> {
        let response = self.ask(1, DescribeClientQuotasRequest::default()).await?;
        Declined::unless_zero(response.error_code, response.error_message.as_ref())?;
        let quotas = response.entries.unwrap_or_default().into_iter().map(|entry| {
            let parts = entry.entity.iter();
            let parts = parts.map(|it| (it.entity_type.to_string(), it.entity_name.as_deref().map(String::from)));
            (Entity(parts.collect()), entry.values.iter().map(|it| (it.key.to_string(), it.value as u64)).collect())
        });
        Ok(quotas.collect())
    }

    /// A rate without a value is removed.
    pub async fn change_quota(&mut self, entity: Entity, rates: BTreeMap<String, Option<f64>>) -> Result<(), Declined> {
        let part = |(kind, name): (String, Option<String>)| {
            EntityData::default().with_entity_type(kind.into()).with_entity_name(name.map(Into::into))
        };
        let change = |(name, rate): (String, Option<f64>)| {
            OpData::default().with_key(name.into()).with_value(rate.unwrap_or_default()).with_remove(rate.is_none())
        };
        let entry = EntryData::default()
            .with_entity(entity.0.into_iter().map(part).collect())
            .with_ops(rates.into_iter().map(change).collect());
        let response = self.ask(1, AlterClientQuotasRequest::default().with_entries(vec![entry])).await?;
        response.entries.iter().try_for_each(|it| Declined::unless_zero(it.error_code, it.error_message.as_ref()))
    }
}

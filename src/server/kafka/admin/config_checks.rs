//! The checks of configs that need the cluster's state. CreateTopics and the requests that change configs share them.

use std::sync::atomic::Ordering::Relaxed;

use kafka_protocol::ResponseError;

use crate::pure::config::{Configs, InvalidConfig, Stored, TableConfig, TopicConfig};
use crate::pure::ledger::Ledger;
use crate::pure::tables;
use crate::server::kafka::Broker;
use crate::server::kafka::dispatch::Call;
use crate::server::kafka::refusal::Refusal;
use crate::services::journal::Undecided;
use crate::services::upkeep;

/// Checks that the ledger can hold `configs` in place of `replaced`: that its format has them, and that there is room,
/// since every agent keeps all configs in memory.
pub fn check_config_room(
    call: &Call<'_>,
    ledger: &Ledger,
    replaced: &Configs,
    configs: &Configs,
) -> Result<(), Refusal> {
    ledger.format().admits(&Stored(configs)).map_err(Undecided::from)?;
    // A request's changes do not wait for each other, so each counts what the earlier ones will add.
    let mut expected = call.expected_config_bytes.load(Relaxed);
    let checked = ledger.check_config_room(replaced, configs, &mut expected);
    call.expected_config_bytes.store(expected, Relaxed);
    checked.map_err(|problem| Refusal::new(ResponseError::PolicyViolation, problem))
}

/// Checks what `configs` ask of a topic's table against the other tables, and against the topic's schema.
pub async fn check_table(call: &Call<'_>, topic: &str, configs: &Configs) -> Result<(), Refusal> {
    let (old, head) = {
        let ledger = call.broker.journal.ledger();
        tables::check_name(&ledger, topic, configs, &mut call.table_names.lock()).map_err(InvalidConfig::Config)?;
        let id = ledger.topic_named(topic).map(|topic| topic.id);
        let head = id.and_then(|id| ledger.iceberg(id)?.state.accepted.clone());
        (id.map(|id| TopicConfig::of(&ledger, id).topic.clone()).unwrap_or_default(), head)
    };
    let Broker { registry, bucket, .. } = &**call.broker;
    let checked =
        upkeep::check_table(registry, bucket, topic, head.as_ref(), [TableConfig(&old), TableConfig(configs)]);
    Ok(Box::pin(checked).await.map_err(InvalidConfig::Config)?)
}

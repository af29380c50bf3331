//! `/tables`. A table has the ACLs of its topic.

use serde_json::Value;

use super::listing::Listing;
use super::types::{TableColumn, TableDetails, TableStatus};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::ledger::{DropIceberg, IcebergHead, Ledger};
use crate::pure::tables::TopicTable;
use crate::services::access::audit;

impl ApiCall {
    /// Those that the caller may see, by name.
    pub(super) fn tables<'a>(&self, ledger: &'a Ledger) -> Vec<(String, TopicTable<'a>)> {
        let mut tables = TopicTable::named(ledger);
        tables.retain(|(_, table)| self.sees(Resource::Topic(&table.topic.name)));
        tables
    }

    pub(super) fn table<'a>(&self, ledger: &'a Ledger, name: &str) -> Result<TopicTable<'a>, ApiError> {
        let found = self.tables(ledger).into_iter().find(|(known, _)| known == name);
        found.map(|(_, table)| table).ok_or_else(|| ApiError::missing("table"))
    }

    pub(super) async fn table_metadata(&self, head: &IcebergHead) -> Result<bytes::Bytes, ApiError> {
        let json = self.broker.bucket.get_table_file(&head.key).await;
        json.map_err(|error| ApiError::unavailable(format!("cannot read the table's metadata: {error}")))
    }
}

/// Without its lag, which must not be added up while the ledger is held.
fn status(name: &str, table: &TopicTable<'_>) -> TableStatus {
    let state = table.state().cloned().unwrap_or_default();
    let stage = match (table.config.is_on(), &state.accepted) {
        (false, _) => "off",
        (true, None) => "starting",
        (true, Some(_)) => "on",
    };
    let IcebergHead { rows, files, bytes, .. } = state.accepted.unwrap_or_default();
    TableStatus {
        name: name.into(),
        topic: table.topic.name.clone(),
        state: stage.into(),
        rows,
        files,
        bytes,
        lag_records: 0,
        rejected_rows: state.rejected.map_or(0, |head| head.rows),
        missed_records: state.missed,
    }
}

pub async fn list(call: ApiCall) -> Answer {
    let listing = Listing::of(&call).await?;
    let journal = &call.broker.journal;
    let tables =
        Vec::from_iter(call.tables(&journal.ledger()).iter().map(|(name, it)| (it.topic.id, status(name, it))));
    let named = tables.iter().map(|(topic, status)| (status.name.as_str(), (*topic, status)));
    call.answer(&listing.page("tables", named, |_, (topic, status)| TableStatus {
        lag_records: journal.table_lag(topic).records,
        ..status.clone()
    }))
}

pub async fn describe(call: ApiCall) -> Answer {
    call.catch_up().await?;
    let (topic, mut details, readable) = {
        let ledger = call.broker.journal.ledger();
        let table = call.table(&ledger, &call.name)?;
        let state = table.state().cloned().unwrap_or_default();
        let may_read = call.has(Operation::Read, Resource::Topic(&table.topic.name));
        let details = TableDetails {
            status: status(&call.name, &table),
            partitioning: table.config.partitioning_text().into(),
            notices: state.notices,
            appended_at: Some(state.appended_at).filter(|time| time.0 > 0),
            location: table.row.map(|row| call.broker.bucket.url_of(&row.folder)),
            last_rejection: state.last_rejection.filter(|_| may_read),
            columns: None,
        };
        (table.topic.id, details, state.accepted.filter(|_| may_read))
    };
    details.status.lag_records = call.broker.journal.table_lag(topic).records;
    if let Some(head) = readable {
        let metadata: Value =
            serde_json::from_slice(&call.table_metadata(&head).await?).map_err(ApiError::unavailable)?;
        let mut schemas = metadata["schemas"].as_array().into_iter().flatten();
        let current = schemas.find(|schema| schema["schema-id"] == metadata["current-schema-id"]);
        add_columns(current.unwrap_or(&Value::Null), "", details.columns.insert(Vec::new()));
    }
    call.answer(&details)
}

/// Adds what lies inside a type, as Iceberg's metadata writes it.
fn add_columns(outer: &Value, prefix: &str, columns: &mut Vec<TableColumn>) {
    let fields = outer["fields"].as_array().into_iter().flatten();
    let fields = fields.map(|field| (&field["id"], field["name"].as_str().unwrap_or_default(), &field["type"]));
    let parts = ["element", "key", "value"].map(|part| (&outer[format!("{part}-id")], part, &outer[part]));
    for (id, name, kind) in fields.chain(parts) {
        let Some(id) = id.as_i64() else { continue };
        let label = kind.as_str().or(kind["type"].as_str()).unwrap_or_default();
        columns.push(TableColumn { id, name: format!("{prefix}{name}"), kind: label.into() });
        add_columns(kind, &format!("{prefix}{name}."), columns);
    }
}

pub async fn delete(call: ApiCall) -> Done {
    call.refuse_dry_run()?;
    call.catch_up().await?;
    let (topic, topic_name) = {
        let ledger = call.broker.journal.ledger();
        let table = call.table(&ledger, &call.name)?;
        (table.topic.id, table.topic.name.clone())
    };
    call.require(Operation::Delete, Resource::Topic(&topic_name))?;
    let outcome = call.broker.journal.propose(DropIceberg { topic }).await;
    audit::proposed(&call.caller, "deleted a table", &call.name, outcome, |_| true)?;
    DONE
}

//! Documents: maps of strings, such as a topic's configs. The ledger does not interpret them, so the one command
//! `SetDocument` serves every kind.

use super::table::{ROW_BYTES, Row};
use super::{DocumentKey, DocumentVersion, Fields, Ledger, SetDocument};
use crate::pure::config::TableConfig;
use crate::pure::format::Apply;
use crate::pure::format::v1::rows::Document;
use crate::pure::ids::TopicId;
use crate::pure::limits::CONFIG_BYTES;

static NO_FIELDS: Fields = Fields::new();

impl Row for Document {
    type Key = DocumentKey;

    fn bytes(&self, _: &DocumentKey) -> usize {
        ROW_BYTES + fields_bytes(&self.fields)
    }
}

/// What fields are reckoned to hold in memory.
pub(super) fn fields_bytes(fields: &Fields) -> usize {
    fields.iter().map(|(name, value)| ROW_BYTES + name.len() + value.len()).sum()
}

fn config_bytes(key: &DocumentKey, fields: &Fields) -> usize {
    match key {
        DocumentKey::TopicConfig(_) => fields_bytes(fields),
        // Nothing else counts the group's id, since the group need not exist.
        DocumentKey::GroupConfig(group) if !fields.is_empty() => group.len() + fields_bytes(fields),
        _ => 0,
    }
}

/// The topic, if these are its configs and they turn its table on or off.
fn table_switch(key: &DocumentKey, fields: &Fields) -> Option<TopicId> {
    match key {
        DocumentKey::TopicConfig(topic) if fields.contains_key(TableConfig::SWITCH) => Some(*topic),
        _ => None,
    }
}

impl Ledger {
    /// A document's fields. A missing document has none.
    pub fn document(&self, key: &DocumentKey) -> &Fields {
        self.tables.documents.get(key).map_or(&NO_FIELDS, |document| &document.fields)
    }

    /// The documents in the order of their keys, from `first` on.
    pub fn documents_from(&self, first: &DocumentKey) -> impl Iterator<Item = (&DocumentKey, &Fields)> + use<'_> {
        self.tables.documents.range(first.clone()..).map(|(key, document)| (key, &document.fields))
    }

    pub fn document_version(&self, key: &DocumentKey) -> Option<DocumentVersion> {
        self.tables.documents.get(key).map(|document| document.version)
    }

    pub(super) fn put_document(&mut self, key: DocumentKey, fields: Fields) {
        let writes = self.document_version(&key).map_or(0, |version| version.writes.wrapping_add(1));
        let version = DocumentVersion { entry: self.header.position.number, writes };
        self.config_bytes = self.config_bytes - self.bytes_if_config(&key) + config_bytes(&key, &fields);
        self.forget_table_switch(&key);
        self.table_switches.extend(table_switch(&key, &fields));
        self.tables.documents.insert(key, Document { version, fields });
    }

    pub(super) fn remove_document(&mut self, key: DocumentKey) {
        self.config_bytes -= self.bytes_if_config(&key);
        self.forget_table_switch(&key);
        self.tables.documents.remove(&key);
    }

    /// It saves looking through the configs of all topics for those that have a table.
    pub fn topics_with_table_switch(&self) -> impl Iterator<Item = TopicId> {
        self.table_switches.iter().copied()
    }

    fn forget_table_switch(&mut self, key: &DocumentKey) {
        if let DocumentKey::TopicConfig(topic) = key {
            self.table_switches.remove(topic);
        }
    }

    /// Checks that there is room for `configs` in place of `replaced`. Configs that do not grow always fit.
    ///
    /// `expected` begins at 0, and is what the ledger will hold once the caller's earlier changes are applied. It is a
    /// total, so that a change which has been applied meanwhile does not count twice.
    pub fn check_config_room(&self, replaced: &Fields, configs: &Fields, expected: &mut usize) -> Result<(), String> {
        let growth = fields_bytes(configs).saturating_sub(fields_bytes(replaced));
        if growth > 0 && fields_bytes(configs) > CONFIG_BYTES {
            return Err(format!("the configs would take more than {CONFIG_BYTES} bytes"));
        }
        let total = self.config_bytes.max(*expected) + growth;
        if growth > 0 && total > self.parameters().max_config_bytes {
            return Err("the cluster would hold more configs than it may; see `virga limit list`".into());
        }
        *expected = total;
        Ok(())
    }

    pub(super) fn count_configs(&mut self) {
        self.config_bytes = self.tables.documents.iter().map(|(key, it)| config_bytes(key, &it.fields)).sum();
        self.table_switches =
            self.tables.documents.iter().filter_map(|(key, it)| table_switch(key, &it.fields)).collect();
    }

    fn bytes_if_config(&self, key: &DocumentKey) -> usize {
        config_bytes(key, self.document(key))
    }
}

impl Ledger {
    /// Whether the document has these fields already, so that the command need not be proposed.
    pub fn is_unchanged_by(&self, command: &SetDocument) -> bool {
        *self.document(&command.key) == command.fields
    }
}

impl Apply<Ledger> for SetDocument {
    fn apply(self, ledger: &mut Ledger) -> bool {
        let ownerless = matches!(self.key, DocumentKey::TopicConfig(topic) if ledger.topic(topic).is_none());
        if ownerless || ledger.document_version(&self.key) != self.expected {
            return false;
        }
        if self.fields.is_empty() && !matches!(self.key, DocumentKey::TopicConfig(_) | DocumentKey::ClusterConfig) {
            ledger.remove_document(self.key);
        } else {
            ledger.put_document(self.key, self.fields);
        }
        true
    }
}

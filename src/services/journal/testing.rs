//! Journals on a temporary SQLite file, for tests.

use std::sync::Arc;

use tempfile::TempDir;
use uuid::Uuid;

use super::Journal;
use crate::io::metastore::{Sqlite, Store};
use crate::pure::ids::{Incarnation, PartitionId, TopicId};
use crate::pure::ledger::{CreateTopic, Fields};

pub async fn store() -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (Arc::new(Sqlite::open(&folder.path().join("db")).await.unwrap()), folder)
}

/// Another agent's running journal on `store`.
pub async fn journal(store: &Store) -> Journal {
    let (journal, sequencer) = Journal::open(store.clone(), Incarnation(Uuid::new_v4()), Arc::default()).await.unwrap();
    tokio::spawn(sequencer.run());
    journal
}

pub async fn create_topic(journal: &Journal, name: &str) -> PartitionId {
    let id = TopicId(Uuid::new_v4());
    journal
        .propose(CreateTopic { id, name: name.into(), partitions: 1, configs: Fields::new() })
        .await
        .unwrap()
        .unwrap();
    PartitionId { topic: id, index: 0 }
}

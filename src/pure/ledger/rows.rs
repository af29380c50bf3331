//! The ledger as rows of a key and a value, which is how checkpoints store it.

use serde::{Deserialize, Serialize};

use super::transactions::TransactionalId;
use super::{DocumentKey, GroupId, Header, Ledger};
use crate::pure::format::{self, Unreadable, Version, decode_versioned as decode, encode_versioned as encode};
use crate::pure::group::MemberId;
use crate::pure::ids::{Incarnation, PartitionId, ProducerId, TopicId};

/// Rows are loaded in this order, so a row comes after the one that it belongs to. Add new kinds at the end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum RowKey {
    Header,
    Writer(Incarnation),
    Topic(TopicId),
    /// Missing until the partition is first written to.
    Partition(PartitionId),
    Producer(PartitionId, ProducerId),
    Document(DocumentKey),
    Group(GroupId),
    GroupMember(GroupId, MemberId),
    GroupOffset(GroupId, PartitionId),
    PendingOffsets(GroupId, PartitionId),
    TransactionalId(TransactionalId),
    Transaction(ProducerId),
}

#[derive(Serialize, Deserialize)]
struct TopicRow {
    name: String,
    partitions: usize,
    forgotten_producer: Option<ProducerId>,
}

impl Ledger {
    /// The ledger that a checkpoint's rows describe. With no rows, it is that of an empty journal.
    pub fn from_rows(rows: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Ledger, Unreadable> {
        let mut decoded = Vec::with_capacity(rows.len());
        for (key, value) in rows {
            // A newer release's kind of row is explained by the version in its value.
            let unknown_key = |_| decode::<()>(&value).err().unwrap_or(Unreadable::Malformed);
            decoded.push((format::decode::<RowKey>(&key).map_err(unknown_key)?, value));
        }
        decoded.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        let mut ledger = Ledger::default();
        for (key, value) in decoded {
            ledger.load_row(key, &value)?;
        }
        Ok(ledger)
    }

    /// A row's value, or `None` if what it stood for is gone.
    pub(super) fn row(&self, key: &RowKey) -> Option<Vec<u8>> {
        match key {
            RowKey::Header => Some(self.format().encode(&self.header)),
            RowKey::Writer(incarnation) => self.writers.get(incarnation).map(encode),
            RowKey::Topic(id) => self.topic(*id).map(|topic| {
                let (name, partitions) = (topic.name.clone(), topic.partitions.len());
                encode(&TopicRow { name, partitions, forgotten_producer: topic.forgotten_producer })
            }),
            RowKey::Partition(id) => self.partition(*id).map(encode),
            RowKey::Producer(id, producer) => self.partition(*id)?.producers.get(producer).map(encode),
            RowKey::Document(key) => self.documents.get(key).map(encode),
            RowKey::Group(id) => self.group_row(id),
            RowKey::GroupMember(id, member) => self.group(id)?.snapshot.members.get(member).map(encode),
            RowKey::GroupOffset(id, partition) => self.group(id)?.offsets.get(partition).map(encode),
            RowKey::PendingOffsets(id, partition) => self.group(id)?.pending.get(partition).map(encode),
            RowKey::TransactionalId(id) => self.transaction_metadata(id).map(encode),
            RowKey::Transaction(producer) => self.open_transaction(*producer).map(encode),
        }
    }

    fn load_row(&mut self, key: RowKey, value: &[u8]) -> Result<(), Unreadable> {
        match key {
            RowKey::Header => self.header = Header { format: Version::of(value)?, ..decode(value)? },
            RowKey::Writer(incarnation) => _ = self.writers.insert(incarnation, decode(value)?),
            RowKey::Topic(id) => {
                let row: TopicRow = decode(value)?;
                if !self.has_room_for(row.partitions) {
                    return Err(Unreadable::Malformed);
                }
                self.insert_topic(id, row.name, row.partitions, row.forgotten_producer);
            }
            RowKey::Partition(id) => *self.partition_mut(id).ok_or(Unreadable::Malformed)? = decode(value)?,
            RowKey::Producer(id, producer) => {
                self.partition_mut(id).ok_or(Unreadable::Malformed)?.producers.insert(producer, decode(value)?);
                self.producer_states += 1;
            }
            RowKey::Document(key) => _ = self.documents.insert(key, decode(value)?),
            RowKey::Group(id) => self.load_group(id, value)?,
            RowKey::GroupMember(id, member) => self.load_member(&id, member, decode(value)?)?,
            RowKey::GroupOffset(id, partition) => self.load_offset(&id, partition, decode(value)?)?,
            RowKey::PendingOffsets(id, partition) => self.load_pending(&id, partition, decode(value)?)?,
            RowKey::TransactionalId(id) => self.load_transaction_metadata(id, decode(value)?),
            RowKey::Transaction(producer) => self.load_transaction(producer, decode(value)?)?,
        }
        Ok(())
    }
}

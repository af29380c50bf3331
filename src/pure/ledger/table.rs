//! A map that notes its own changes for the next checkpoint, and counts its own size.
//!
//! Rows can be changed only through the table, so no change can be left out of a checkpoint or of a limit.

use std::borrow::Borrow;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::ops::{Bound, RangeBounds};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::pure::format::{self, Layout, Unreadable};
use crate::pure::ids::EntryNumber;
use crate::pure::limits::LEDGER_PAGE_ROWS;

/// What a row is reckoned to hold in memory, beside its names and payload.
pub const ROW_BYTES: usize = 128;

pub trait Row: Stored {
    type Key: Clone + Debug + Ord + Serialize + DeserializeOwned;

    /// The bytes that the row adds to its table's size. Commands are refused by that size, so the formula of a released
    /// row must not change: agents of two releases would reach different outcomes.
    fn bytes(&self, _key: &Self::Key) -> usize {
        ROW_BYTES
    }

    /// Called when a checkpoint through `entry` is stored. The row frees what it kept in memory only for that
    /// checkpoint.
    fn release_through(&mut self, _entry: EntryNumber) {}
}

/// How a row's value is encoded in a checkpoint. Every type with a `Layout` gets this automatically.
pub trait Stored: Sized {
    fn encode(&self) -> Vec<u8>;

    /// `key` is the row's encoded key.
    fn decode(key: &[u8], value: &[u8]) -> Result<Self, Unreadable>;
}

impl<T: Layout> Stored for T {
    fn encode(&self) -> Vec<u8> {
        format::encode_versioned(self)
    }

    fn decode(_: &[u8], value: &[u8]) -> Result<T, Unreadable> {
        format::decode_versioned(value)
    }
}

#[derive(Debug)]
pub struct Table<R: Row> {
    /// Boxed, because a map's nodes are often half empty.
    rows: BTreeMap<R::Key, Box<Slot<R>>>,
    notes: Notes<R::Key>,
}

#[derive(Debug)]
struct Slot<R> {
    row: R,
    /// The entry that last changed the row, or `None` once a checkpoint has that change. While it is set the key is
    /// already in `Notes`, so a row that changes often costs only one insertion there.
    changed: Option<EntryNumber>,
}

#[derive(Debug)]
struct Notes<K> {
    /// The entry that is being applied.
    entry: EntryNumber,
    changed: BTreeSet<K>,
    removed: BTreeMap<K, EntryNumber>,
    bytes: usize,
}

/// The wanted rows of one page of a table.
pub struct Found<K> {
    pub keys: Vec<K>,
    /// The next page starts after this key, unless this was the last.
    pub next: Option<K>,
}

impl<R: Row> Default for Table<R> {
    fn default() -> Table<R> {
        let notes = Notes { entry: 0, changed: BTreeSet::new(), removed: BTreeMap::new(), bytes: 0 };
        Table { rows: BTreeMap::new(), notes }
    }
}

impl<R: Row> Table<R> {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn bytes(&self) -> usize {
        self.notes.bytes
    }

    /// How many rows have changes that are not released.
    pub fn changed_len(&self) -> usize {
        self.notes.changed.len()
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&R>
    where
        R::Key: Borrow<Q>,
    {
        self.rows.get(key).map(|slot| &slot.row)
    }

    pub fn get_key_value<Q: Ord + ?Sized>(&self, key: &Q) -> Option<(&R::Key, &R)>
    where
        R::Key: Borrow<Q>,
    {
        self.rows.get_key_value(key).map(|(key, slot)| (key, &slot.row))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&R::Key, &R)> {
        self.range(..)
    }

    pub fn range<B: RangeBounds<R::Key>>(&self, keys: B) -> impl Iterator<Item = (&R::Key, &R)> + use<'_, R, B> {
        self.rows.range(keys).map(|(key, slot)| (key, &slot.row))
    }

    /// Searches one page of rows, starting after the key `after`. To search a whole table, release the ledger's lock
    /// between pages, so that applying entries is not held up.
    pub fn search(&self, after: Option<&R::Key>, is_wanted: impl Fn(&R) -> bool) -> Found<R::Key> {
        let start = after.map_or(Bound::Unbounded, |key| Bound::Excluded(key.clone()));
        let page = Vec::from_iter(self.range((start, Bound::Unbounded)).take(LEDGER_PAGE_ROWS));
        let keys = page.iter().filter(|(_, row)| is_wanted(row)).map(|(key, _)| (*key).clone()).collect();
        Found { keys, next: page.get(LEDGER_PAGE_ROWS - 1).map(|(key, _)| (*key).clone()) }
    }

    /// Gives the row that it replaces.
    pub fn insert(&mut self, key: R::Key, row: R) -> Option<R> {
        match self.rows.get_mut(&key) {
            Some(slot) => Some(self.notes.change(&key, slot, |old| std::mem::replace(old, row))),
            None => {
                let slot = self.notes.add(&key, row);
                self.rows.insert(key, slot);
                None
            }
        }
    }

    /// Changes a row, if it exists.
    pub fn update<T>(&mut self, key: &R::Key, change: impl FnOnce(&mut R) -> T) -> Option<T> {
        Some(self.notes.change(key, self.rows.get_mut(key)?, change))
    }

    /// Changes a row, which starts as the default if it is new.
    pub fn upsert<T>(&mut self, key: R::Key, change: impl FnOnce(&mut R) -> T) -> T
    where
        R: Default,
    {
        let slot = match self.rows.entry(key.clone()) {
            Entry::Occupied(occupied) => occupied.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(self.notes.add(&key, R::default())),
        };
        self.notes.change(&key, slot, change)
    }

    pub fn remove(&mut self, key: &R::Key) -> Option<R> {
        let (key, slot) = self.rows.remove_entry(key)?;
        self.notes.bytes -= slot.row.bytes(&key);
        self.notes.changed.remove(&key);
        self.notes.removed.insert(key, self.notes.entry);
        Some(slot.row)
    }

    /// The rows that entries after `previous` changed, followed by the keys that they removed, each paired with `None`.
    pub fn changed_after(&self, previous: EntryNumber) -> impl Iterator<Item = (&R::Key, Option<&R>)> {
        let slots = self.notes.changed.iter().filter_map(|key| self.rows.get_key_value(key));
        let changed = slots.filter(move |(_, slot)| slot.changed > Some(previous));
        let removed = self.notes.removed.iter().filter(move |(_, entry)| **entry > previous);
        changed.map(|(key, slot)| (key, Some(&slot.row))).chain(removed.map(|(key, _)| (key, None)))
    }

    /// Changes a part of a row that is never stored, such as one that is derived from other rows after loading. The row
    /// is not marked as changed.
    pub fn derive(&mut self, key: &R::Key, fill_in: impl FnOnce(&mut R)) {
        if let Some(slot) = self.rows.get_mut(key) {
            fill_in(&mut slot.row);
        }
    }

    /// After loading, replaces each key with an equal one. That lets several tables share one allocation of a group's
    /// id.
    pub fn share_keys(&mut self, equal: impl Fn(R::Key) -> Option<R::Key>) -> Result<(), Unreadable> {
        let rows = std::mem::take(&mut self.rows).into_iter().map(|(key, slot)| Some((equal(key)?, slot)));
        self.rows = rows.collect::<Option<_>>().ok_or(Unreadable::Malformed)?;
        Ok(())
    }
}

impl<K: Clone + Ord> Notes<K> {
    fn add<R: Row<Key = K>>(&mut self, key: &K, row: R) -> Box<Slot<R>> {
        self.bytes += row.bytes(key);
        self.removed.remove(key);
        self.changed.insert(key.clone());
        Box::new(Slot { row, changed: Some(self.entry) })
    }

    fn change<R: Row<Key = K>, T>(&mut self, key: &K, slot: &mut Slot<R>, change: impl FnOnce(&mut R) -> T) -> T {
        if slot.changed.replace(self.entry).is_none() {
            self.changed.insert(key.clone());
        }
        self.bytes -= slot.row.bytes(key);
        let result = change(&mut slot.row);
        self.bytes += slot.row.bytes(key);
        result
    }
}

/// An encoded key, and the row's value unless it was removed.
pub type Change = (Vec<u8>, Option<Vec<u8>>);

/// What the ledger does to all its tables alike.
pub trait AnyTable {
    /// Attributes all further changes to `entry`.
    fn begin(&mut self, entry: EntryNumber);

    fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), Unreadable>;

    fn changes_after(&self, previous: EntryNumber) -> Vec<Change>;

    /// Forgets the changes that a checkpoint through `entry` holds.
    fn release_through(&mut self, entry: EntryNumber);
}

impl<R: Row> AnyTable for Table<R> {
    fn begin(&mut self, entry: EntryNumber) {
        self.notes.entry = entry;
    }

    fn load(&mut self, key: &[u8], value: &[u8]) -> Result<(), Unreadable> {
        let (row, key): (R, R::Key) = (R::decode(key, value)?, format::decode(key)?);
        self.notes.bytes += row.bytes(&key);
        let repeated = self.rows.insert(key, Box::new(Slot { row, changed: None }));
        repeated.map_or(Ok(()), |_| Err(Unreadable::Malformed))
    }

    fn changes_after(&self, previous: EntryNumber) -> Vec<Change> {
        self.changed_after(previous).map(|(key, row)| (format::encode(key), row.map(R::encode))).collect()
    }

    fn release_through(&mut self, entry: EntryNumber) {
        self.notes.removed.retain(|_, removed| *removed > entry);
        self.notes.changed.retain(|key| {
            self.rows.get_mut(key).is_some_and(|slot| {
                slot.row.release_through(entry);
                slot.changed = slot.changed.filter(|changed| *changed > entry);
                slot.changed.is_some()
            })
        });
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::pure::format::v1::rows::MemberRow;

    #[test]
    fn every_way_of_changing_a_row_is_noted_and_counted_until_it_is_released() {
        let mut table = Table::<MemberRow>::default();
        let key = |member: &str| ("group".into(), member.to_owned());
        let changes = |table: &Table<MemberRow>, previous| {
            Vec::from_iter(table.changed_after(previous).map(|((_, member), row)| (member.clone(), row.is_some())))
        };
        table.begin(1);
        for member in ["a", "b", "c", "d"] {
            table.insert(key(member), MemberRow("x".into()));
        }
        table.begin(2);
        table.update(&key("a"), |row| row.0 = Bytes::from("longer"));
        table.remove(&key("b"));
        table.remove(&key("c"));
        table.insert(key("c"), MemberRow("xx".into()));
        assert_eq!(table.bytes(), 3 * (ROW_BYTES + 1) + 6 + 2 + 1);
        assert_eq!(changes(&table, 0).len(), 4);

        table.release_through(1);
        assert_eq!(changes(&table, 0), [("a".into(), true), ("c".into(), true), ("b".into(), false)]);
        table.release_through(2);
        assert_eq!(changes(&table, 0), []);
    }
}

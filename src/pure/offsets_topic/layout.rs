//! The keys and values of Kafka's group coordinator, in the newest versions that Burrow and its like understand.

use std::time::Duration;

use bytes::{Buf, BufMut};

use crate::pure::format::v1::snapshots::{ClassicHead, SavedClassicMember};
use crate::pure::format::{decode, decode_front};
use crate::pure::group::{GroupKind, State, Summary};
use crate::pure::ledger::{CommittedOffset, StoredGroup};

/// A key begins with its type, and a value with its version.
const OFFSET_COMMIT_KEY: i16 = 1;
const GROUP_METADATA_KEY: i16 = 2;
const VALUE_VERSION: i16 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key<'a> {
    pub group: &'a str,
    /// The topic and index of a committed offset. The key of the group's metadata has none.
    pub partition: Option<(&'a str, i32)>,
}

impl<'a> Key<'a> {
    pub fn encode(self) -> Vec<u8> {
        let mut key = Vec::new();
        key.put_i16(if self.partition.is_some() { OFFSET_COMMIT_KEY } else { GROUP_METADATA_KEY });
        put_string(&mut key, Some(self.group));
        if let Some((topic, index)) = self.partition {
            put_string(&mut key, Some(topic));
            key.put_i32(index);
        }
        key
    }

    pub fn decode(mut key: &'a [u8]) -> Option<Key<'a>> {
        let (kind, group) = (key.try_get_i16().ok()?, take_string(&mut key)?);
        match kind {
            OFFSET_COMMIT_KEY => {
                Some(Key { group, partition: Some((take_string(&mut key)?, key.try_get_i32().ok()?)) })
            }
            GROUP_METADATA_KEY => Some(Key { group, partition: None }),
            _ => None,
        }
    }
}

pub fn offset_commit(committed: &CommittedOffset) -> Vec<u8> {
    let mut value = Vec::new();
    value.put_i16(VALUE_VERSION);
    value.put_i64(committed.value.offset);
    value.put_i32(committed.value.leader_epoch.unwrap_or(-1));
    put_string(&mut value, Some(&committed.value.metadata));
    value.put_i64(committed.committed_at.0);
    value
}

pub fn is_rebalancing(group: StoredGroup<'_>) -> bool {
    matches!(group.summary().state, State::PreparingRebalance | State::CompletingRebalance)
}

/// Only a classic group that somebody has joined has such a record.
pub fn group_metadata(group: StoredGroup<'_>) -> Option<Vec<u8>> {
    let (summary, fields) = decode_front::<Summary>(&group.head).ok()?;
    if summary.kind != GroupKind::Classic {
        return None;
    }
    let head: ClassicHead = decode(fields).ok()?;
    let mut value = Vec::new();
    value.put_i16(VALUE_VERSION);
    put_string(&mut value, Some(&head.protocol_type));
    value.put_i32(head.generation);
    put_string(&mut value, head.protocol.as_deref());
    put_string(&mut value, head.leader.as_deref());
    value.put_i64(group.changed_at.0);
    value.put_i32(group.members().count() as i32);
    for (id, member) in group.members() {
        let member: SavedClassicMember = decode(member).ok()?;
        put_string(&mut value, Some(id));
        put_string(&mut value, member.instance.as_deref());
        put_string(&mut value, Some(&member.client.id));
        put_string(&mut value, Some(&member.client.host));
        put_millis(&mut value, member.rebalance_timeout);
        put_millis(&mut value, member.session_timeout);
        let subscription = head.protocol.as_deref().and_then(|name| member.protocols.metadata(name));
        put_bytes(&mut value, subscription.map_or(&[], |bytes| &bytes[..]));
        put_bytes(&mut value, &member.assignment);
    }
    Some(value)
}

/// Text that is too long for the layout is cut. The names in keys are far shorter than that.
fn put_string(output: &mut Vec<u8>, text: Option<&str>) {
    let text = text.map(|text| &text[..text.floor_char_boundary(i16::MAX as usize)]);
    output.put_i16(text.map_or(-1, |text| text.len() as i16));
    output.put_slice(text.unwrap_or_default().as_bytes());
}

fn put_bytes(output: &mut Vec<u8>, bytes: &[u8]) {
    output.put_i32(bytes.len() as i32);
    output.put_slice(bytes);
}

fn put_millis(output: &mut Vec<u8>, time: Duration) {
    output.put_i32(time.as_millis().try_into().unwrap_or(i32::MAX));
}

fn take_string<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    let length = usize::try_from(input.try_get_i16().ok()?).ok()?;
    str::from_utf8(input.split_off(..length)?).ok()
}

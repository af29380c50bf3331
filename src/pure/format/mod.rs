//! Every type that is stored in postcard or sent to a peer, by the format that introduced it.
//!
//! Postcard stores no names, so the order of a type's fields and variants is the format. The types in `v1` are
//! therefore frozen. They hold only data, and the modules that work with them add the methods. Only the lists in
//! `commands` and `kinds` grow, at their ends, and each item in them names the format that added it.

mod commands;
mod kinds;
pub mod v1;
pub mod v2;
mod version;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use commands::{Apply, Command, Operation, Outcome};
pub use kinds::{DocumentKey, GroupKind, PeerCallKind, RowKind};
pub use version::{NeedsFormat, Since, Unreadable, Version};

/// A type that is stored with a format version in front of it.
pub trait Layout: Serialize + DeserializeOwned {
    /// The format that gave it this layout.
    const SINCE: Version;

    /// Reads a value that was written under `version`. A type that replaces an older type overrides this, to convert
    /// the older layout.
    fn decode_as(_version: Version, bytes: &[u8]) -> Result<Self, Unreadable> {
        decode(bytes)
    }
}

/// Declares types that have had one layout only.
macro_rules! layouts {
    ($version:ident: $($name:ty),*) => {
        $(impl $crate::pure::format::Layout for $name {
            const SINCE: $crate::pure::format::Version = $crate::pure::format::Version::$version;
        })*
    };
}
use layouts;

impl Layout for v1::entries::Entry {
    const SINCE: Version = Version::V1;

    fn decode_as(version: Version, bytes: &[u8]) -> Result<Self, Unreadable> {
        match Self::decode_front_as(version, bytes)? {
            (entry, []) => Ok(entry),
            _ => Err(Unreadable::Malformed),
        }
    }
}

impl v1::entries::Entry {
    /// The entry that `bytes` begin with, and the bytes after it.
    ///
    /// Refuses an entry that holds a command newer than the entry's own version. An older release would find such an
    /// entry malformed, so this release must too, or the two would reach different ledgers.
    pub fn decode_front_as(version: Version, bytes: &[u8]) -> Result<(Self, &[u8]), Unreadable> {
        let (entry, rest): (Self, _) = decode_front(bytes)?;
        entry.commands.iter().try_for_each(|dated| version.admits(&dated.command)).or(Err(Unreadable::Malformed))?;
        Ok((entry, rest))
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    append(value, Vec::new())
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    match decode_front(bytes)? {
        (value, []) => Ok(value),
        _ => Err(Unreadable::Malformed),
    }
}

/// The value that `bytes` begin with, and the bytes after it.
pub fn decode_front<T: DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8]), Unreadable> {
    postcard::take_from_bytes(bytes).or(Err(Unreadable::Malformed))
}

pub fn encoded_len(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default()).unwrap_or(0)
}

/// Encodes a value, prefixed with the version that introduced its layout rather than with the newest version. So every
/// release that knows the layout can read the value.
pub fn encode_versioned<T: Layout>(value: &T) -> Vec<u8> {
    T::SINCE.encode(value)
}

pub fn decode_versioned<T: Layout>(bytes: &[u8]) -> Result<T, Unreadable> {
    T::decode_as(Version::of(bytes)?, &bytes[size_of::<u16>()..])
}

fn append(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("stored types have known lengths, and a vector has room")
}

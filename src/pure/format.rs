//! How stored values are encoded: journal entries, checkpoint rows and object footers.
//!
//! The encoding is postcard, which names nothing. The order of a stored type's fields and variants is therefore part
//! of the format: add variants at the end, and change a struct only under a new version.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::runtime::pretend::Pretence;

/// A release reads every version from the first to its newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub u16);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it has format version {0}, and this release knows only {newest}: upgrade Virga", newest = Version::newest())]
    UnknownVersion(Version),
    #[error("it is malformed")]
    Malformed,
}

impl Version {
    pub const FIRST: Version = Version(1);
    pub const NEWEST_RELEASED: Version = Version(1);

    pub fn newest() -> Version {
        Version(Version::NEWEST_RELEASED.0 + u16::from(Pretence::NextFormat.is_on()))
    }

    /// The version that a versioned value names, if this release knows it.
    pub fn of(bytes: &[u8]) -> Result<Version, Unreadable> {
        Version(u16::from_be_bytes(*bytes.first_chunk().ok_or(Unreadable::Malformed)?)).check_known()
    }

    pub fn check_known(self) -> Result<Version, Unreadable> {
        let is_known = self == Version::FIRST || (Version::FIRST..=Version::newest()).contains(&self);
        is_known.then_some(self).ok_or(Unreadable::UnknownVersion(self))
    }

    /// Encodes `value` behind this version.
    pub fn encode(self, value: &impl Serialize) -> Vec<u8> {
        append(value, self.0.to_be_bytes().to_vec())
    }
}

impl Default for Version {
    fn default() -> Version {
        Version::FIRST
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    append(value, Vec::new())
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(Unreadable::Malformed),
    }
}

pub fn encoded_len(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default()).unwrap_or(0)
}

/// For a value whose layout is still the first version's, which every release can read.
pub fn encode_versioned(value: &impl Serialize) -> Vec<u8> {
    Version::FIRST.encode(value)
}

pub fn decode_versioned<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    Version::of(bytes)?;
    decode(&bytes[size_of::<u16>()..])
}

fn append(value: &impl Serialize, bytes: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, bytes).expect("stored types have known lengths, and a vector has room")
}

//! The numbers of the formats.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A release reads every version from the first to its newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub u16);

/// Something that agents of an earlier format would not understand, and that must not reach them.
pub trait Since {
    /// The first format that has it.
    fn since(&self) -> Version;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it has format version {0}, and this release knows only {newest}: upgrade Virga", newest = Version::NEWEST)]
    UnknownVersion(Version),
    #[error("it is malformed")]
    Malformed,
}

impl Version {
    pub const V1: Version = Version(1);
    pub const NEWEST: Version = Version::V1;

    /// The version that a versioned value names, if this release knows it.
    pub fn of(bytes: &[u8]) -> Result<Version, Unreadable> {
        Version(u16::from_be_bytes(*bytes.first_chunk().ok_or(Unreadable::Malformed)?)).check_known()
    }

    pub fn check_known(self) -> Result<Version, Unreadable> {
        (Version::V1..=Version::NEWEST).contains(&self).then_some(self).ok_or(Unreadable::UnknownVersion(self))
    }

    /// Encodes `value` behind this version.
    pub fn encode(self, value: &impl Serialize) -> Vec<u8> {
        super::append(value, self.0.to_be_bytes().to_vec())
    }
}

impl Default for Version {
    fn default() -> Version {
        Version::V1
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

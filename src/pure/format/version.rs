//! The numbers of the formats.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A release reads every version from the first to its newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version(pub u16);

/// Something that agents of an earlier format would not understand, and that must not reach them.
pub trait Since {
    /// The first format in which this value exists.
    fn since(&self) -> Version;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("it has format version {0}, and this release knows only {newest}: upgrade Virga", newest = Version::NEWEST)]
    UnknownVersion(Version),
    #[error("it is malformed")]
    Malformed,
}

/// Something needs this format, and the cluster is at an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this needs format version {0}, and nothing was changed; once every agent is upgraded, run `virga format --raise`"
)]
pub struct NeedsFormat(pub Version);

impl Version {
    pub const V1: Version = Version(1);
    pub const V2: Version = Version(2);
    pub const NEWEST: Version = Version::V2;

    /// The version that a versioned value names, if this release knows it.
    pub fn of(bytes: &[u8]) -> Result<Version, Unreadable> {
        Version(u16::from_be_bytes(*bytes.first_chunk().ok_or(Unreadable::Malformed)?)).check_known()
    }

    pub fn check_known(self) -> Result<Version, Unreadable> {
        (Version::V1..=Version::NEWEST).contains(&self).then_some(self).ok_or(Unreadable::UnknownVersion(self))
    }

    /// Whether a cluster at this version may store or send `it`.
    pub fn admits(self, it: &impl Since) -> Result<(), NeedsFormat> {
        let since = it.since();
        (since <= self).then_some(()).ok_or(NeedsFormat(since))
    }

    /// Encodes `value`, prefixed with this version.
    pub fn encode(self, value: &impl Serialize) -> Vec<u8> {
        super::append(value, self.0.to_be_bytes().to_vec())
    }
}

impl Since for Version {
    fn since(&self) -> Version {
        *self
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

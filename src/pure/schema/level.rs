//! The compatibility levels.

use serde::{Deserialize, Serialize};

use super::{Effort, Schema};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Compatibility {
    None,
    #[default]
    Backward,
    BackwardTransitive,
    Forward,
    ForwardTransitive,
    Full,
    FullTransitive,
}

impl Compatibility {
    /// How many of a subject's latest versions a new one is compared with.
    pub fn reach(self) -> usize {
        match self {
            Self::None => 0,
            Self::Backward | Self::Forward | Self::Full => 1,
            Self::BackwardTransitive | Self::ForwardTransitive | Self::FullTransitive => usize::MAX,
        }
    }

    /// Why `new` may not follow `old`, which is numbered `version`: at most one reason for each direction.
    pub fn objections(self, new: &Schema, old: &Schema, version: i32, effort: &mut Effort) -> Vec<String> {
        let both = matches!(self, Self::Full | Self::FullTransitive);
        let mut objections = Vec::new();
        if (both || matches!(self, Self::Backward | Self::BackwardTransitive))
            && let Err(reason) = new.reads(old, effort)
        {
            objections.push(format!("the new schema cannot read what version {version} wrote: {reason}"));
        }
        if (both || matches!(self, Self::Forward | Self::ForwardTransitive))
            && let Err(reason) = old.reads(new, effort)
        {
            objections.push(format!("version {version} cannot read what the new schema writes: {reason}"));
        }
        objections
    }
}

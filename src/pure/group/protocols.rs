//! The protocols that classic members offer, which for consumers are their assignors.

use bytes::Bytes;

use super::{Protocol, Protocols};

impl Protocols {
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|protocol| protocol.name.as_str())
    }

    pub fn metadata(&self, name: &str) -> Option<&Bytes> {
        self.0.iter().find(|protocol| protocol.name == name).map(|protocol| &protocol.metadata)
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(|protocol| size_of::<Protocol>() + protocol.name.len() + protocol.metadata.len()).sum()
    }

    /// Those of these protocols that all of `others` offer too.
    pub(super) fn shared_with<'a>(
        &self,
        others: impl Iterator<Item = &'a Protocols> + Clone,
    ) -> impl Iterator<Item = &str> {
        self.names().filter(move |name| others.clone().all(|other| other.metadata(name).is_some()))
    }

    /// Each voter picks its favourite among the protocols that all offer. The order of `self` breaks a tie.
    pub(super) fn elect<'a>(&self, voters: impl Iterator<Item = &'a Protocols> + Clone) -> Option<&str> {
        let mut tally: Vec<(&str, usize)> = self.shared_with(voters.clone()).map(|name| (name, 0)).collect();
        for voter in voters {
            let choice = voter.names().find_map(|name| tally.iter().position(|(candidate, _)| *candidate == name));
            if let Some(choice) = choice {
                tally[choice].1 += 1;
            }
        }
        tally.into_iter().rev().max_by_key(|(_, votes)| *votes).map(|(name, _)| name)
    }
}

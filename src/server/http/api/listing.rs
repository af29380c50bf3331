//! What lists share: searching and paging by name, and naming partitions.

use serde::Deserialize;

use super::types::{Page, Place};
use super::{ApiCall, ApiError};
use crate::pure::acl::Resource;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{Ledger, Topic};
use crate::pure::limits::API_ITEMS;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listing {
    search: String,
    after: Option<String>,
    limit: usize,
}

impl Default for Listing {
    fn default() -> Listing {
        Listing { search: String::new(), after: None, limit: 1000 }
    }
}

impl Listing {
    pub async fn of(call: &ApiCall) -> Result<Listing, ApiError> {
        let listing: Listing = call.parameters()?;
        check_limit(listing.limit)?;
        call.catch_up().await?;
        Ok(listing)
    }

    /// `all` is sorted by name.
    pub fn page<'a, T, U>(
        &self,
        field: &'static str,
        all: impl Iterator<Item = (&'a str, T)>,
        show: impl Fn(&'a str, T) -> U,
    ) -> Page<U> {
        let is_wanted =
            |name: &str| self.after.as_deref().is_none_or(|after| name > after) && name.contains(&self.search);
        let mut wanted = all.filter(|(name, _)| is_wanted(name));
        let taken = Vec::from_iter(wanted.by_ref().take(self.limit));
        let next = taken.last().filter(|_| wanted.next().is_some()).map(|(name, _)| name.to_string());
        Page { field, next, items: taken.into_iter().map(|(name, item)| show(name, item)).collect() }
    }
}

pub fn check_limit(limit: usize) -> Result<(), ApiError> {
    let refusal = || ApiError::invalid(format!("limit must be from 1 to {API_ITEMS}"));
    (1..=API_ITEMS).contains(&limit).then_some(()).ok_or_else(refusal)
}

impl ApiCall {
    /// A partition's topic, if the caller may see it.
    pub fn topic_of<'a>(&self, id: PartitionId, ledger: &'a Ledger) -> Option<&'a Topic> {
        ledger.topic(id.topic).filter(|topic| self.sees(Resource::Topic(&topic.name)))
    }

    pub fn place(&self, id: PartitionId, ledger: &Ledger) -> Option<Place> {
        Some(Place { topic: self.topic_of(id, ledger)?.name.clone(), partition: id.index })
    }

    /// Those that the caller may see, in order.
    pub fn places<'a>(&self, ids: impl Iterator<Item = &'a PartitionId>, ledger: &Ledger) -> Vec<Place> {
        let mut places = Vec::from_iter(ids.filter_map(|id| self.place(*id, ledger)));
        places.sort_unstable();
        places
    }
}

//! What lists share: searching and paging by name, and naming partitions.

use serde::Deserialize;

use super::types::{Page, Place};
use super::{ApiCall, ApiError};
use crate::pure::acl::Resource;
use crate::pure::ids::PartitionId;
use crate::pure::ledger::{Ledger, Topic};
use crate::pure::limits::API_ITEMS;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    search: Option<String>,
    after: Option<String>,
    limit: Option<usize>,
}

pub struct Listing {
    /// In upper case, which unlike lower case does not depend on where in a word a letter stands.
    search: String,
    after: Option<String>,
    limit: usize,
}

impl Listing {
    /// Reads a list's parameters, and catches up.
    pub async fn of(call: &ApiCall) -> Result<Listing, ApiError> {
        let Parameters { search, after, limit } = call.parameters()?;
        let listing = Listing::new(search, after, limit)?;
        call.catch_up().await?;
        Ok(listing)
    }

    /// For a list that has further parameters.
    pub fn new(search: Option<String>, after: Option<String>, limit: Option<usize>) -> Result<Listing, ApiError> {
        let limit = limit.unwrap_or(1000);
        check_limit(limit)?;
        Ok(Listing { search: search.unwrap_or_default().to_uppercase(), after, limit })
    }

    /// No name before this one is wanted.
    pub fn after(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }

    fn wants(&self, name: &str) -> bool {
        self.after.as_deref().is_none_or(|after| name > after) && self.matches(name)
    }

    /// Whether the search finds this name.
    pub fn matches(&self, name: &str) -> bool {
        self.search.is_empty() || name.to_uppercase().contains(&self.search)
    }

    /// `all` is sorted by name.
    pub fn page<'a, T, U>(
        &self,
        field: &'static str,
        all: impl Iterator<Item = (&'a str, T)>,
        show: impl Fn(&'a str, T) -> U,
    ) -> Page<U> {
        let mut wanted = all.filter(|(name, _)| self.wants(name));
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

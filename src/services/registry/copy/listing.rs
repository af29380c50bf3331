//! Lists another registry's versions, a page at a time.

use std::collections::{BTreeMap, HashSet};

use reqwest::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::source::{Failure, SourceRegistry};
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::limits::{REGISTRY_BYTES, SOURCE_REGISTRY_PAGE};
use crate::pure::schema::subject;

/// A subject, and the number of one of its versions.
pub type Place = (String, SchemaVersion);

pub struct Listed {
    pub id: SchemaId,
    /// `None` where the source does not say.
    pub deleted: Option<bool>,
    /// All that the source says of it. That is read later, so that one odd version does not hide the others.
    pub json: Box<RawValue>,
}

impl SourceRegistry {
    /// Every version in every context, soft deleted ones too.
    pub(super) async fn versions(&self) -> anyhow::Result<BTreeMap<Place, Listed>> {
        let mut prefixes = vec![String::new()];
        if !self.is_one_context() {
            let names = match self.pages("contexts", &[], |name| Some((name.get().to_owned(), name))).await {
                // It is older than contexts.
                Err(failure) if failure.is(StatusCode::NOT_FOUND) => Vec::new(),
                names => names.map_err(|failure| self.failed("contexts", failure))?,
            };
            for (_, name) in names {
                let name: String =
                    serde_json::from_str(name.get()).or(Err(self.failed("contexts", Failure::Malformed)))?;
                prefixes.extend(Some(subject::context_named(&name)).filter(|context| !context.is_empty()));
            }
        }
        let mut all = BTreeMap::new();
        for prefix in prefixes {
            all.extend(self.versions_in(&prefix).await.map_err(|failure| self.failed("schemas", failure))?);
            if all.values().map(|it: &Listed| it.json.get().len()).sum::<usize>() > REGISTRY_BYTES {
                return Err(self.failed("schemas", Failure::TooMuch));
            }
        }
        Ok(all)
    }

    async fn versions_in(&self, context: &str) -> Result<Vec<(Place, Listed)>, Failure> {
        let within = Vec::from_iter(Some(("subjectPrefix", context)).filter(|_| !context.is_empty()));
        let mut all = self.pages("schemas", &[&within[..], &[("deleted", "true")]].concat(), listed).await?;
        // Older registries do not say which versions are deleted. Those are the ones that a second list lacks.
        if !all.is_empty() && all.iter().all(|(_, version)| version.deleted.is_none()) {
            let live = self.pages("schemas", &within, listed).await?;
            let live = HashSet::<Place>::from_iter(live.into_iter().map(|(place, _)| place));
            all.iter_mut().for_each(|(place, version)| version.deleted = Some(!live.contains(place)));
        }
        Ok(all)
    }

    /// A whole list. `read` gives each item with what identifies it.
    ///
    /// A registry may give fewer items than it is asked for, so only a page with nothing new is the last. Pages are
    /// found by offset, so when an earlier item goes away, the next page would skip one. Therefore each page begins with
    /// the item that ended the last. If that is missing, the list is read again from its start.
    async fn pages<K: PartialEq, T>(
        &self,
        path: &str,
        query: &[(&str, &str)],
        read: fn(Box<RawValue>) -> Option<(K, T)>,
    ) -> Result<Vec<(K, T)>, Failure> {
        const RESTARTS: usize = 5;
        let (mut all, mut bytes) = (Vec::<(K, T)>::new(), 0);
        let (mut offset, mut limit, mut restarts) = (0, SOURCE_REGISTRY_PAGE, 0);
        loop {
            let range = [offset.to_string(), limit.to_string()];
            let query = [query, &[("offset", &range[0]), ("limit", &range[1])]].concat();
            let page: Vec<Box<RawValue>> = match self.get(&[path], &query).await {
                // Virga refuses a page that is too long.
                Err(it) if (matches!(it, Failure::TooLong) || it.is(StatusCode::UNPROCESSABLE_ENTITY)) && limit > 3 => {
                    limit /= 2;
                    continue;
                }
                page => page?,
            };
            let sizes = Vec::from_iter(page.iter().map(|item| item.get().len()));
            let page = page.into_iter().map(read).collect::<Option<Vec<_>>>().ok_or(Failure::Malformed)?;
            let known = match all.last().map(|(last, _)| page.iter().position(|(key, _)| key == last)) {
                None => 0,
                Some(Some(last)) => last + 1,
                Some(None) if restarts == RESTARTS => return Err(Failure::Changing),
                Some(None) => {
                    (all, bytes, offset, restarts) = (Vec::new(), 0, 0, restarts + 1);
                    continue;
                }
            };
            if known == page.len() {
                return Ok(all);
            }
            bytes += sizes[known..].iter().sum::<usize>();
            if bytes > REGISTRY_BYTES {
                return Err(Failure::TooMuch);
            }
            offset += page.len() - 1;
            all.extend(page.into_iter().skip(known));
        }
    }
}

fn listed(json: Box<RawValue>) -> Option<(Place, Listed)> {
    #[derive(Deserialize)]
    struct Head {
        subject: String,
        version: SchemaVersion,
        id: SchemaId,
        deleted: Option<bool>,
    }
    let Head { subject, version, id, deleted } = serde_json::from_str(json.get()).ok()?;
    Some(((subject, version), Listed { id, deleted, json }))
}

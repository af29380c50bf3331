//! Proposes removals in the way that the cluster's format allows: by pages from format 2 on, and before that all at once.

use super::{Journal, Undecided};
use crate::pure::format::Version;
use crate::pure::ids::{Incarnation, Timestamp};
use crate::pure::ledger::*;
use crate::pure::limits::LEDGER_PAGE_ROWS;

impl Journal {
    /// Gives how many pairs of partition and producer were forgotten.
    pub async fn expire_producers(&self, horizon: Timestamp) -> Result<usize, Undecided> {
        let search = |ledger: &Ledger, after: Option<&_>| ledger.idle_producers(horizon, after);
        let page = |producers| ExpireProducersV2 { horizon, producers };
        Ok(self.remove_found(search, page, ExpireProducers { horizon }).await?.iter().sum())
    }

    /// Gives how many were forgotten.
    pub async fn expire_transactional_ids(&self, horizon: Timestamp) -> Result<usize, Undecided> {
        let search = |ledger: &Ledger, after: Option<&_>| ledger.idle_transactional_ids(horizon, after);
        let page = |ids| ExpireTransactionalIdsV2 { horizon, ids };
        Ok(self.remove_found(search, page, ExpireTransactionalIds { horizon }).await?.iter().sum())
    }

    pub async fn release_groups(&self, owner: Incarnation) -> Result<(), Undecided> {
        let search = |ledger: &Ledger, after: Option<&_>| ledger.groups_owned_by(owner, after);
        self.remove_found(search, |groups| ReleaseGroupsV2 { owner, groups }, ReleaseGroups { owner }).await.map(drop)
    }

    /// Gives the ids whose transactions were aborted. If there are very many, some are left for the next call.
    pub async fn abort_overdue_transactions(&self, now: Timestamp) -> Result<Vec<TransactionalId>, Undecided> {
        let ids = Vec::from_iter(self.ledger().overdue_transactions(now).take(LEDGER_PAGE_ROWS).cloned());
        if ids.is_empty() {
            Ok(ids)
        } else if self.has_format(Version::V2) {
            self.propose(AbortOverdueV2 { ids }).await
        } else {
            self.propose(AbortOverdue).await
        }
    }

    /// Proposes `page` for each page of a table in which `search` finds rows, or under format 1 `all` if it finds any.
    async fn remove_found<K, Page: Operation>(
        &self,
        search: impl Fn(&Ledger, Option<&K>) -> Found<K>,
        page: impl Fn(Vec<K>) -> Page,
        all: impl Operation<Outcome = Page::Outcome>,
    ) -> Result<Vec<Page::Outcome>, Undecided> {
        let (mut outcomes, mut after) = (Vec::new(), None);
        loop {
            let Found { keys, next } = search(&self.ledger(), after.as_ref());
            if keys.is_empty() {
                tokio::task::yield_now().await;
            } else if self.has_format(Version::V2) {
                outcomes.push(self.propose(page(keys)).await?);
            } else {
                return Ok(vec![self.propose(all).await?]);
            }
            after = next;
            if after.is_none() {
                return Ok(outcomes);
            }
        }
    }
}

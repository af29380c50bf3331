//! The rules in the ledger. They are spread over documents by hash, so that a change rewrites few of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use super::{Access, audit};
use crate::pure::acl::{Caller, Edit, Policy};
use crate::pure::format::NeedsFormat;
use crate::pure::ledger::{DocumentKey, DocumentVersion, Ledger, SetDocument};
use crate::pure::limits::{COMMIT_DEADLINE, MAX_RULES};
use crate::services::journal::{Stale, Undecided};

/// How many documents the rules are spread over. Changing it would make agents look for stored rules in the wrong ones.
const DOCUMENTS: u8 = 64;

/// The ledger's count of reloads, and each document's version.
pub type Versions = (u64, Vec<Option<DocumentVersion>>);

/// For each document, its edits by the name of their field.
type Edits = BTreeMap<DocumentKey, BTreeMap<String, Edit>>;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum EditError {
    #[error("the cluster would have more than {MAX_RULES} ACLs, role bindings and quotas; delete some")]
    Full,
    #[error("the metadata store did not confirm the change in time; it may have been made, and is safe to repeat")]
    Unconfirmed,
    #[error(transparent)]
    NeedsFormat(#[from] NeedsFormat),
}

impl From<Undecided> for EditError {
    fn from(undecided: Undecided) -> EditError {
        match undecided {
            Undecided::NeedsFormat(too_new) => too_new.into(),
            Undecided::NotApplied | Undecided::Unknown => EditError::Unconfirmed,
        }
    }
}

impl Access {
    /// The policy with every change that any agent had acknowledged at `moment`.
    pub async fn policy_as_of(&self, moment: Instant) -> Result<Arc<Policy>, Stale> {
        self.journal.catch_up_to(moment).await?;
        self.refresh().await;
        Ok(self.policy())
    }

    /// Every rule's encoding, with its value.
    pub fn stored_rules(&self) -> BTreeMap<String, String> {
        let ledger = self.journal.ledger();
        keys().flat_map(|key| ledger.document(&key).clone()).collect()
    }

    pub(super) async fn refresh(&self) {
        let mut known = self.versions.lock().await;
        let (versions, fields) = {
            let ledger = self.journal.ledger();
            let versions = (self.journal.reloads(), keys().map(|key| ledger.document_version(&key)).collect());
            if versions == *known {
                return;
            }
            (versions, Vec::from_iter(keys().flat_map(|key| ledger.document(&key).clone())))
        };
        self.metrics.access_rules.set(fields.len() as i64);
        let enforcement = self.enforcement.clone();
        if let Ok(policy) = tokio::task::spawn_blocking(|| Policy::decode(enforcement, fields)).await {
            if let Some(rule) = &policy.unreadable {
                tracing::error!(
                    rule,
                    "this release cannot read a stored ACL, so only super users are allowed anything; upgrade Virga"
                );
            }
            // Keeping the old policy in a variable frees it after the lock is released, so that readers do not wait for
            // that.
            let _old = std::mem::replace(&mut *self.policy.write(), Arc::new(policy));
            *known = versions;
        }
    }

    /// Applies edits that the caller has validated, and writes those that change something to the audit log. By the
    /// time it returns, this agent enforces them.
    pub async fn edit(&self, caller: &Caller, edits: Vec<Edit>) -> Result<(), EditError> {
        let arrived = Instant::now();
        let mut pending = Edits::new();
        for edit in edits {
            let name = edit.rule.encode();
            let key = DocumentKey::Rules((xxh3_64(name.as_bytes()) % u64::from(DOCUMENTS)) as u8);
            pending.entry(key).or_default().insert(name, edit);
        }
        let _turn = self.editing.lock().await;
        self.journal.catch_up_to(arrived).await.or(Err(EditError::Unconfirmed))?;
        // If another agent changed a document first, the compare-and-set fails. By then this agent's ledger has the
        // other change, so the next round plans on top of it.
        while !pending.is_empty() {
            if arrived.elapsed() > COMMIT_DEADLINE {
                return Err(EditError::Unconfirmed);
            }
            let commands = plan(&mut pending, &self.journal.ledger())?;
            let outcomes = join_all(commands.into_iter().map(|command| self.journal.propose(command))).await;
            for ((key, edits), outcome) in std::mem::take(&mut pending).into_iter().zip(&outcomes) {
                match outcome {
                    Ok(true) => edits.values().for_each(|edit| audit::edited(caller, edit, true)),
                    Ok(false) => _ = pending.insert(key, edits),
                    Err(Undecided::Unknown) => edits.values().for_each(|edit| audit::edited(caller, edit, false)),
                    Err(Undecided::NotApplied | Undecided::NeedsFormat(_)) => {}
                }
            }
            outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        }
        self.refresh().await;
        Ok(())
    }
}

fn keys() -> impl Iterator<Item = DocumentKey> {
    (0..DOCUMENTS).map(DocumentKey::Rules)
}

/// Drops the edits that would change nothing, and gives a command for each document that is left.
fn plan(pending: &mut Edits, ledger: &Ledger) -> Result<Vec<SetDocument>, EditError> {
    pending.retain(|key, edits| {
        edits.retain(|name, edit| ledger.document(key).get(name) != edit.value.as_ref());
        !edits.is_empty()
    });
    let before: usize = keys().map(|key| ledger.document(&key).len()).sum();
    let mut after = before;
    let mut commands = Vec::new();
    for (key, edits) in pending {
        let mut fields = ledger.document(key).clone();
        for (name, edit) in edits {
            ledger.format().admits(&edit.rule)?;
            match &edit.value {
                Some(value) => after += usize::from(fields.insert(name.clone(), value.clone()).is_none()),
                None => after -= usize::from(fields.remove(name).is_some()),
            }
        }
        commands.push(SetDocument { key: key.clone(), expected: ledger.document_version(key), fields });
    }
    if after > MAX_RULES.max(before) { Err(EditError::Full) } else { Ok(commands) }
}

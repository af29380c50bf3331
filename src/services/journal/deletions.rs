//! Deleting, undeleting and purging topics. Each may take several commands.

use super::{Journal, Undecided};
use crate::pure::format::Version;
use crate::pure::ids::{Timestamp, TopicId};
use crate::pure::ledger::*;
use crate::pure::limits::LEDGER_PAGE_ROWS;
use crate::pure::undelete::{self, Candidate, Need};
use crate::runtime::log_limit::AUDIT;

const NO_ROOM: &str = "purged a deleted topic early, for lack of room";

impl Journal {
    /// Unless `purge` is set, the topic is retained for its `virga.undelete.ms`. This makes room for that, so the
    /// outcome is never `NoRoom`.
    pub async fn delete_topic(&self, id: TopicId, purge: bool) -> Result<Result<(), DeletionRefusal>, Undecided> {
        if !self.has_format(Version::V2) {
            match self.propose(DeleteTopic { id }).await? {
                Ok(()) => return Ok(Ok(())),
                // The format was raised meanwhile.
                Err(TopicRefusal::Exists) => {}
                Err(_) => return Ok(Err(DeletionRefusal::Missing)),
            }
        }
        loop {
            match self.propose(DeleteTopicV2 { id, purge }).await? {
                Err(DeletionRefusal::NoRoom) if Box::pin(self.make_room_to_retain(id)).await? => {}
                Err(DeletionRefusal::NoRoom) => break,
                outcome => return Ok(outcome),
            }
        }
        let name = self.ledger().topic(id).map(|topic| topic.name.clone()).unwrap_or_default();
        let outcome = self.propose(DeleteTopicV2 { id, purge: true }).await?;
        if outcome.is_ok() {
            warn_of_no_room(1);
            audit(NO_ROOM, &name, id);
        }
        Ok(outcome)
    }

    /// Gives false if the topic is not worth the room.
    async fn make_room_to_retain(&self, id: TopicId) -> Result<bool, Undecided> {
        // One request may delete thousands of topics, and the room that is made for the first serves many.
        let _turn = self.shared.making_room.lock().await;
        let need = {
            let ledger = self.ledger();
            let spare = ledger.limit(Limit::Partitions) / 100;
            Need { lacking: ledger.lacking_room_to_retain(id), spare, was_written: ledger.was_written(id) }
        };
        if need.lacking == 0 {
            return Ok(true);
        }
        let candidates = self.retained_topics(|ledger, id, it| {
            Some(Candidate { deletion: it.deletion(id), weight: it.weight(), was_written: ledger.was_written(id) })
        });
        let Some(deletions) = undelete::choose(candidates, need) else { return Ok(false) };
        warn_of_no_room(deletions.len());
        self.purge_retained_topics(&deletions, NO_ROOM).await.map(|()| true)
    }

    pub async fn undelete_topic(&self, command: UndeleteTopic) -> Result<Result<(), TopicRefusal>, Undecided> {
        loop {
            match self.propose(command.clone()).await? {
                Ok(()) => return Ok(Ok(())),
                Err(UndeleteRefusal::Topic(refusal)) => return Ok(Err(refusal)),
                Err(UndeleteRefusal::Unfinished) => {}
            }
        }
    }

    /// What `pick` makes of the deleted topics that are retained. Entries are applied between the pages, so the caller
    /// must not hold the ledger.
    pub fn retained_topics<T>(&self, mut pick: impl FnMut(&Ledger, TopicId, &RetainedTopic) -> Option<T>) -> Vec<T> {
        let (mut picked, mut after) = (Vec::new(), None);
        loop {
            let ledger = self.ledger();
            after = ledger.visit_retained_topics(after, |id, retained| picked.extend(pick(&ledger, id, retained)));
            if after.is_none() {
                return picked;
            }
        }
    }

    pub async fn purge_expired_topics(&self, now: Timestamp) -> Result<(), Undecided> {
        let expired = self.retained_topics(|_, id, it| (it.expires_at <= now).then(|| it.deletion(id)));
        self.purge_retained_topics(&expired, "purged a deleted topic after its virga.undelete.ms").await
    }

    async fn purge_retained_topics(&self, deletions: &[Deletion], action: &'static str) -> Result<(), Undecided> {
        for page in deletions.chunks(LEDGER_PAGE_ROWS) {
            let name = |it: &Deletion| self.ledger().retained_topic(it.topic).map(|it| it.name.clone());
            let names = Vec::from_iter(page.iter().map(name));
            let outcome = self.propose(PurgeRetainedTopics { deletions: page.into() }).await;
            for (place, (deletion, name)) in page.iter().zip(names).enumerate() {
                let name = name.unwrap_or_default();
                match &outcome {
                    Ok(are_purged) if are_purged.get(place) == Some(&true) => audit(action, &name, deletion.topic),
                    Err(Undecided::Unknown) => audit(&format!("may have {action}"), &name, deletion.topic),
                    _ => {}
                }
            }
            outcome?;
        }
        Ok(())
    }

    /// Removes the rows that purged topics have left behind.
    pub async fn purge_deleted_topics(&self) -> Result<(), Undecided> {
        while self.ledger().has_topics_to_purge() {
            self.propose(PurgeDeletedTopics).await?;
        }
        Ok(())
    }
}

fn warn_of_no_room(count: usize) {
    tracing::warn!(
        count,
        "too many deleted topics are kept for undeleting, so some are purged early; see docs/limits.md"
    );
}

/// No user asked for these purges, so the line names none.
fn audit(action: &str, name: &str, id: TopicId) {
    tracing::info!(target: AUDIT, audit = "change", subject = format!("{name} ({})", id.0), "{action}");
}

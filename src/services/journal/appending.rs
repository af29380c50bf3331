//! Serves barriers while this agent's append waits for its commit.
//!
//! An append can take as long as a standby takes to answer, and its reply does not count for a barrier that was asked
//! for after it began. Such a barrier would wait for this append and then for the next. It gets a read of its own
//! instead, on another connection.

use std::pin::pin;

use tokio::time::{Instant, sleep_until};

use super::follower::{FollowError, Followed, Follower};
use crate::io::metastore::{Appended, Page, StoreError};
use crate::pure::ids::EntryNumber;
use crate::pure::ledger::{Outcome, Position};
use crate::pure::limits::BARRIER_PATIENCE;

/// What an append has led to.
pub struct Replied {
    pub result: Result<(Appended, Page), StoreError>,
    /// The outcomes of this agent's entry, if a read beside the append has already applied it.
    pub outcomes: Option<Vec<Option<Outcome>>>,
    /// The position that the append's page follows.
    known: Position,
    /// The head that the last of those reads saw, if they changed anything.
    overtaken_at: Option<EntryNumber>,
}

impl Follower {
    /// Waits for an append that was made from the ledger's present position.
    pub async fn await_append(
        &mut self,
        append: impl Future<Output = Result<(Appended, Page), StoreError>>,
    ) -> Result<Replied, FollowError> {
        let (mut append, known, patience) = (pin!(append), self.position(), Instant::now() + BARRIER_PATIENCE);
        let (mut outcomes, mut overtaken_at) = (None, None);
        let result = loop {
            let (shared, store, position) = (&self.shared, &self.store, self.position());
            let read = async move {
                shared.barrier_waits().await;
                sleep_until(patience).await;
                (Instant::now(), store.read_aside(position).await)
            };
            let (asked, page) = tokio::select! {
                biased;
                result = &mut append => break result,
                read = read => read,
            };
            // Failures, trims and lost entries are dealt with in the sequencer's own rounds.
            let Some(page) = page.ok().filter(|page| self.is_continued_by(page)) else { break append.await };
            let (head, before) = (page.head, self.progress_mark());
            outcomes = self.follow(page, asked).await?.outcomes.or(outcomes);
            if self.progress_mark() != before {
                overtaken_at = Some(head);
            }
        };
        Ok(Replied { result, outcomes, known, overtaken_at })
    }

    /// Follows the page that came with an append, as far as that is still news.
    pub async fn follow_reply(&mut self, replied: Replied, asked: Instant) -> Result<Followed, FollowError> {
        let Replied { result, known, overtaken_at, .. } = replied;
        let (_, mut page) = result?;
        if let Some(head) = overtaken_at {
            // A page that is older than the ledger would look as if the database had gone back in time.
            let applied = usize::try_from(self.position().number - known.number).unwrap_or(usize::MAX);
            if page.head <= head || page.anchor != Some(known.stamp) || applied > page.entries.len() {
                return Ok(Followed::default());
            }
            page.anchor = page.entries.drain(..applied).next_back().map(|entry| entry.stamp).or(page.anchor);
        }
        self.follow(page, asked).await
    }

    /// Changes whenever the follower takes in anything that an older page would contradict.
    fn progress_mark(&self) -> (Position, EntryNumber, u64) {
        let position = self.position();
        let progress = self.shared.progress.borrow();
        (position, progress.checkpointed, progress.reloads)
    }
}

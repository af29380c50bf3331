//! What waits for the committer, and which of it may go into the journal next.
//!
//! Order is promised only within a connection. So an object passes earlier ones that are still uploading if it shares no
//! connection with them, and one slow PUT holds up only the connections that are in it.

use std::collections::{BTreeMap, HashSet, VecDeque};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::{JoinError, JoinHandle};
use tokio::time::{Instant, sleep_until};

use super::sealer::Sealed;
use super::{Submission, WriteOrder};
use crate::pure::limits::{COMMIT_DEADLINE_MARGIN, INLINE_COMMAND_BYTES};
use crate::pure::paths::ConnectionId;
use crate::runtime::clock;

pub type Connections = HashSet<ConnectionId>;
/// An object, and whether it reached the bucket.
type Uploaded = (Sealed, bool);

pub enum Event {
    /// These come in the order of their numbers.
    Sealed { number: u64, connections: Connections, upload: JoinHandle<Uploaded> },
    /// A connection has an inline submission that is due then.
    Inline { due: Instant, order: WriteOrder },
}

/// Its three parts share no connection, so the fate of one cannot reorder another.
#[derive(Default)]
pub struct Round {
    pub inline: Vec<Submission>,
    pub uploaded: Vec<Sealed>,
    pub failed: Vec<Sealed>,
}

pub struct Ready {
    events: UnboundedReceiver<Event>,
    uploads: FuturesUnordered<JoinHandle<Uploaded>>,
    /// The uncommitted objects by their numbers, each with its outcome once it has one.
    objects: BTreeMap<u64, (Connections, Option<Uploaded>)>,
    alarms: BTreeMap<(Instant, ConnectionId), WriteOrder>,
    /// Inline submissions whose turn has come.
    inline: VecDeque<Submission>,
}

impl Ready {
    pub fn new(events: UnboundedReceiver<Event>) -> Ready {
        let (uploads, objects, alarms, inline) = Default::default();
        Ready { events, uploads, objects, alarms, inline }
    }

    /// Waits until there is something to commit or fail. Gives `None` once the writer is gone and nothing is left.
    pub async fn next(&mut self) -> Option<Round> {
        loop {
            while let Ok(event) = self.events.try_recv() {
                self.note(event);
            }
            while let Some(Some(upload)) = self.uploads.next().now_or_never() {
                self.note_upload(upload);
            }
            let now = Instant::now();
            while let Some(alarm) = self.alarms.first_entry().filter(|alarm| alarm.key().0 <= now) {
                self.inline.extend(alarm.remove().take_due(now));
            }
            let round = self.take_round();
            if !(round.inline.is_empty() && round.uploaded.is_empty() && round.failed.is_empty()) {
                return Some(round);
            }
            let alarm = self.alarms.keys().next().map(|(due, _)| *due);
            tokio::select! {
                Some(event) = self.events.recv() => self.note(event),
                Some(upload) = self.uploads.next() => self.note_upload(upload),
                () = sleep_until(alarm.unwrap_or(now)), if alarm.is_some() => {}
                else => return None,
            }
        }
    }

    /// Notes that a submission has its answer. Inline ones may have been waiting for that.
    pub fn note_answer(&mut self, submission: &Submission) {
        submission.order.note_answer(submission);
        if submission.inline.is_none() {
            self.inline.extend(submission.order.take_due(Instant::now()));
        }
    }

    fn note(&mut self, event: Event) {
        match event {
            Event::Sealed { number, connections, upload } => {
                self.objects.insert(number, (connections, None));
                self.uploads.push(upload);
            }
            Event::Inline { due, order } => _ = self.alarms.insert((due, order.connection()), order),
        }
    }

    fn note_upload(&mut self, upload: Result<Uploaded, JoinError>) {
        let uploaded = upload.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        if let Some((_, outcome)) = self.objects.get_mut(&uploaded.0.number) {
            *outcome = Some(uploaded);
        }
    }

    fn take_round(&mut self) -> Round {
        let mut turns = Turns::default();
        turns.waiting.extend(self.inline.iter().map(|submission| submission.order.connection()));
        let (mut round, mut weight, now) = (Round::default(), 0, clock::now());
        while let Some(submission) = self.inline.pop_front_if(|_| weight < INLINE_COMMAND_BYTES) {
            weight += submission.weight;
            round.inline.push(submission);
        }
        self.objects.retain(|_, (connections, outcome)| {
            let is_good = outcome
                .as_ref()
                .map(|(sealed, is_uploaded)| *is_uploaded && now + COMMIT_DEADLINE_MARGIN <= sealed.deadline());
            if !turns.admit(connections, is_good) {
                return true;
            }
            let part = if is_good == Some(true) { &mut round.uploaded } else { &mut round.failed };
            part.extend(outcome.take().map(|(sealed, _)| sealed));
            false
        });
        round
    }
}

/// Decides which objects go into a round. They are offered in the order of their sealing.
#[derive(Default)]
struct Turns {
    /// The connections with an earlier write that is not in this round's command for objects.
    waiting: Connections,
    /// Those with one that is.
    committing: Connections,
}

impl Turns {
    /// `is_good` is `None` while the object is uploading.
    fn admit(&mut self, connections: &Connections, is_good: Option<bool>) -> bool {
        // Once an object fails, so does all that its connections send until their clients hear of it. They hear only
        // after the answers to their earlier writes. So a failed object also waits until those are committed.
        let is_turn = connections.is_disjoint(&self.waiting)
            && is_good.is_some_and(|is_good| is_good || connections.is_disjoint(&self.committing));
        let noted = if is_turn && is_good == Some(true) { &mut self.committing } else { &mut self.waiting };
        noted.extend(connections);
        is_turn
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: Option<bool> = Some(true);
    const FAILED: Option<bool> = Some(false);

    fn turns(inline: &[ConnectionId], objects: &[(&[ConnectionId], Option<bool>)]) -> Vec<bool> {
        let mut turns = Turns { waiting: inline.iter().copied().collect(), ..Turns::default() };
        objects.iter().map(|(within, is_good)| turns.admit(&within.iter().copied().collect(), *is_good)).collect()
    }

    #[test]
    fn an_object_passes_only_those_that_share_no_connection_with_it() {
        let objects: [(&[_], _); 5] = [(&[1], None), (&[2], GOOD), (&[1, 3], GOOD), (&[3], GOOD), (&[2, 4], GOOD)];
        assert_eq!(turns(&[], &objects), [false, true, false, false, true]);
    }

    #[test]
    fn an_object_waits_for_the_outcome_of_its_connections_inline_batches() {
        assert_eq!(turns(&[1], &[(&[1, 2], GOOD), (&[2], GOOD), (&[3], GOOD)]), [false, false, true]);
    }

    #[test]
    fn a_failure_has_a_round_to_itself_among_its_connections() {
        assert_eq!(turns(&[], &[(&[1], GOOD), (&[1], FAILED), (&[1], GOOD)]), [true, false, false]);
        assert_eq!(turns(&[], &[(&[1], FAILED), (&[1], GOOD), (&[2], GOOD)]), [true, false, true]);
    }
}

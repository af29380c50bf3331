//! Commands on their way into the journal, and what their proposers are told.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::oneshot;

use super::Undecided;
use crate::pure::config::Stored;
use crate::pure::format::{self, Version};
use crate::pure::ids::{EntryNumber, Incarnation, Timestamp};
use crate::pure::ledger::{Command, Dated, Entry, Ledger, Outcome};
use crate::pure::limits::{COMMIT_DEADLINE, ENTRY_BYTES, MAX_CLOCK_SKEW, UNATTACHED_BYTES};
use crate::pure::object::ByteRange;

type Reply = oneshot::Sender<Result<Outcome, Undecided>>;

pub struct Proposal {
    pub dated: Dated,
    pub reply: Reply,
}

/// Whether a command's deadline is still ahead, but not too far. One that is too far ahead was set before the clock
/// stepped back, and would let the command apply long after its client has given up.
fn is_live(deadline: Timestamp, now: Timestamp) -> bool {
    (now..=now + COMMIT_DEADLINE + MAX_CLOCK_SKEW).contains(&deadline)
}

/// Fails the waiting commands that can no longer be applied.
pub fn expire(waiting: &mut VecDeque<Proposal>, now: Timestamp) {
    for proposal in std::mem::take(waiting) {
        if is_live(proposal.dated.deadline, now) {
            waiting.push_back(proposal);
        } else {
            _ = proposal.reply.send(Err(Undecided::NotApplied));
        }
    }
}

/// The one entry that this agent is trying to append. It is resent until its fate is known.
pub struct InFlight {
    pub body: Vec<u8>,
    pub attachment: Bytes,
    /// The places of the batches in the attachment.
    pub attached: Vec<ByteRange>,
    replies: Vec<Reply>,
    last_deadline: Timestamp,
    /// An append of it has ended in an error, so the journal may hold it.
    pub in_doubt: bool,
    /// An append of it was durable, under this number. Merely seeing the entry would not show that: an interrupted
    /// wait for a standby leaves a commit visible but unreplicated.
    pub confirmed: Option<EntryNumber>,
    pub outcomes: Option<Vec<Option<Outcome>>>,
}

impl InFlight {
    /// Makes an entry of the first commands in `waiting`, if there are any.
    ///
    /// Every command passes here, so this is where one that is too new for the cluster is refused. An agent of the
    /// release before could not read its entry, and would lose all the other commands in it.
    pub fn gather(
        waiting: &mut VecDeque<Proposal>,
        writer: Incarnation,
        counter: u64,
        ledger: &Ledger,
        takes_attachments: bool,
    ) -> Option<InFlight> {
        let (may_attach, mut attachment) = (takes_attachments && ledger.format() >= Version::V2, Vec::new());
        let (mut commands, mut replies, mut bytes) = (Vec::new(), Vec::new(), 0);
        while bytes < ENTRY_BYTES
            && let Some(Proposal { dated, reply }) = waiting.pop_front()
        {
            let configs = Stored::by(&dated.command).map_or(Ok(()), |configs| ledger.format().admits(&configs));
            if let Err(too_new) = ledger.format().admits(&dated.command).and(configs) {
                _ = reply.send(Err(too_new.into()));
                continue;
            }
            bytes += format::encoded_len(&dated);
            commands.push(if may_attach { attach(dated, &mut attachment) } else { dated });
            replies.push(reply);
        }
        let last_deadline = commands.iter().map(|dated| dated.deadline).max()?;
        let entry = Entry { writer, counter, digest: ledger.digest(), commands };
        let (body, attached) = (ledger.format().encode(&entry), entry.attached_ranges().collect());
        attachment.shrink_to_fit();
        Some(InFlight {
            body,
            attachment: attachment.into(),
            attached,
            replies,
            last_deadline,
            in_doubt: false,
            confirmed: None,
            outcomes: None,
        })
    }

    /// For an entry that is sent again after the database went back in time. Its digest is of the lost history, and
    /// would look like a disagreement to every agent.
    pub fn start_over(&mut self, ledger: &Ledger) {
        self.in_doubt = true;
        (self.confirmed, self.outcomes) = (None, None);
        if let (Ok(version), Ok(entry)) = (Version::of(&self.body), format::decode_versioned::<Entry>(&self.body)) {
            self.body = version.encode(&Entry { digest: ledger.digest(), ..entry });
        }
    }

    /// Whether there is nothing more to wait for, with the ledger at `position`.
    pub fn is_settled(&self, position: EntryNumber, now: Timestamp) -> bool {
        self.confirmed.is_some_and(|number| number <= position) || !is_live(self.last_deadline, now)
    }

    pub fn answer(self) {
        // A confirmed entry has no outcomes if it was folded into a checkpoint before this agent saw it.
        let surely_absent = !self.in_doubt && self.confirmed.is_none() && self.outcomes.is_none();
        let otherwise = if surely_absent { Undecided::NotApplied } else { Undecided::Unknown };
        let mut outcomes = self.outcomes.filter(|_| self.confirmed.is_some()).into_iter().flatten();
        for reply in self.replies {
            _ = reply.send(
                outcomes.next().map_or(Err(otherwise), |outcome| outcome.map(as_proposed).ok_or(Undecided::NotApplied)),
            );
        }
    }
}

/// Moves the bytes of inline batches out of their command, and into the entry's attachment.
fn attach(Dated { deadline, command }: Dated, attachment: &mut Vec<u8>) -> Dated {
    let command = match command {
        Command::CommitInline(inline)
            if inline.batches.iter().map(|batch| batch.bytes.len()).sum::<usize>() > UNATTACHED_BYTES =>
        {
            inline.attach_to(attachment).into()
        }
        other => other,
    };
    Dated { deadline, command }
}

/// Undoes `attach` for the proposer, who expects the outcome of the command that it submitted.
fn as_proposed(outcome: Outcome) -> Outcome {
    match outcome {
        Outcome::CommitAttached(batches) => Outcome::CommitInline(batches),
        other => other,
    }
}

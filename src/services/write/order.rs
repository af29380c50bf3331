//! Keeps one connection's writes in order, through failures and across the two paths.
//!
//! An inline submission waits here until it is due and the connection has nothing in an object. If the connection sends
//! to an object meanwhile, all that wait here go with it. So the committer never has an inline submission that is later
//! than an uncommitted object of the same connection, and it commits the earlier ones before that object.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use super::Submission;
use super::ready::Event;
use crate::pure::paths::{ConnectionId, Window};

/// One connection's writes. When some fail, those queued behind them fail too, so that retries keep their order.
#[derive(Clone)]
pub struct WriteOrder {
    shared: Arc<Shared>,
    /// The count of failures when the present request began to arrive.
    failures_before: u64,
}

#[derive(Default)]
struct Shared {
    connection: ConnectionId,
    failures: AtomicU64,
    is_closed: AtomicBool,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    window: Window,
    /// Submissions that went to an object and have no answer yet.
    in_objects: usize,
    /// Inline submissions that the committer has not taken yet. Those behind an object wait here for its answer. If
    /// they went into objects instead, a busy connection would always have one under way, and never go inline again.
    inline: VecDeque<Submission>,
}

/// Both are bounded by the memory that each submission holds.
pub(super) struct Paths {
    pub objects: UnboundedSender<Submission>,
    pub committer: UnboundedSender<Event>,
}

impl Default for WriteOrder {
    fn default() -> WriteOrder {
        static CONNECTIONS: AtomicU64 = AtomicU64::new(0);
        let connection = CONNECTIONS.fetch_add(1, Ordering::Relaxed);
        WriteOrder { shared: Arc::new(Shared { connection, ..Shared::default() }), failures_before: 0 }
    }
}

impl WriteOrder {
    /// Notes that a request has begun to arrive. It is behind any write that fails from now on.
    pub fn begin_request(&mut self) {
        self.failures_before = self.shared.failures.load(Ordering::Relaxed);
    }

    pub fn is_behind_failure(&self) -> bool {
        self.shared.failures.load(Ordering::Relaxed) != self.failures_before
            || self.shared.is_closed.load(Ordering::Relaxed)
    }

    /// Like `abandon`, but what arrives later fails too, so the client has to start again on a new connection.
    pub(super) fn close(&self) {
        self.shared.is_closed.store(true, Ordering::Relaxed);
    }

    /// Fails whatever is queued and not yet on its way into the journal.
    pub fn abandon(&self) {
        self.shared.failures.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn connection(&self) -> ConnectionId {
        self.shared.connection
    }

    pub(super) fn unanswered_weight(&self) -> usize {
        self.shared.queue.lock().window.weight()
    }

    pub(super) fn is_window_full(&self) -> bool {
        self.shared.queue.lock().window.is_full()
    }

    pub(super) fn send(&self, submission: Submission, paths: &Paths) {
        let mut queue = self.shared.queue.lock();
        queue.window.send(submission.weight);
        if let Some(due) = submission.inline.as_ref().map(|place| place.due) {
            queue.inline.push_back(submission);
            _ = paths.committer.send(Event::Inline { due, order: self.clone() });
            return;
        }
        for submission in std::mem::take(&mut queue.inline).into_iter().chain([submission]) {
            queue.in_objects += 1;
            _ = paths.objects.send(Submission { inline: None, ..submission });
        }
    }

    /// The inline submissions whose turn has come.
    pub(super) fn take_due(&self, now: Instant) -> Vec<Submission> {
        let mut queue = self.shared.queue.lock();
        let is_due = |submission: &&Submission| submission.inline.as_ref().is_some_and(|place| place.due <= now);
        let count = if queue.in_objects == 0 { queue.inline.iter().take_while(is_due).count() } else { 0 };
        queue.inline.drain(..count).collect()
    }

    pub(super) fn note_answer(&self, submission: &Submission) {
        let mut queue = self.shared.queue.lock();
        queue.window.answer(submission.weight);
        queue.in_objects -= usize::from(submission.inline.is_none());
    }
}

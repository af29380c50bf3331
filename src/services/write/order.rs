//! Keeps one connection's writes in order, through failures and across the two paths.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;

use super::Submission;

/// One connection's writes. When some fail, those queued behind them fail too, so that retries keep their order.
#[derive(Clone, Default)]
pub struct WriteOrder {
    shared: Arc<Shared>,
    /// The count of failures when the present request began to arrive.
    failures_before: u64,
}

#[derive(Default)]
struct Shared {
    failures: AtomicU64,
    is_closed: AtomicBool,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// Submissions that went to an object and have no answer yet.
    in_objects: usize,
    /// Inline submissions behind those. If they went to objects too, a busy connection would never get back.
    held: Vec<Submission>,
}

/// Both are bounded by the memory that each submission holds.
pub(super) struct Paths {
    pub objects: UnboundedSender<Submission>,
    pub inline: UnboundedSender<Submission>,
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

    pub(super) fn send(&self, submission: Submission, paths: &Paths) {
        let mut queue = self.shared.queue.lock();
        if submission.inline.is_none() {
            // The held ones cannot come between two batches of one object, so they go with them.
            for submission in std::mem::take(&mut queue.held).into_iter().chain([submission]) {
                queue.in_objects += 1;
                _ = paths.objects.send(Submission { inline: None, ..submission });
            }
        } else if queue.in_objects > 0 {
            queue.held.push(submission);
        } else {
            _ = paths.inline.send(submission);
        }
    }

    /// Notes that a submission in an object has been decided, and gives those that may now go inline.
    pub(super) fn leave_object(&self) -> Vec<Submission> {
        let mut queue = self.shared.queue.lock();
        queue.in_objects -= 1;
        if queue.in_objects == 0 { std::mem::take(&mut queue.held) } else { Vec::new() }
    }
}

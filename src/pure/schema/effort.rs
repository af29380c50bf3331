//! A bound on work whose cost a client chooses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A number of steps, each of some nanoseconds. Once it is spent it stays so, and all work on it winds up.
#[derive(Clone, Default)]
pub struct Effort {
    left: usize,
    stop: Arc<AtomicBool>,
}

impl Effort {
    pub fn of(steps: usize) -> Effort {
        Effort { left: steps, stop: Arc::default() }
    }

    /// Steps differ in cost, so whoever waits for the work can also end it, by setting `stop`.
    pub fn until(steps: usize, stop: Arc<AtomicBool>) -> Effort {
        Effort { left: steps, stop }
    }

    /// Whether the work may go on.
    pub fn spend(&mut self, steps: usize) -> bool {
        self.left = if self.stop.load(Ordering::Relaxed) { 0 } else { self.left.saturating_sub(steps) };
        self.left > 0
    }

    pub fn give_up(&mut self) {
        self.left = 0;
    }

    pub fn is_spent(&self) -> bool {
        self.left == 0
    }
}

//! A bound on work whose cost a client chooses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// A budget of steps, each worth some nanoseconds of work. Once it is spent, every later `spend` returns false, so all
/// work that shares it stops.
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

    /// Subtracts `steps`, and returns whether the work may go on.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> bool {
        self.left = if self.stop.load(Ordering::Relaxed) { 0 } else { self.left.saturating_sub(steps) };
        self.left > 0
    }

    /// Begins again with `steps`, and gives how many were left.
    #[inline]
    pub fn renew(&mut self, steps: usize) -> usize {
        std::mem::replace(&mut self.left, steps)
    }

    pub fn give_up(&mut self) {
        self.left = 0;
    }

    pub fn is_spent(&self) -> bool {
        self.left == 0
    }
}

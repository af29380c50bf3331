//! Ending the threads that a test has started.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Sets the flag that a scoped thread watches, also when the test fails. The scope would otherwise wait for ever.
pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

//! Threads for the work on schemas, which is too slow for async threads and too deep for an ordinary stack.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, thread};

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use crate::pure::limits::{SCHEMA_STACK_BYTES, SCHEMA_WORK_TIME};
use crate::pure::schema::{Effort, Invalid};

type Job = Box<dyn FnOnce() + Send>;

pub struct Workers(mpsc::Sender<Job>);

impl Workers {
    pub fn start(name: &str, threads: usize) -> io::Result<Workers> {
        Workers::start_with_niceness(name, threads, 0)
    }

    /// The higher the niceness, the more the threads give way to the agent's others.
    pub fn start_with_niceness(name: &str, threads: usize, niceness: i32) -> io::Result<Workers> {
        let (jobs, queue) = mpsc::channel::<Job>(1);
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            let queue = queue.clone();
            let next = move || queue.lock().blocking_recv();
            let work = move || {
                // Only on Linux does each thread have a niceness of its own.
                if cfg!(target_os = "linux") && niceness > 0 {
                    _ = rustix::process::nice(niceness);
                }
                // If a parser panics, only that request fails, and the thread goes on to the next job.
                std::iter::from_fn(next).for_each(|job| _ = catch_unwind(AssertUnwindSafe(job)));
            };
            thread::Builder::new().name(name.into()).stack_size(SCHEMA_STACK_BYTES).spawn(work)?;
        }
        Ok(Workers(jobs))
    }

    /// Runs `work` on a worker thread, with an `Effort` of `steps`. The effort is also cut off after
    /// `SCHEMA_WORK_TIME`, or when the caller drops this future.
    pub async fn run<T: Send + 'static>(
        &self,
        steps: usize,
        work: impl FnOnce(&mut Effort) -> T + Send + 'static,
    ) -> Result<T, Invalid> {
        let stop = StopOnDrop(Arc::default());
        let mut effort = Effort::until(steps, stop.0.clone());
        let ((begin, begun), (finish, mut finished)) = (oneshot::channel(), oneshot::channel());
        let job = move || {
            if begin.send(()).is_ok() {
                _ = finish.send(work(&mut effort));
            }
        };
        _ = self.0.send(Box::new(job)).await;
        _ = begun.await;
        let outcome = match timeout(SCHEMA_WORK_TIME, &mut finished).await {
            Ok(outcome) => outcome,
            Err(_) => {
                drop(stop);
                finished.await
            }
        };
        outcome.map_err(|_| Invalid::new("the parser failed on it"))
    }
}

struct StopOnDrop(Arc<AtomicBool>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

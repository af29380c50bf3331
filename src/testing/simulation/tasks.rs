//! Runs tasks in the order of their creation. The runtime would go by the order of waking, part of which is random.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use crate::pure::ids::Incarnation;

/// The agent with which a task freezes and dies. A client's has none.
pub type Host = Option<Incarnation>;

#[derive(Default)]
pub struct Tasks {
    running: RefCell<Vec<Task>>,
    new: RefCell<Vec<Task>>,
}

struct Task {
    host: Host,
    woken: Arc<Woken>,
    work: LocalBoxFuture<'static, ()>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Tasks {
    pub fn spawn(&self, host: Host, work: impl Future<Output = ()> + 'static) {
        self.new.borrow_mut().push(Task { host, woken: Arc::new(Woken(true.into())), work: work.boxed_local() });
    }

    /// Gives each task that was woken one turn, and says whether there were any.
    pub fn poll(&self, is_frozen: impl Fn(Incarnation) -> bool) -> bool {
        let (mut running, mut any) = (self.running.borrow_mut(), false);
        running.append(&mut self.new.borrow_mut());
        running.retain_mut(|task| {
            if !task.woken.0.load(Ordering::Relaxed) || task.host.is_some_and(&is_frozen) {
                return true;
            }
            any = true;
            task.woken.0.store(false, Ordering::Relaxed);
            task.work.poll_unpin(&mut Context::from_waker(&Waker::from(task.woken.clone()))).is_pending()
        });
        any
    }

    pub fn end(&self, is_doomed: impl Fn(Host) -> bool) {
        for tasks in [&self.running, &self.new] {
            tasks.borrow_mut().retain(|task| !is_doomed(task.host));
        }
    }
}

//! The connections that an agent's pools share. There are only as many as its recent work has needed at once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::{Connection as _, PgConnection};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::io::metastore::Result;
use crate::io::metastore::postgres::connect::Target;
use crate::io::metastore::postgres::hosts::Host;
use crate::pure::limits::{DATABASE_IDLE, DATABASE_TIMEOUT, REFUSED_CONNECTION_RETRY};

pub struct Connections {
    target: Target,
    state: Mutex<State>,
    /// Every connection holds a clone, from before it is opened until it is dropped, so the clones count them.
    counter: Arc<()>,
}

#[derive(Default)]
struct State {
    /// The one that was used last is at the end and is taken first, so that the others grow old and are closed.
    idle: Vec<(Instant, Connection)>,
    waiting: VecDeque<oneshot::Sender<Connection>>,
}

pub struct Connection {
    /// The lock is never contended. Its guard lets a caller's future own the session for a while.
    pub session: Arc<tokio::sync::Mutex<PgConnection>>,
    host: Host,
    _counted: Arc<()>,
}

impl Connections {
    pub fn new(target: &Target) -> Arc<Connections> {
        Arc::new(Connections { target: target.clone(), state: Mutex::default(), counter: Arc::default() })
    }

    /// If all are in use, it waits for `patience` before it opens another. If the server refuses another, the callers
    /// take turns at those that there are. It gives that refusal if its turn has not come by `deadline`.
    pub async fn take(&self, patience: Duration, deadline: Instant) -> Result<Connection> {
        if let Some(connection) = self.wait_for_one(patience).await {
            return Ok(connection);
        }
        loop {
            let error = match self.open().await {
                Err(error) if error.refusal().is_some() && self.has_any() => error,
                opened => return opened,
            };
            if let Some(connection) = self.wait_for_one(REFUSED_CONNECTION_RETRY).await {
                return Ok(connection);
            }
            if Instant::now() + 2 * REFUSED_CONNECTION_RETRY > deadline {
                return Err(error);
            }
        }
    }

    /// Takes back a connection that is known to be ready for another statement.
    pub fn put_back(&self, mut connection: Connection) {
        if !self.target.hosts.is_primary(connection.host) {
            return;
        }
        let mut state = self.state.lock();
        while let Some(waiter) = state.waiting.pop_front() {
            match waiter.send(connection) {
                Ok(()) => return,
                Err(unwanted) => connection = unwanted,
            }
        }
        let old = state.idle.partition_point(|(since, _)| since.elapsed() > DATABASE_IDLE);
        state.idle.drain(..old).for_each(|(_, connection)| connection.close());
        state.idle.push((Instant::now(), connection));
    }

    /// After one connection is lost, the idle ones are probably dead too, and each would fail a call of its own.
    pub fn drop_idle(&self) {
        self.state.lock().idle.clear();
    }

    fn has_any(&self) -> bool {
        Arc::strong_count(&self.counter) > 1
    }

    async fn wait_for_one(&self, patience: Duration) -> Option<Connection> {
        let mut handed_over = {
            let mut state = self.state.lock();
            state.idle.retain(|(_, connection)| self.target.hosts.is_primary(connection.host));
            if let Some((_, connection)) = state.idle.pop() {
                return Some(connection);
            }
            if patience.is_zero() || !self.has_any() {
                return None;
            }
            let (sender, receiver) = oneshot::channel();
            state.waiting.retain(|waiter| !waiter.is_closed());
            state.waiting.push_back(sender);
            receiver
        };
        if let Ok(connection) = timeout(patience, &mut handed_over).await {
            return connection.ok();
        }
        handed_over.close();
        handed_over.try_recv().ok()
    }

    async fn open(&self) -> Result<Connection> {
        let _counted = self.counter.clone();
        let (host, session) = self.target.connect().await?;
        Ok(Connection { session: Arc::new(session.into()), host, _counted })
    }
}

impl Connection {
    /// Says goodbye, or the server would log a lost client.
    fn close(self) {
        if let Some(session) = Arc::into_inner(self.session) {
            tokio::spawn(timeout(DATABASE_TIMEOUT, session.into_inner().close()));
        }
    }
}

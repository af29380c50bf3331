//! The connections that an agent's pools share. There are only as many as its recent work has needed at once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::{Connection as _, PgConnection};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use crate::io::metastore::postgres::connect::Target;
use crate::io::metastore::postgres::hosts::Host;
use crate::io::metastore::{Result, StoreError};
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
    waiting: VecDeque<Waiter>,
    /// Every login holds a clone while it is under way. There is a login for each waiter that needs one.
    logins: Arc<()>,
}

struct Waiter {
    reply: oneshot::Sender<Result<Connection>>,
    needs_login: bool,
}

impl State {
    fn enqueue(&mut self, needs_login: bool) -> oneshot::Receiver<Result<Connection>> {
        let (reply, handed_over) = oneshot::channel();
        self.waiting.retain(|waiter| !waiter.reply.is_closed());
        self.waiting.push_back(Waiter { reply, needs_login });
        handed_over
    }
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

    /// If all are in use, it waits for `patience` before it opens another. If that is refused or takes too long, the
    /// callers take turns at those that there are. It gives that error if its turn has not come by `deadline`.
    pub async fn take(self: &Arc<Self>, patience: Duration, deadline: Instant) -> Result<Connection> {
        if let Some(connection) = self.wait_for_one(patience).await {
            return Ok(connection);
        }
        loop {
            let error = match self.open_or_wait().await {
                Err(error)
                    if (error.refusal().is_some() || matches!(error, StoreError::TimedOut)) && self.has_any() =>
                {
                    error
                }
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
            let Err(Ok(unwanted)) = waiter.reply.send(Ok(connection)) else { return };
            connection = unwanted;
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

    fn take_idle(&self, state: &mut State) -> Option<Connection> {
        state.idle.retain(|(_, connection)| self.target.hosts.is_primary(connection.host));
        state.idle.pop().map(|(_, connection)| connection)
    }

    async fn wait_for_one(&self, patience: Duration) -> Option<Connection> {
        let mut handed_over = {
            let mut state = self.state.lock();
            if let Some(connection) = self.take_idle(&mut state) {
                return Some(connection);
            }
            if patience.is_zero() || !self.has_any() {
                return None;
            }
            state.enqueue(false)
        };
        if let Ok(connection) = timeout(patience, &mut handed_over).await {
            return connection.ok()?.ok();
        }
        handed_over.close();
        handed_over.try_recv().ok()?.ok()
    }

    /// Gives a new connection, or one that becomes free sooner.
    ///
    /// More connections are needed just when the agent is busiest, and a login can take seconds then: while the driver
    /// hashes the password, it yields to the other tasks hundreds of times. So no caller depends on one.
    async fn open_or_wait(self: &Arc<Self>) -> Result<Connection> {
        let handed_over = {
            let mut state = self.state.lock();
            if let Some(connection) = self.take_idle(&mut state) {
                return Ok(connection);
            }
            let handed_over = state.enqueue(true);
            let under_way = Arc::strong_count(&state.logins) - 1;
            if under_way < state.waiting.iter().filter(|waiter| waiter.needs_login).count() {
                tokio::spawn(self.clone().log_in(state.logins.clone(), self.counter.clone()));
            }
            handed_over
        };
        handed_over.await.unwrap_or(Err(StoreError::TimedOut))
    }

    /// The outcome goes to whoever has needed a login for longest. If all have been served, the connection is kept.
    async fn log_in(self: Arc<Self>, login: Arc<()>, counted: Arc<()>) {
        let opened = self.open(counted).await;
        let waiter = {
            let mut state = self.state.lock();
            drop(login);
            let first = state.waiting.iter().position(|waiter| waiter.needs_login && !waiter.reply.is_closed());
            first.and_then(|place| state.waiting.remove(place))
        };
        let unwanted = match waiter {
            Some(waiter) => waiter.reply.send(opened).err(),
            None => Some(opened),
        };
        if let Some(Ok(connection)) = unwanted {
            self.put_back(connection);
        }
    }

    async fn open(&self, counted: Arc<()>) -> Result<Connection> {
        let (host, session) = self.target.connect().await?;
        Ok(Connection { session: Arc::new(session.into()), host, _counted: counted })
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

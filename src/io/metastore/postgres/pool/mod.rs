//! Lending connections to one kind of work, a few calls at a time and in the order of their arrival.
//!
//! The driver's pool does not fit. It logs in with one password for good, retries a refused connection until all that
//! it can report is a timeout, and counts the time in its queue against the caller.

mod connections;
#[cfg(test)]
mod tests;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sqlx::postgres::{PgDatabaseError, PgSeverity};
use sqlx::{Connection as _, PgConnection};
use tokio::runtime::Handle;
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::connect::within;
use crate::io::metastore::{Result, StoreError};
use crate::pure::limits::DATABASE_TIMEOUT;
use connections::Connection;

pub use connections::Connections;

pub type Session = OwnedMutexGuard<PgConnection>;

pub struct Pool {
    connections: Arc<Connections>,
    places: Arc<Semaphore>,
    /// How long a call waits for a connection that is in use before it opens another.
    patience: Duration,
    /// When the database last answered one of this pool's calls.
    answered: Mutex<Instant>,
}

impl Pool {
    pub fn new(connections: &Arc<Connections>, size: u32, patience: Duration) -> Pool {
        let places = Arc::new(Semaphore::new(size as usize));
        Pool { connections: connections.clone(), places, patience, answered: Mutex::new(Instant::now()) }
    }

    /// `limit` is how long the database may be silent. Time in a queue that moves does not count, and a slow login
    /// leaves the work no less of it.
    pub async fn run<T, F>(&self, limit: Duration, work: impl FnOnce(Session) -> F) -> Result<T>
    where
        F: Future<Output = sqlx::Result<T>>,
    {
        let (place, deadline) = self.queue(limit).await?;
        let time_left = deadline.saturating_duration_since(Instant::now());
        let taken = timeout_at(deadline, self.connections.take(self.patience, deadline)).await;
        let connection = taken.map_err(|_| StoreError::TimedOut)??;
        let session = connection.session.clone().lock_owned().await;
        let mut loan = Loan { connections: self.connections.clone(), lent: Some((connection, place)) };

        let result = within(time_left, work(session)).await;
        if result.as_ref().is_err_and(is_connection_lost) {
            self.connections.drop_idle();
            loan.lent = None;
            return result;
        }
        *self.answered.lock() = Instant::now();
        if result.is_ok() {
            loan.end();
        }
        result
    }

    /// A place, and the time by which the database must have answered.
    async fn queue(&self, limit: Duration) -> Result<(OwnedSemaphorePermit, Instant)> {
        let arrived = Instant::now();
        let deadline = || arrived.max(*self.answered.lock()) + limit;
        let mut place = pin!(self.places.clone().acquire_owned());
        loop {
            let outcome = timeout_at(deadline(), &mut place).await;
            match outcome {
                Ok(Ok(place)) if Instant::now() < deadline() => return Ok((place, deadline())),
                Err(_) if Instant::now() < deadline() => {}
                _ => return Err(StoreError::TimedOut),
            }
        }
    }
}

/// A statement that the server turned down leaves its connection usable, unless the server has become read-only.
fn is_connection_lost(error: &StoreError) -> bool {
    let StoreError::Sql(sqlx::Error::Database(refusal)) = error else { return true };
    let severity = refusal.try_downcast_ref::<PgDatabaseError>().map(PgDatabaseError::severity);
    severity != Some(PgSeverity::Error) || error.has_code(&["25006"])
}

/// A connection in use. If its call fails or is abandoned, it may be in the middle of a statement or a transaction.
/// It then keeps its place until a round trip has finished those, and is closed if that fails.
struct Loan {
    connections: Arc<Connections>,
    lent: Option<(Connection, OwnedSemaphorePermit)>,
}

impl Loan {
    fn end(mut self) {
        // A transaction that was dropped has left a rollback to be sent.
        let is_ready = |(connection, _): &mut (Connection, _)| {
            connection.session.try_lock().is_ok_and(|session| !session.should_flush())
        };
        if let Some((connection, _place)) = self.lent.take_if(is_ready) {
            self.connections.put_back(connection);
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let (Some((connection, place)), Ok(runtime)) = (self.lent.take(), Handle::try_current()) else { return };
        let connections = self.connections.clone();
        runtime.spawn(async move {
            if within(DATABASE_TIMEOUT, async { connection.session.lock().await.ping().await }).await.is_ok() {
                connections.put_back(connection);
            }
            drop(place);
        });
    }
}

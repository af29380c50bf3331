//! The connection that listens for other agents' appends.

use sqlx::postgres::PgListener;
use tokio::time::{sleep, timeout};

use super::connect::{Target, within};
use super::hosts::Host;
use crate::io::metastore::Result;
use crate::pure::ids::EntryNumber;
use crate::pure::limits::{DATABASE_RETRY, DATABASE_TIMEOUT, LISTENER_SILENCE};

pub struct Listener {
    target: Target,
    listener: tokio::sync::Mutex<Option<(Host, PgListener)>>,
}

impl Listener {
    pub fn new(target: &Target) -> Listener {
        Listener { target: target.clone(), listener: tokio::sync::Mutex::new(None) }
    }

    /// The next number announced, or `None` when announcements may have been missed.
    pub async fn next(&self) -> Option<EntryNumber> {
        let mut slot = self.listener.lock().await;
        let Some((_, listener)) = slot.as_mut().filter(|(host, _)| self.target.hosts.is_primary(*host)) else {
            sleep(DATABASE_RETRY).await;
            *slot = within(DATABASE_TIMEOUT, self.listen()).await.ok();
            return None;
        };
        let alive = match timeout(LISTENER_SILENCE, listener.try_recv()).await {
            Ok(Ok(Some(notification))) => return notification.payload().parse().ok(),
            Ok(_) => false,
            Err(_) => within(DATABASE_TIMEOUT, sqlx::query("SELECT 1").execute(&mut *listener)).await.is_ok(),
        };
        if !alive {
            *slot = None;
        }
        None
    }

    async fn listen(&self) -> Result<(Host, PgListener)> {
        let (host, pool) = self.target.pool(1).await?;
        let mut listener = PgListener::connect_with(&pool).await?;
        listener.eager_reconnect(false);
        listener.listen(&self.target.schema).await?;
        Ok((host, listener))
    }
}

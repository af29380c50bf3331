//! What can go wrong with the metadata store.

use sqlx::postgres::PgDatabaseError;

use crate::pure::ids::PartitionId;
use crate::pure::limits::DATABASE_DETAIL_CHARS;

/// After `LoginRefused` or `TooManyConnections`, nothing was written. After any other, a write may have happened.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{}", describe(.0))]
    Sql(sqlx::Error),
    /// The database is up and turns this agent away, or the agent has no password to give. Waiting does not cure it.
    #[error("the login to the database failed: {0}")]
    LoginRefused(Refusal),
    /// The database is up, and the server, the database or the user has as many connections as it may.
    #[error("the database takes no more connections: {0}")]
    TooManyConnections(Refusal),
    #[error("the database did not answer in time")]
    TimedOut,
    #[error("the commit came with a warning, so it may not have reached the standby")]
    Unconfirmed,
    #[error("the database is a read-only standby")]
    Standby,
    #[error("an index row of {0} is unreadable: {1}")]
    Unreadable(PartitionId, crate::pure::format::Unreadable),
    #[error("the row {0} of the table `copies` is unreadable: {1}")]
    UnreadableCopies(i64, crate::pure::format::Unreadable),
    #[error("a pooler shares sessions between clients, and Virga needs its own")]
    SharedSessions,
}

/// Why a connection could not be opened, and what an operator can do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}; {fix}")]
pub struct Refusal {
    pub cause: String,
    pub fix: &'static str,
}

impl StoreError {
    /// `None` for an outage, and for a statement that failed.
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            StoreError::LoginRefused(refusal) | StoreError::TooManyConnections(refusal) => Some(refusal),
            _ => None,
        }
    }

    /// Whether the transaction was rolled back because another held a lock: `lock_not_available` or
    /// `deadlock_detected`. It has changed nothing, and may be tried again.
    pub fn is_locked_out(&self) -> bool {
        self.has_code(&["55P03", "40P01"])
    }

    /// Whether this is the server's error with one of these SQLSTATE codes.
    pub(super) fn has_code(&self, codes: &[&str]) -> bool {
        let StoreError::Sql(sqlx::Error::Database(error)) = self else { return false };
        error.code().is_some_and(|code| codes.contains(&&*code))
    }
}

/// Not `#[from]`, which would make a chain of errors print the driver's words twice more.
impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> StoreError {
        StoreError::Sql(error)
    }
}

/// One line. The driver leaves out PostgreSQL's detail and hint, which often hold the whole cause.
fn describe(error: &sqlx::Error) -> String {
    let Some(error) = error.as_database_error().and_then(|error| error.try_downcast_ref::<PgDatabaseError>()) else {
        return error.to_string();
    };
    let mut line = error.message().to_owned();
    for (label, text) in [("detail", error.detail()), ("hint", error.hint())] {
        // A row may hold a user's credential, and this text reaches logs and `/status`.
        if let Some(text) = text.filter(|text| !text.starts_with("Failing row contains")) {
            line += &format!(" ({label}: {})", String::from_iter(text.chars().take(DATABASE_DETAIL_CHARS)));
        }
    }
    line.replace(char::is_control, " ")
}

//! The schema registry. Its state is documents in the ledger, so every agent gives the same answers.
//!
//! A change is planned on one revision of the whole registry, and applies only if that is still the current one.

mod config;
mod copy;
mod culprits;
mod delete;
mod edit;
mod error;
mod keys;
mod parsed;
mod references;
mod register;
mod render;
mod screen;
mod settings;
mod stored;
mod submission;
#[cfg(test)]
mod tests;
mod topic_schemas;
mod view;
mod workers;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::pure::ledger::{RegistryKey, RegistryRefusal};
use crate::pure::limits::{COMMIT_DEADLINE, SEARCH_NICENESS, SEARCH_THREADS};
use crate::services::journal::{Journal, Undecided};
use edit::{Edit, Planned};
use parsed::Parser;

pub use config::{BadConfig, Config};
pub use copy::{RegistryLogin, SourceRegistry};
pub use error::Error;
pub use keys::SchemaKey;
pub use render::Rendered;
pub use screen::{Fault, Sightings};
pub use settings::{Mode, Settings};
pub use stored::{Reference, Stored};
pub use submission::{Submission, SubmissionBody};
pub use view::{Version, View, Which};
pub use workers::Workers;

pub struct Registry {
    journal: Journal,
    parser: Arc<Parser>,
    /// Separate from `payload_workers`, so that a slow comparison of schemas holds up no producer.
    schema_workers: Workers,
    payload_workers: Workers,
    /// These scan for searches, which decode every record that they pass, and give way to all other threads.
    search_workers: Workers,
    /// Lets this agent make one edit at a time. Of edits that were planned on the same revision, all but one would
    /// fail.
    turn: Mutex<()>,
}

impl Registry {
    /// How many `schemas` it holds, or how many `bytes`.
    pub fn usage(&self, counter: &str) -> usize {
        view::parsed(View::of(&self.journal.ledger()).fields(RegistryKey::Head), counter).unwrap_or(0)
    }

    pub fn new(journal: Journal, cores: usize) -> io::Result<Registry> {
        Ok(Registry {
            parser: Arc::new(Parser::new(journal.clone())),
            journal,
            schema_workers: Workers::start("schemas", 2)?,
            payload_workers: Workers::start("payloads", cores)?,
            search_workers: Workers::start_with_niceness(
                "search",
                (cores / 2).clamp(1, SEARCH_THREADS),
                SEARCH_NICENESS,
            )?,
            turn: Mutex::default(),
        })
    }

    /// Waits until this agent knows all that any other has acknowledged.
    pub async fn catch_up(&self) -> Result<(), Error> {
        Ok(self.journal.try_catch_up_to(Instant::now()).await?)
    }

    /// Reads what this agent knows. The ledger is locked meanwhile, so `read` must not ask for it again.
    pub fn read<T>(&self, read: impl FnOnce(View<'_>) -> T) -> T {
        read(View::of(&self.journal.ledger()))
    }

    /// Plans an edit and proposes it, and plans again whenever another agent changed the registry first. An edit that
    /// changes nothing appends nothing to the journal.
    async fn edit<T>(&self, plan: impl Fn(View<'_>, &mut Edit<'_>) -> Result<T, Error>) -> Result<T, Error> {
        const UNTIL_THE_NEXT_ID: Duration = Duration::from_millis(500);
        let began = Instant::now();
        let _turn = timeout(COMMIT_DEADLINE, self.turn.lock()).await.or(Err(Undecided::NotApplied))?;
        self.catch_up().await?;
        while began.elapsed() < COMMIT_DEADLINE {
            let (result, command) = self.read(|view| {
                let mut edit = Edit::on(view);
                Ok::<_, Error>((plan(view, &mut edit)?, edit.finish()?))
            })?;
            let outcome = match command {
                None => return Ok(result),
                Some(Planned::V1(command)) => self.journal.propose(command).await?,
                Some(Planned::V2(command)) => self.journal.propose(command).await?,
            };
            match outcome {
                Ok(()) => return Ok(result),
                Err(RegistryRefusal::Changed) => {}
                Err(RegistryRefusal::TooSoon) => sleep(UNTIL_THE_NEXT_ID).await,
            }
        }
        Err(Undecided::NotApplied.into())
    }
}

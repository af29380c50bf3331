//! Copies everything but records: topics with their configs, groups' offsets, ACLs, quotas and schemas.
//!
//! Each step compares the source with the ledger and proposes the difference, so it may be repeated or cut off at any
//! point. An import repeats the steps, a check runs them dry, and a promotion runs them a last time.

mod groups;
mod rules;
mod topics;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::client::Admin;
use super::plan::{Findings, Plan, Selection};
use super::{Imports, Source};
use crate::pure::limits::{IMPORT_OFFSETS_INTERVAL, IMPORT_SETTINGS_INTERVAL};

/// The kinds of findings, as the API names them.
pub const TOPICS: &str = "topics";
pub const CONFIGS: &str = "configs";
pub const GROUPS: &str = "groups";
pub const SCHEMAS: &str = "schemas";

/// A step rests for this many times as long as it took, so that a large estate does not keep its source busy.
const REST_FACTOR: u32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// It changes nothing.
    Dry,
    Usual,
    /// The one before a promotion.
    Last,
}

impl Imports {
    pub(super) async fn copy_estate(&self, source: &Arc<Source>, plan: &Plan) -> Infallible {
        // The schemas come first, so that a consumer can decode the first records that it finds.
        let trouble = self.troubles.watch(&source.name);
        trouble.note(&self.keep_schemas(source).await);
        let schemas = async {
            let mut took = Duration::ZERO;
            loop {
                sleep(self.rest(IMPORT_SETTINGS_INTERVAL, took)).await;
                let began = Instant::now();
                trouble.note(&self.keep_schemas(source).await);
                took = began.elapsed();
            }
        };
        tokio::select! {
            never = schemas => never,
            never = self.keep_up(source, plan) => never,
        }
    }

    async fn keep_up(&self, source: &Arc<Source>, plan: &Plan) -> Infallible {
        let (name, trouble) = (&source.name, self.troubles.watch(&source.name));
        let (mut kept, mut settings_due) = (None, Instant::now());
        loop {
            let mut took = Duration::ZERO;
            let round = async {
                let selection = Selection::new(plan.topics.as_deref())?;
                let mut admin = Admin::resume(&mut kept, source, &plan.cluster_id).await?;
                let (findings, copies) = self.copy_topics(&mut admin, &selection, Pass::Usual).await?;
                self.report(name, TOPICS, &findings).await?;
                if settings_due <= Instant::now() {
                    let began = Instant::now();
                    let configs = self.copy_configs(&mut admin, &copies, Pass::Usual).await?;
                    self.report(name, CONFIGS, &configs).await?;
                    for (kind, findings) in self.copy_rules(&mut admin, Pass::Usual).await? {
                        self.report(name, kind, &findings).await?;
                    }
                    settings_due = Instant::now() + self.rest(IMPORT_SETTINGS_INTERVAL, began.elapsed());
                }
                let began = Instant::now();
                let groups = self.copy_offsets(&mut admin, &copies, Pass::Usual).await?;
                self.report(name, GROUPS, &groups.findings).await?;
                (took, kept) = (began.elapsed(), Some(admin));
                anyhow::Ok(())
            };
            trouble.note(&round.await);
            sleep(self.rest(IMPORT_OFFSETS_INTERVAL, took)).await;
        }
    }

    async fn keep_schemas(&self, source: &Source) -> anyhow::Result<()> {
        match self.copy_schemas(source, Pass::Usual).await? {
            Some(findings) => Ok(self.report(&source.name, SCHEMAS, &findings).await?),
            None => Ok(()),
        }
    }

    /// `None` if the source has no registry.
    pub(super) async fn copy_schemas(&self, source: &Source, pass: Pass) -> anyhow::Result<Option<Findings>> {
        let Some(registry) = &source.registry else { return Ok(None) };
        if pass == Pass::Last {
            registry.forget_configs();
        }
        let copy = self.parts.registry.copy_from(registry, pass == Pass::Dry).await?;
        Ok(Some(Findings { count: copy.copied, problems: copy.problems }))
    }

    fn rest(&self, usual: Duration, took: Duration) -> Duration {
        self.parts.interval.map_or(usual, |interval| interval.min(usual)).max(took * REST_FACTOR)
    }
}

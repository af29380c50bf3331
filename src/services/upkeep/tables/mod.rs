//! Keeps topics as Iceberg tables. `docs/tables.md` has the user's view, and `pure::columnar` the file formats.
//!
//! Work on a table reads its row in the ledger, writes new files, and then proposes one command, which applies only if
//! the row is still the one that was read. Files are never changed, so work that fails or is overtaken leaves nothing
//! but unused files.

#[cfg_attr(not(feature = "tables"), path = "absent.rs")]
mod work;

use std::sync::Arc;

use super::Tuning;
use super::scheduler::Scheduler;
use crate::io::bucket::Bucket;
use crate::pure::object::Generation;
use crate::runtime::metrics::Metrics;
use crate::services::cluster::Cluster;
use crate::services::journal::Journal;
use crate::services::read::Reader;
use crate::services::registry::{Registry, Workers};

pub use work::check_table;

const JOB: &str = "tables";

pub struct TableKeeper<'a> {
    pub scheduler: &'a Scheduler,
    pub journal: &'a Journal,
    pub cluster: &'a Cluster,
    pub bucket: &'a Bucket,
    pub reader: &'a Arc<Reader>,
    pub registry: &'a Registry,
    pub workers: &'a Workers,
    pub generation: Generation,
    pub tuning: &'a Tuning,
    pub metrics: &'a Metrics,
}

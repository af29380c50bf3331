//! Bounds and intervals, with their reasons. How often each upkeep job runs, and when the bucket's requests are hedged
//! or repeated, stands beside that code. What `apply` depends on is ledger state instead: see `ledger::Parameters`.

mod agents;
mod authorization;
mod backups;
mod connections;
mod doctor;
mod groups;
mod http;
mod imports;
mod journal;
mod logins;
mod peers;
mod reading;
mod schemas;
mod shares;
mod stores;
mod tables;
mod telemetry;
mod tls;
mod transactions;
mod upkeep;
mod usage;
mod writing;

pub use agents::*;
pub use authorization::*;
pub use backups::*;
pub use connections::*;
pub use doctor::*;
pub use groups::*;
pub use http::*;
pub use imports::*;
pub use journal::*;
pub use logins::*;
pub use peers::*;
pub use reading::*;
pub use schemas::*;
pub use shares::*;
pub use stores::*;
pub use tables::*;
pub use telemetry::*;
pub use tls::*;
pub use transactions::*;
pub use upkeep::*;
pub use usage::*;
pub use writing::*;

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

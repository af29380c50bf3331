//! What `localstack/` and `deploy/` hold.

mod chart;
mod files;
pub mod policy;
mod stack;
mod tls;

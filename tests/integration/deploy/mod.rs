//! What `localstack/` and `deploy/` hold.

mod files;
pub mod policy;
mod stack;
mod tls;

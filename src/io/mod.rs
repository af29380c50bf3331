//! The outside world: the database, the bucket, the cache's memory and disk, and other agents.

pub mod bucket;
pub mod cache;
pub mod metastore;
pub mod peer;
pub mod tls;

//! Who uses the cluster, and at what price.

mod cluster;
mod own;
mod ranking;
mod samples;

use super::ApiError;
use crate::pure::limits::MAX_LISTED_CLIENTS;

pub use cluster::{connections, history, show};
pub use own::{clients, cost, metrics};

fn listed_clients(limit: Option<usize>) -> Result<usize, ApiError> {
    match limit.unwrap_or(MAX_LISTED_CLIENTS) {
        limit @ 1..=MAX_LISTED_CLIENTS => Ok(limit),
        _ => Err(ApiError::invalid(format!("limit must be from 1 to {MAX_LISTED_CLIENTS}"))),
    }
}

//! What a read may ask for.

use std::time::Duration;

use serde::Deserialize;

use crate::pure::ids::Timestamp;
use crate::pure::limits::{API_CLIP_BYTES, API_WAIT, KIB, SEARCH_TEXT_BYTES};
use crate::server::http::api::listing::check_limit;
use crate::server::http::api::types::Order;
use crate::server::http::api::{ApiCall, ApiError};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Parameters {
    pub partition: Option<i32>,
    pub from: Option<String>,
    pub time: Option<Timestamp>,
    pub cursor: Option<String>,
    pub order: Option<Order>,
    pub key: Option<String>,
    pub contains: Option<String>,
    pub ignore_case: bool,
    pub limit: usize,
    wait_ms: u64,
    pub new_partitions: bool,
    pub max_lag: Option<u64>,
    pub read_committed: bool,
    pub decode: bool,
    pub display: bool,
    pub clip: usize,
}

impl Default for Parameters {
    fn default() -> Parameters {
        Parameters {
            partition: None,
            from: None,
            time: None,
            cursor: None,
            order: None,
            key: None,
            contains: None,
            ignore_case: false,
            limit: 100,
            wait_ms: 0,
            new_partitions: false,
            max_lag: None,
            read_committed: false,
            decode: true,
            display: false,
            clip: 64 * KIB,
        }
    }
}

impl Parameters {
    pub fn of(call: &ApiCall) -> Result<Parameters, ApiError> {
        let asked: Parameters = call.parameters()?;
        check_limit(asked.limit)?;
        let starts = [asked.from.is_some(), asked.time.is_some(), asked.cursor.is_some()];
        let follows = asked.wait_ms > 0 || asked.new_partitions || asked.max_lag.is_some();
        let refusal = if asked.clip > API_CLIP_BYTES || asked.wait() > API_WAIT {
            format!("clip may be up to {API_CLIP_BYTES}, and wait_ms up to {}", API_WAIT.as_millis())
        } else if starts.into_iter().filter(|is_given| *is_given).count() > 1 {
            "give only one of from, time and cursor".into()
        } else if asked.contains.as_ref().is_some_and(|text| !(1..=SEARCH_TEXT_BYTES).contains(&text.len())) {
            format!("the text to search for must have from 1 to {SEARCH_TEXT_BYTES} bytes")
        } else if follows && asked.order.is_some() {
            "wait_ms, new_partitions and max_lag follow a topic, so they do not go with order".into()
        } else {
            return Ok(asked);
        };
        Err(ApiError::invalid(refusal))
    }

    pub fn wait(&self) -> Duration {
        Duration::from_millis(self.wait_ms)
    }

    pub fn is_search(&self) -> bool {
        self.key.is_some() || self.contains.is_some()
    }
}

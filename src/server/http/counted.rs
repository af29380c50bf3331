//! Counts large requests and answers against a budget.

use axum::http::HeaderMap;
use axum::http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use bytes::Bytes;

use crate::pure::limits::SMALL_FRAME;
use crate::runtime::budget::{Budget, Reservation};

/// Waits for room for a body of at most `limit` bytes.
pub async fn body(headers: &HeaderMap, limit: usize, budget: &Budget) -> Reservation {
    /// A body is held as JSON, parsed, and in several forms that are made from it.
    const GROWTH: usize = 8;
    let stated = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let bytes = if headers.contains_key(TRANSFER_ENCODING) { usize::MAX } else { stated.unwrap_or(0) };
    match bytes.min(limit) {
        ..=SMALL_FRAME => Reservation::default(),
        bytes => budget.reserve(bytes * GROWTH).await,
    }
}

/// An answer that counts against the budget until its last byte is sent. `None` if there is no room. It does not wait
/// for room, since the waiting answer would hold its memory uncounted meanwhile.
pub fn answer(json: Vec<u8>, budget: &Budget) -> Option<Bytes> {
    Some(Bytes::from_owner(Counted { _memory: room(json.len(), budget)?, json }))
}

pub fn room(bytes: usize, budget: &Budget) -> Option<Reservation> {
    if bytes <= SMALL_FRAME { Some(Reservation::default()) } else { budget.try_reserve(bytes.min(budget.capacity())) }
}

struct Counted {
    json: Vec<u8>,
    _memory: Reservation,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

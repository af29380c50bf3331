//! A time on the command line.

use std::time::UNIX_EPOCH;

use crate::runtime::clock;

/// Milliseconds since 1970, from a time in UTC or from how long ago it was.
pub fn parse(text: &str) -> Result<u64, &'static str> {
    let millis = |duration: std::time::Duration| u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    match (humantime::parse_rfc3339_weak(text), humantime::parse_duration(text)) {
        (Ok(time), _) => Ok(millis(time.duration_since(UNIX_EPOCH).unwrap_or_default())),
        (_, Ok(ago)) => Ok(clock::now().0.unsigned_abs().saturating_sub(millis(ago))),
        _ => Err("write a time in UTC, as 2026-01-31T12:00:00Z, or how long ago it was, as 90m"),
    }
}

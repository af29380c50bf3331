//! What a share group's configs ask for.

use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Rules {
    pub session_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub assignment_interval: Duration,
    pub lock_duration: Duration,
    pub delivery_limit: i16,
    /// How many records of one partition may be delivered and not yet finished.
    pub max_locks: u64,
    pub reset: Reset,
    pub is_read_committed: bool,
    pub may_renew: bool,
    pub dead_letters: Option<DeadLetterQueue>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadLetterQueue {
    pub topic: String,
    pub copies_records: bool,
}

/// Where a group starts in a topic that is new to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reset {
    Earliest,
    Latest,
    /// At the first record that is no older than this.
    ByDuration(Duration),
}

impl Reset {
    pub fn parse(text: &str) -> Option<Reset> {
        match text {
            "earliest" => Some(Reset::Earliest),
            "latest" => Some(Reset::Latest),
            _ => iso_duration(text.strip_prefix("by_duration:")?).map(Reset::ByDuration),
        }
    }
}

/// Reads `PnDTnHnMn.nS`, the part of ISO 8601 that Java's durations have. Any of the numbers may be left out.
fn iso_duration(text: &str) -> Option<Duration> {
    let text = text.to_ascii_uppercase();
    let rest = text.strip_prefix('P').filter(|rest| !rest.is_empty() && !rest.ends_with('T'))?;
    let (date, time) = rest.split_once('T').unwrap_or((rest, ""));
    let mut seconds = 0.0;
    for (mut part, units) in [(date, &[('D', 86_400.0)][..]), (time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)][..])] {
        for (unit, size) in units {
            if let Some((number, after)) = part.split_once(*unit) {
                let is_plain = number.chars().all(|char| char.is_ascii_digit() || (char == '.' && *unit == 'S'));
                seconds += size * number.parse::<f64>().ok().filter(|_| is_plain)?;
                part = after;
            }
        }
        if !part.is_empty() {
            return None;
        }
    }
    Duration::try_from_secs_f64(seconds).ok()
}

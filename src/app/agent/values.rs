//! Sizes and durations, as people write them.

use std::time::Duration;

use bytesize::ByteSize;

/// Whoever writes `--cache-size 10` does not mean ten bytes, so the unit is required.
pub fn size(text: &str) -> Result<ByteSize, &'static str> {
    let has_unit = text == "0" || text.ends_with(char::is_alphabetic);
    text.parse().ok().filter(|_| has_unit).ok_or("write it with a unit, such as 512MiB or 10GiB")
}

pub fn size_from(text: &str, least: ByteSize) -> Result<ByteSize, String> {
    let size = size(text)?;
    if (least..=ByteSize::tib(1)).contains(&size) {
        Ok(size)
    } else {
        Err(format!("it must be between {least} and 1 TiB"))
    }
}

/// A duration such as `1s`. It is bounded below so that no loop spins, and above so that adding it to a time cannot
/// overflow.
pub fn interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_millis(10)..=Duration::from_secs(365 * 24 * 3600);
    if allowed.contains(&interval) { Ok(interval) } else { Err("it must be between 10ms and 365 days".into()) }
}

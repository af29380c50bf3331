//! The values that a config may take, and how Kafka spells them back.

use std::fmt;

use super::ConfigType;
use super::invalid::quoted;
use crate::pure::share::Reset;

/// The longest string that the older request versions can carry, and Kafka's limit.
pub(super) const MAX_VALUE_BYTES: usize = i16::MAX as usize;

#[derive(Clone, Copy, Debug)]
pub(super) enum Values {
    Boolean,
    /// From the first number to the second.
    Int(i32, i32),
    /// At least this number.
    Long(i64),
    /// From 0 to 1.
    Ratio,
    OneOf(&'static [&'static str]),
    /// A list, perhaps empty, in which repeats count once.
    AnyOf(&'static [&'static str]),
    /// A list of any items, perhaps empty.
    List,
    GzipLevel,
    /// A positive time, or any negative number for "forever".
    Retention,
    /// `*`, or a list of `partition:broker`.
    Replicas,
    Text,
    /// Where a share group starts.
    OffsetReset,
}

impl Values {
    pub fn kind(self) -> ConfigType {
        match self {
            Values::Boolean => ConfigType::Boolean,
            Values::Int(..) | Values::GzipLevel => ConfigType::Int,
            Values::Long(_) | Values::Retention => ConfigType::Long,
            Values::Ratio => ConfigType::Double,
            Values::OneOf(_) | Values::Text | Values::OffsetReset => ConfigType::String,
            Values::AnyOf(_) | Values::List | Values::Replicas => ConfigType::List,
        }
    }

    /// Says what is wrong with `text` as the value of `name`.
    pub fn check(self, name: &str, text: &str) -> Result<(), String> {
        if text.len() > MAX_VALUE_BYTES {
            return Err(too_long(name));
        }
        self.canonical(text).map(drop).ok_or_else(|| format!("{name} must be {self}, not {}", quoted(text)))
    }

    /// How Kafka spells `text` when it describes it.
    pub fn spell(self, text: &str) -> String {
        self.canonical(text).unwrap_or_else(|| text.to_owned())
    }

    /// `None` if `text` is not one of these values.
    fn canonical(self, text: &str) -> Option<String> {
        let text = trim(text);
        let whole =
            |is_allowed: &dyn Fn(i64) -> bool| number(text).filter(|&it| is_allowed(it)).map(|it| it.to_string());
        match self {
            Values::Boolean => Some(text.to_ascii_lowercase()).filter(|word| word == "true" || word == "false"),
            Values::Int(least, most) => whole(&|it| (i64::from(least)..=i64::from(most)).contains(&it)),
            Values::Long(least) => whole(&|it| it >= least),
            Values::GzipLevel => whole(&|it| matches!(it, -1 | 1..=9)),
            Values::Retention => whole(&|it| it != 0),
            Values::Text => Some(text.to_owned()),
            Values::OffsetReset => Reset::parse(text).map(|_| text.to_owned()),
            Values::Ratio => ratio(text),
            Values::OneOf(words) => words.contains(&text).then(|| text.to_owned()),
            Values::AnyOf(words) => distinct_words(text, words),
            Values::List => Some(items(text).collect::<Vec<_>>().join(",")),
            Values::Replicas => {
                (text == "*" || items(text).all(is_replica)).then(|| items(text).collect::<Vec<_>>().join(","))
            }
        }
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Values::Boolean => write!(f, "true or false"),
            Values::Int(least, most) => write!(f, "a whole number from {least} to {most}"),
            Values::Long(i64::MIN) => write!(f, "a whole number of 64 bits"),
            Values::Long(least) => write!(f, "a whole number from {least} to {}", i64::MAX),
            Values::GzipLevel => write!(f, "-1 or a whole number from 1 to 9"),
            Values::Retention => write!(f, "-1 or a positive whole number"),
            Values::Text => write!(f, "text"),
            Values::OffsetReset => write!(f, "latest, earliest, or an ISO 8601 duration as in by_duration:PT1H"),
            Values::Ratio => write!(f, "a number from 0 to 1"),
            Values::OneOf(words) => write!(f, "one of {}", words.join(", ")),
            Values::AnyOf(words) => write!(f, "a comma-separated list of {}", words.join(" or ")),
            Values::List => write!(f, "a comma-separated list"),
            Values::Replicas => write!(f, "* or a comma-separated list of partition:broker"),
        }
    }
}

pub(super) fn too_long(name: &str) -> String {
    format!("the value of {name} is longer than {MAX_VALUE_BYTES} bytes")
}

/// Trims as Java does: control characters go too, and Unicode's spaces stay.
pub(super) fn trim(text: &str) -> &str {
    text.trim_matches(|char| char <= ' ')
}

pub(super) fn number(text: &str) -> Option<i64> {
    trim(text).parse().ok()
}

/// The items of a list. A blank text has none.
pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    let is_blank = trim(text).is_empty();
    text.split(',').map(trim).skip(usize::from(is_blank))
}

fn distinct_words(text: &str, words: &[&str]) -> Option<String> {
    let mut distinct = Vec::new();
    for item in items(text) {
        if !words.contains(&item) {
            return None;
        }
        if !distinct.contains(&item) {
            distinct.push(item);
        }
    }
    Some(distinct.join(","))
}

fn is_replica(item: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    item.is_empty() || item.split_once(':').is_some_and(|(partition, broker)| is_number(partition) && is_number(broker))
}

/// Reads and writes the number as Java does.
fn ratio(text: &str) -> Option<String> {
    let ratio: f64 = text.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(text).parse().ok()?;
    let spelling = if ratio == 0.0 || ratio >= 0.001 { format!("{ratio:?}") } else { format!("{ratio:E}") };
    let spelling = if spelling.contains('.') { spelling } else { spelling.replace('E', ".0E") };
    (0.0..=1.0).contains(&ratio).then_some(spelling)
}

//! How a table is partitioned, written as in Spark's SQL: `day(_kafka.timestamp), bucket(16, customer), region`.

use std::fmt;

use super::invalid::quoted;
use crate::pure::limits::{PARTITION_BUCKETS, PARTITION_TERMS, SCHEMA_NAME_BYTES};

/// Iceberg's transforms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transform {
    Identity,
    Year,
    Month,
    Day,
    Hour,
    Bucket(u32),
    Truncate(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    pub transform: Transform,
    /// With dots between the names of nested fields.
    pub column: String,
}

impl Transform {
    pub fn is_of_time(self) -> bool {
        matches!(self, Transform::Year | Transform::Month | Transform::Day | Transform::Hour)
    }

    /// Whether Iceberg forbids the two on one column.
    pub fn repeats(self, other: Transform) -> bool {
        self == other || (self.is_of_time() && other.is_of_time())
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Transform::Bucket(count) => write!(f, "bucket{count}"),
            Transform::Truncate(width) => write!(f, "truncate{width}"),
            plain => f.write_str(&format!("{plain:?}").to_lowercase()),
        }
    }
}

/// The error completes a sentence that begins with the config's name.
pub fn parse(text: &str) -> Result<Vec<Term>, String> {
    if text == "none" {
        return Ok(Vec::new());
    }
    let mut is_inside = false;
    let ends_term = |char| {
        is_inside = char == '(' || (is_inside && char != ')');
        char == ',' && !is_inside
    };
    let mut terms = Vec::<Term>::new();
    for written in text.split(ends_term).map(str::trim) {
        let term = term(written).ok_or_else(|| {
            format!(
                "must be none, or a list of COLUMN, year(COLUMN), month(COLUMN), day(COLUMN), hour(COLUMN), \
                 bucket(COUNT, COLUMN) and truncate(WIDTH, COLUMN), which {} is not",
                quoted(written)
            )
        })?;
        if !suits_kafka(&term) {
            return Err(format!(
                "cannot have {}: of _kafka, it takes the time of timestamp, a bucket of key, offset or partition, and \
                 partition itself",
                quoted(written)
            ));
        }
        if terms.iter().any(|other| other.column == term.column && other.transform.repeats(term.transform)) {
            return Err(format!("divides by {} twice in the same way", quoted(&term.column)));
        }
        if terms.len() == PARTITION_TERMS {
            return Err(format!("may have up to {PARTITION_TERMS} terms"));
        }
        terms.push(term);
    }
    let buckets = |term: &Term| if let Transform::Bucket(count) = term.transform { u64::from(count) } else { 1 };
    if terms.iter().map(buckets).fold(1, u64::saturating_mul) > PARTITION_BUCKETS {
        return Err(format!(
            "may have up to {PARTITION_BUCKETS} buckets in all, since each commit writes to every one"
        ));
    }
    Ok(terms)
}

fn term(text: &str) -> Option<Term> {
    let (name, arguments) = text.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or(("identity", text));
    let (number, column) = match arguments.split_once(',') {
        Some((number, column)) => (Some(number.trim().parse::<i32>().ok().filter(|it| *it > 0)?), column.trim()),
        None => (None, arguments.trim()),
    };
    let transform = match (name.trim().to_ascii_lowercase().as_str(), number.map(i32::unsigned_abs)) {
        ("identity", None) => Transform::Identity,
        ("year" | "years", None) => Transform::Year,
        ("month" | "months", None) => Transform::Month,
        ("day" | "days", None) => Transform::Day,
        ("hour" | "hours", None) => Transform::Hour,
        ("bucket", Some(count)) => Transform::Bucket(count),
        ("truncate", Some(width)) => Transform::Truncate(width),
        _ => return None,
    };
    let is_name = !column.split('.').any(str::is_empty) && !column.contains(['(', ')', ',']);
    (is_name && column.len() <= SCHEMA_NAME_BYTES).then(|| Term { transform, column: column.into() })
}

/// The columns of `_kafka` are known without a schema.
fn suits_kafka(Term { transform, column }: &Term) -> bool {
    match (column.as_str(), transform) {
        ("_kafka.timestamp", _) => transform.is_of_time(),
        ("_kafka.partition", Transform::Identity) => true,
        ("_kafka.partition" | "_kafka.offset" | "_kafka.key", Transform::Bucket(_)) => true,
        _ => !column.starts_with("_kafka"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_are_read_as_spark_writes_them_and_mistakes_are_named() {
        let terms = parse("Hours(_kafka.timestamp), bucket(16, 顧客.id),region , truncate( 2,zip)").unwrap();
        let terms = Vec::from_iter(terms.iter().map(|term| format!("{} {}", term.transform, term.column)));
        assert_eq!(terms, ["hour _kafka.timestamp", "bucket16 顧客.id", "identity region", "truncate2 zip"]);
        assert_eq!(parse("none"), Ok(Vec::new()));
        for (text, complaint) in [
            ("", "must be none"),
            ("a,", "must be none"),
            ("week(a)", "\"week(a)\" is not"),
            ("day(a", "must be none"),
            ("bucket(0, a)", "must be none"),
            ("bucket(a, 4)", "must be none"),
            ("day(a..b)", "must be none"),
            ("day(_kafka.offset)", "of _kafka"),
            ("_kafka.headers", "of _kafka"),
            ("day(a), hour(a)", "twice"),
            ("a, b, c, d, e", "up to 4"),
            ("bucket(64, a), bucket(17, b)", "up to 1024 buckets"),
        ] {
            assert!(parse(text).is_err_and(|why| why.contains(complaint)), "{text}: {:?}", parse(text));
        }
    }
}

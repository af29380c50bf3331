//! Logical types as people read them: 19.99 for a decimal, and ISO 8601 for dates and times.
//!
//! Each function gives `None` for a value that its logical type cannot mean, which is then shown as the type beneath.

use chrono::{DateTime, NaiveDate, NaiveTime};
use num_bigint::BigInt;
use uuid::Uuid;

use super::Logical;
use crate::pure::schema::Rendering;

/// This many bytes hold the largest precision that `Logical` has. Finding the digits of more takes quadratic time.
const DECIMAL_BYTES: usize = 128;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

type Step = Result<(), &'static str>;

/// An `int` or a `long`. The `Debug` form of chrono's types is ISO 8601, and takes no allocation.
pub fn number(logical: Logical, number: i64, json: &mut Rendering) -> Option<Step> {
    let split = |units: i64| (number.div_euclid(units), (number.rem_euclid(units) * (NANOS_PER_SECOND / units)) as u32);
    Some(match logical {
        Logical::Date => {
            let date = NaiveDate::from_epoch_days(number.try_into().ok()?)?;
            json.value(format_args!("{date:?}"))
        }
        Logical::Time(units) => {
            let (seconds, nanos) = split(units);
            let time = NaiveTime::from_num_seconds_from_midnight_opt(seconds.try_into().ok()?, nanos)?;
            json.value(format_args!("{time:?}"))
        }
        Logical::Timestamp(units) | Logical::LocalTimestamp(units) => {
            let (seconds, nanos) = split(units);
            let time = DateTime::from_timestamp(seconds, nanos)?.naive_utc();
            let zone = if logical == Logical::Timestamp(units) { "Z" } else { "" };
            json.value(format_args!("{time:?}{zone}"))
        }
        Logical::Decimal { .. } | Logical::Uuid => return None,
    })
}

/// `bytes` or a `fixed`.
pub fn bytes(logical: Logical, bytes: &[u8], json: &mut Rendering) -> Option<Step> {
    match logical {
        Logical::Decimal { scale, .. } if (1..=DECIMAL_BYTES).contains(&bytes.len()) => {
            Some(decimal(&BigInt::from_signed_bytes_be(bytes).to_string(), scale.into(), json))
        }
        Logical::Uuid => Some(json.value(Uuid::from_slice(bytes).ok()?)),
        _ => None,
    }
}

/// Writes a JSON number with exactly `scale` digits after its point.
fn decimal(unscaled: &str, scale: usize, json: &mut Rendering) -> Step {
    let (sign, digits) = unscaled.split_at(unscaled.starts_with('-').into());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    json.raw(sign)?;
    json.raw(if whole.is_empty() { "0" } else { whole })?;
    json.raw(if scale > 0 { "." } else { "" })?;
    (fraction.len()..scale).try_for_each(|_| json.raw("0"))?;
    json.raw(fraction)
}

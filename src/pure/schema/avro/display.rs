//! Logical types as people read them: 19.99 for a decimal, and ISO 8601 for dates and times.
//!
//! Each function gives `None` for a value that its logical type cannot mean, which is then shown as the type beneath.
//! A search may write millions of these, so the usual values go past `fmt`, which takes several times as long.

use chrono::{Datelike, NaiveDate};
use num_bigint::BigInt;
use uuid::Uuid;

use super::Logical;
use super::output::Step;
use crate::pure::schema::Rendering;

/// This many bytes hold the largest precision that `Logical` has. Finding the digits of more takes quadratic time.
pub const DECIMAL_BYTES: usize = 128;
const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// An `int` or a `long`.
pub fn number(logical: Logical, number: i64, json: &mut Rendering) -> Option<Step<()>> {
    let date = |days: i64| NaiveDate::from_epoch_days(days.try_into().ok()?);
    let nanos = |units: i64| number.rem_euclid(units * SECONDS_PER_DAY) * (NANOS_PER_SECOND / units);
    let (date, nanos, end) = match logical {
        Logical::Date => (Some(date(number)?), None, "\""),
        Logical::Time(units) if (0..units * SECONDS_PER_DAY).contains(&number) => (None, Some(nanos(units)), "\""),
        Logical::Timestamp(units) | Logical::LocalTimestamp(units) => {
            let end = if logical == Logical::Timestamp(units) { "Z\"" } else { "\"" };
            (Some(date(number.div_euclid(units * SECONDS_PER_DAY))?), Some(nanos(units)), end)
        }
        _ => return None,
    };
    let mut write = || {
        json.raw("\"")?;
        date.map_or(Ok(()), |date| write_date(date, json))?;
        json.raw(if date.is_some() && nanos.is_some() { "T" } else { "" })?;
        nanos.map_or(Ok(()), |nanos| write_time(nanos.unsigned_abs(), json))?;
        json.raw(end)
    };
    Some(write())
}

fn write_date(date: NaiveDate, json: &mut Rendering) -> Step<()> {
    let sign = match date.year() {
        ..0 => "-",
        0..=9999 => "",
        _ => "+",
    };
    json.digits(sign, date.year().unsigned_abs().into(), 4)?;
    json.digits("-", date.month().into(), 2)?;
    json.digits("-", date.day().into(), 2)
}

/// Takes the nanoseconds since midnight. The fraction has as many groups of three digits as it needs.
fn write_time(nanos: u64, json: &mut Rendering) -> Step<()> {
    let (seconds, fraction) = (nanos / NANOS_PER_SECOND as u64, nanos % NANOS_PER_SECOND as u64);
    json.digits("", seconds / 3600, 2)?;
    json.digits(":", seconds / 60 % 60, 2)?;
    json.digits(":", seconds % 60, 2)?;
    match fraction {
        0 => Ok(()),
        _ if fraction.is_multiple_of(1_000_000) => json.digits(".", fraction / 1_000_000, 3),
        _ if fraction.is_multiple_of(1000) => json.digits(".", fraction / 1000, 6),
        _ => json.digits(".", fraction, 9),
    }
}

/// For a timestamp whose year has four digits, the most digits in a row that `number` writes.
#[inline]
pub fn longest_run(logical: Logical, number: i64) -> Option<usize> {
    /// Within this many seconds of 1970, a year has four digits.
    const NEAR: u64 = 200_000_000_000;
    let (Logical::Timestamp(units) | Logical::LocalTimestamp(units)) = logical else { return None };
    let is_near = number.unsigned_abs() < NEAR.saturating_mul(units.unsigned_abs());
    is_near.then(|| (units.ilog10() as usize).max(4))
}

/// `bytes` or a `fixed`.
pub fn bytes(logical: Logical, bytes: &[u8], json: &mut Rendering) -> Option<Step<()>> {
    match logical {
        Logical::Decimal { scale, .. } if (1..=DECIMAL_BYTES).contains(&bytes.len()) => {
            Some(decimal(bytes, scale, json))
        }
        Logical::Uuid => Some(json.value(Uuid::from_slice(bytes).ok()?)),
        _ => None,
    }
}

/// Writes a JSON number with exactly `scale` digits after its point.
fn decimal(unscaled: &[u8], scale: u8, json: &mut Rendering) -> Step<()> {
    let is_negative = unscaled.first().is_some_and(|first| *first >= 0x80);
    let (sign, width) = (if is_negative { "-" } else { "" }, usize::from(scale));
    if let Some(one) = 10_u64.checked_pow(scale.into()).filter(|_| unscaled.len() <= size_of::<i64>()) {
        let number = unscaled.iter().fold(-i64::from(is_negative), |number, byte| (number << 8) | i64::from(*byte));
        json.digits(sign, number.unsigned_abs() / one, 1)?;
        return if scale > 0 { json.digits(".", number.unsigned_abs() % one, width) } else { Ok(()) };
    }
    let digits = format!("{:01$}", BigInt::from_signed_bytes_be(unscaled).magnitude(), width + 1);
    let (whole, fraction) = digits.split_at(digits.len() - width);
    [sign, whole, if scale > 0 { "." } else { "" }, fraction].into_iter().try_for_each(|piece| json.raw(piece))
}

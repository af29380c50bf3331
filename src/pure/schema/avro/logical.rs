//! Logical types, which say what a value means and leave its encoding alone.

use serde_json::Value;

/// Each time comes with the number of its units in a second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Logical {
    Date,
    Time(i64),
    Timestamp(i64),
    LocalTimestamp(i64),
    Decimal { precision: u8, scale: u8 },
    Uuid,
}

impl Logical {
    /// As the specification demands, one that is unknown or invalid counts as none.
    pub(super) fn of(written: &Value) -> Option<Logical> {
        let name = written["logicalType"].as_str()?;
        let number = |key: &str| u8::try_from(written[key].as_u64()?).ok();
        Some(match name.rsplit_once('-') {
            Some((what, unit)) => {
                let units = [("millis", 1000), ("micros", 1_000_000), ("nanos", 1_000_000_000)];
                let (_, per_second) = units.into_iter().find(|(name, _)| *name == unit)?;
                match what {
                    "time" => Logical::Time(per_second),
                    "timestamp" => Logical::Timestamp(per_second),
                    "local-timestamp" => Logical::LocalTimestamp(per_second),
                    _ => return None,
                }
            }
            None if name == "date" => Logical::Date,
            None if name == "uuid" => Logical::Uuid,
            None if name == "decimal" => {
                let precision = number("precision").filter(|precision| *precision > 0)?;
                let scale = if written["scale"].is_null() { 0 } else { number("scale")? };
                (scale <= precision).then_some(Logical::Decimal { precision, scale })?
            }
            None => return None,
        })
    }
}

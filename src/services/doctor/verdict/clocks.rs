//! The clocks of this machine, the database and the bucket. If two agree, the third is the one to fix.

use crate::pure::limits::{CLOCK_DRIFT, MAX_CLOCK_SKEW};
use crate::runtime::clock::Lead;
use crate::services::doctor::finding::{Check, Finding};

pub fn of_database(database: Lead, bucket: Option<Lead>) -> Finding {
    let (message, fix) = (describe("database", database), culprit("database", database, bucket));
    if database.size() > MAX_CLOCK_SKEW {
        Check::DatabaseClock.failed(format!("{message}, so an agent here would not start"), fix)
    } else if database.size() > CLOCK_DRIFT {
        Check::DatabaseClock.warning(format!("{message}, and at {MAX_CLOCK_SKEW:?} agents stop writing"), fix)
    } else {
        Check::DatabaseClock.ok(message)
    }
}

/// Virga takes no time from the bucket, so its clock matters only to signatures.
pub fn of_bucket(bucket: Lead, database: Option<Lead>) -> Finding {
    let message = describe("bucket", bucket);
    if bucket.size() <= MAX_CLOCK_SKEW {
        return Check::BucketClock.ok(message);
    }
    let message = format!("{message}, and at 15 minutes it will refuse signed requests");
    Check::BucketClock.warning(message, culprit("bucket", bucket, database))
}

fn describe(server: &str, lead: Lead) -> String {
    let side = if lead.millis > 0 { "ahead of" } else { "behind" };
    match lead.millis {
        0 => format!("the {server}'s clock agrees with this machine's"),
        _ => format!("the {server}'s clock is {:.1?} {side} this machine's", lead.size()),
    }
}

fn culprit(server: &str, lead: Lead, third: Option<Lead>) -> String {
    let sides_with_server = |third: Lead| Lead { millis: lead.millis - third.millis }.size() <= 2 * CLOCK_DRIFT;
    match third {
        // The bucket's clock is read too roughly to settle a small difference.
        Some(third) if lead.size() > MAX_CLOCK_SKEW && third.size() <= CLOCK_DRIFT => {
            format!("synchronize the clock of the {server}'s server with NTP")
        }
        Some(third) if lead.size() > MAX_CLOCK_SKEW && sides_with_server(third) => {
            "synchronize this machine's clock with NTP".into()
        }
        _ => format!("synchronize the clocks of this machine and the {server}'s server with NTP"),
    }
}

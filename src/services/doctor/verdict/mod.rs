//! From facts to findings. Pure.

mod addresses;
mod bucket;
mod clocks;
mod database;
mod duties;
mod policies;
mod puts;
#[cfg(test)]
mod tests;

use std::time::Duration;

use super::finding::Check::{self, *};
use super::{BucketFacts, Facts, Finding};
use crate::services::cluster;

pub(super) fn judge(facts: &Facts<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let examined = facts.database.as_ref().ok();
    let (trial, policies) = match &facts.bucket {
        BucketFacts::Opened { trial, policies, .. } => (trial.as_ref().ok(), policies.as_ref()),
        BucketFacts::Unopened(_) => (None, None),
    };
    match &facts.database {
        Ok(examined) => findings.extend([
            database::access(examined),
            database::latency(&examined.round_trips),
            clocks::of_database(examined.clock, trial.map(|trial| trial.clock)),
            database::standby(&examined.synchronous_standby_names, &examined.standbys, examined.hosts),
            database::checkpoint(examined),
            database::old_snapshot(examined.oldest_snapshot.as_ref()),
        ]),
        Err(error) => {
            findings.push(Database.refused(error));
            findings.extend(
                [DatabaseLatency, DatabaseClock, Standby, Checkpoint, OldSnapshot].map(|check| check.after(Database)),
            );
        }
    }
    findings.push(bucket::access(&facts.bucket, facts.creates_bucket));
    findings.extend(trial.and_then(|_| puts::pacing(facts.s3_endpoint.as_ref(), facts.put_budget)));
    findings.extend(match trial {
        Some(trial) => [
            bucket::latency(&trial.puts, &trial.gets),
            clocks::of_bucket(trial.clock, examined.map(|examined| examined.clock)),
            bucket::conditional_put(&trial.second_creation),
            bucket::multipart_upload(&trial.multipart_upload, &trial.abort),
        ],
        None => [BucketLatency, BucketClock, ConditionalPut, MultipartUpload].map(|check| check.after(Bucket)),
    });
    findings.extend(policies::judge(facts.location, policies));

    let is_readable = examined.is_some_and(|examined| examined.has_privileges);
    findings.push(pairing(facts.pairing.as_ref(), if is_readable { Bucket } else { Database }));
    findings.extend(if is_readable { addresses::judge(&facts.agents) } else { vec![Addresses.after(Database)] });
    findings.extend(if is_readable { duties::judge(&facts.agents) } else { vec![Duties.after(Database)] });
    findings
}

fn pairing(found: Option<&anyhow::Result<cluster::Pairing>>, obstacle: Check) -> Finding {
    match found {
        Some(Ok(cluster::Pairing::Bound)) => Pairing.ok("the database and the bucket belong to each other"),
        Some(Ok(cluster::Pairing::Free)) => {
            Pairing.ok("neither holds a cluster yet, so the first agent will found one")
        }
        Some(Err(error)) => Pairing.refused(error),
        None => Pairing.after(obstacle),
    }
}

/// The median, so that a single slow request does not cause a warning.
fn median(samples: &[Duration]) -> Duration {
    let mut sorted = samples.to_vec();
    sorted.sort();
    sorted.get(sorted.len() / 2).copied().unwrap_or_default()
}

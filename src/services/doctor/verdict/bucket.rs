//! The bucket: access, latency, conditional writes and multipart uploads.

use std::time::Duration;

use super::median;
use crate::io::bucket::{BucketError, FailedTrial};
use crate::pure::limits::SLOW_BUCKET;
use crate::services::doctor::BucketFacts;
use crate::services::doctor::finding::{Check, Finding};

pub fn access(facts: &BucketFacts, agents_create_it: bool) -> Finding {
    match facts {
        BucketFacts::Unopened(error) => Check::Bucket.refused(error),
        BucketFacts::Opened { name, trial: Ok(_), .. } => {
            Check::Bucket.ok(format!("objects can be written, read, listed and deleted in {name}"))
        }
        BucketFacts::Opened { name, trial: Err((FailedTrial { error: BucketError::NoBucket, .. }, _)), .. }
            if agents_create_it =>
        {
            Check::Bucket.unchecked(format!("{name} does not exist yet"), "start an agent, which will try to create it")
        }
        BucketFacts::Opened { name, trial: Err((FailedTrial { step, error, left_behind }, advice)), .. } => {
            let tidying = left_behind.as_ref().map(|key| format!(", then delete {key}")).unwrap_or_default();
            Check::Bucket.failed(format!("cannot {step} in {name}: {error}"), format!("{advice}{tidying}"))
        }
    }
}

pub fn latency(puts: &[Duration], gets: &[Duration]) -> Finding {
    let (put, get) = (median(puts), median(gets));
    let message = format!("a small PUT takes {put:.1?} and a GET {get:.1?}");
    if put.max(get) <= SLOW_BUCKET {
        return Check::BucketLatency.ok(message);
    }
    Check::BucketLatency.warning(
        format!("{message}, and every produce waits for a PUT"),
        "run the agents in the bucket's region, and reach it without a proxy",
    )
}

pub fn conditional_put(second_creation: &Result<(), BucketError>) -> Finding {
    const FIX: &str = "use a server that honours If-None-Match on PUT, with no proxy that drops the header";
    match second_creation {
        Err(BucketError::Exists) => Check::ConditionalPut.ok("an object that exists is not created again"),
        Ok(()) => Check::ConditionalPut.failed(
            "a conditional PUT overwrote an object, so two clusters or restores could both take this bucket",
            FIX,
        ),
        Err(error) => Check::ConditionalPut.failed(format!("a conditional PUT failed: {error}"), FIX),
    }
}

pub fn multipart_upload(upload: &Result<(), BucketError>, abort: &Result<(), BucketError>) -> Finding {
    match (upload, abort) {
        (Ok(()), Ok(())) => Check::MultipartUpload.ok("an object can be uploaded in parts, and such an upload aborted"),
        (Ok(()), Err(error)) => Check::MultipartUpload.warning(
            format!("an upload cannot be aborted, so the parts of a failed one stay and are billed: {error}"),
            "allow s3:AbortMultipartUpload, or add a lifecycle rule that aborts incomplete uploads",
        ),
        (Err(error), _) => {
            // A refusal of the checksum ends with its own fix.
            let error = error.to_string();
            let (cause, fix) = error.rsplit_once("; ").unwrap_or((
                &error,
                "allow multipart uploads on the server and any proxy, and with KMS also allow kms:Decrypt",
            ));
            let message = format!("an upload in parts failed, as large merges, compactions and backups would: {cause}");
            Check::MultipartUpload.failed(message, fix)
        }
    }
}

//! What the bucket does by itself: lifecycle rules and versioning.

use crate::io::bucket::{BucketError, Location, Policies, Rule, Service};
use crate::services::doctor::finding::{Check, Finding};

/// All that a cluster keeps under its prefix, as docs/formats.md lists it.
const OWN_KEYS: [&str; 7] =
    ["ingest/", "segments/", "tables/", "backups/", "generations/", "cluster.json", "mark.json"];
/// Objects in these cannot be read until they have been restored.
const ARCHIVES: [&str; 2] = ["GLACIER", "DEEP_ARCHIVE"];

/// `policies` is `None` if they were not asked for.
pub fn judge(location: &Location, policies: Option<&Policies>) -> Vec<Finding> {
    let by_hand = |lifecycle: &str, versioning: &str| {
        const WHY: &str = "only S3 tells this to an agent's credentials";
        vec![
            Check::Lifecycle.unchecked(WHY, format!("see that `{lifecycle}` shows no rule that deletes or archives")),
            Check::Versioning.unchecked(WHY, format!("see that `{versioning}` shows versioning and soft delete off")),
        ]
    };
    match (location.service, policies) {
        (Service::Azure, _) => {
            by_hand("az storage account management-policy show", "az storage account blob-service-properties show")
        }
        (Service::Google, _) => by_hand("gcloud storage buckets describe", "gcloud storage buckets describe"),
        (Service::S3, None) => vec![Check::Lifecycle.after(Check::Bucket), Check::Versioning.after(Check::Bucket)],
        (Service::S3, Some(policies)) => {
            let keys = OWN_KEYS.map(|key| format!("{}/{key}", location.prefix).trim_start_matches('/').to_owned());
            let mut findings = match &policies.rules {
                Ok(rules) => lifecycle(rules, &keys),
                Err(error) => vec![unread(Check::Lifecycle, error, "s3:GetLifecycleConfiguration")],
            };
            findings.push(versioning(policies, &keys));
            findings
        }
    }
}

fn touches(rule: &Rule, keys: &[String]) -> bool {
    keys.iter().any(|key| key.starts_with(&rule.prefix) || (key.ends_with('/') && rule.prefix.starts_with(key)))
}

/// Whether each of the keys is under one of the rules that are `wanted`.
fn cover(rules: &[Rule], keys: &[String], wanted: fn(&Rule) -> bool) -> bool {
    keys.iter().all(|key| rules.iter().any(|rule| wanted(rule) && !rule.is_by_size && key.starts_with(&rule.prefix)))
}

fn lifecycle(rules: &[Rule], keys: &[String]) -> Vec<Finding> {
    const NARROW: &str =
        "remove it, or limit it to a prefix outside this cluster's; topics' retention.ms does the deleting";
    let harm = |Rule { id, expires, moves_to, .. }: &Rule| {
        let archive = moves_to.iter().find(|class| ARCHIVES.contains(&class.as_str()));
        if *expires {
            Some(Check::Lifecycle.failed(format!("the rule {id:?} deletes objects that are still in use"), NARROW))
        } else if let Some(class) = archive {
            let message = format!("the rule {id:?} moves objects to {class}, where they cannot be read");
            Some(Check::Lifecycle.failed(message, NARROW))
        } else {
            let class = moves_to.first()?;
            Some(Check::Lifecycle.warning(
                format!("the rule {id:?} moves objects to {class}, which may charge for reads and early deletion"),
                "keep it only if that class is read without a restore, and old records are rarely read or rewritten",
            ))
        }
    };
    let mut findings = Vec::from_iter(rules.iter().filter(|rule| touches(rule, keys)).filter_map(harm));
    if findings.is_empty() {
        findings.push(Check::Lifecycle.ok("no rule deletes or moves this cluster's objects"));
    }
    if !cover(rules, keys, |rule| rule.aborts_uploads) {
        findings.push(Check::Lifecycle.warning(
            "no rule aborts incomplete multipart uploads, so the parts that a killed agent leaves are billed for ever",
            "add a rule with AbortIncompleteMultipartUpload after 1 day, unless the server does so itself, as MinIO does",
        ));
    }
    findings
}

fn versioning(Policies { rules, is_versioned }: &Policies, keys: &[String]) -> Finding {
    match (is_versioned, rules) {
        (Err(error), _) => unread(Check::Versioning, error, "s3:GetBucketVersioning"),
        (Ok(false), _) => Check::Versioning.ok("it is off, so deleted objects cost nothing"),
        (Ok(true), Ok(rules)) if cover(rules, keys, |rule| rule.expires_old_versions) => {
            Check::Versioning.ok("it is on, and a rule removes old versions")
        }
        (Ok(true), rules) => Check::Versioning.warning(
            match rules {
                Ok(_) => "it is on and no rule removes old versions, so all that Virga deletes is kept and billed",
                Err(_) => "it is on, so all that Virga deletes is kept and billed unless a rule removes old versions",
            },
            "suspend versioning, or add a rule with NoncurrentVersionExpiration and ExpiredObjectDeleteMarker",
        ),
    }
}

fn unread(check: Check, error: &BucketError, action: &str) -> Finding {
    match error {
        BucketError::NoBucket => check.after(Check::Bucket),
        BucketError::Denied => {
            check.unchecked("these credentials may not read it", format!("allow {action} on the bucket"))
        }
        _ => check.unchecked(format!("the server did not tell: {error}"), "look it up with the server's own tools"),
    }
}

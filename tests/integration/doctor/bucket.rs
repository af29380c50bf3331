//! Access, latency, conditional writes, lifecycle rules and versioning.

use std::thread::sleep;
use std::time::Duration;

use aws_sdk_s3::config::{Credentials, Region};
use aws_sdk_s3::types::{
    BucketLifecycleConfiguration, BucketVersioningStatus, ExpirationStatus, LifecycleExpiration, LifecycleRule,
    LifecycleRuleFilter, NoncurrentVersionExpiration, Tag, VersioningConfiguration,
};

use super::{Report, doctor, founded};
use crate::deploy::policy::{shipped_policy, with_policy};
use crate::support::{block_on, provided};

fn administer<T>(work: impl AsyncFnOnce(aws_sdk_s3::Client) -> T) -> T {
    let keys = Credentials::new(provided("AWS_ACCESS_KEY_ID"), provided("AWS_SECRET_ACCESS_KEY"), None, None, "test");
    let config = aws_sdk_s3::Config::builder().behavior_version_latest().credentials_provider(keys);
    let config = config.region(Region::new("us-east-1")).endpoint_url(provided("VIRGA_TEST_S3")).force_path_style(true);
    block_on(async { work(aws_sdk_s3::Client::from_conf(config.build())).await })
}

fn set_rules(bucket: &str, rules: &[LifecycleRule]) {
    let rules = BucketLifecycleConfiguration::builder().set_rules(Some(rules.into())).build().unwrap();
    administer(async |s3| {
        s3.put_bucket_lifecycle_configuration().bucket(bucket).lifecycle_configuration(rules).send().await.unwrap()
    });
}

fn expiry(id: &str, prefix: &str) -> LifecycleRule {
    let rule = LifecycleRule::builder().id(id).status(ExpirationStatus::Enabled);
    let rule = rule.filter(LifecycleRuleFilter::builder().prefix(prefix).build());
    rule.expiration(LifecycleExpiration::builder().days(30).build()).build().unwrap()
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn rules_that_expire_records_and_versions_that_never_expire() {
    let cluster = founded();
    let (mut disabled, mut tagged, mut tidy) = (expiry("disabled", ""), expiry("tagged", ""), expiry("tidy", ""));
    disabled.status = ExpirationStatus::Disabled;
    tagged.filter =
        Some(LifecycleRuleFilter::builder().tag(Tag::builder().key("a").value("b").build().unwrap()).build());
    set_rules(&cluster.bucket, &[disabled, tagged, expiry("elsewhere", "logs/")]);
    Report::of(doctor(&cluster)).passes(&["lifecycle", "versioning"]).says("lifecycle", "warning", &["multipart"]);

    let on = VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build();
    administer(async |s3| {
        s3.put_bucket_versioning().bucket(&cluster.bucket).versioning_configuration(on).send().await.unwrap()
    });
    set_rules(&cluster.bucket, &[expiry("monthly", "segments/")]);
    Report::of(doctor(&cluster)).says("lifecycle", "failed", &["monthly", "remove it"]).says(
        "versioning",
        "warning",
        &["NoncurrentVersionExpiration"],
    );

    tidy.expiration = None;
    tidy.noncurrent_version_expiration = Some(NoncurrentVersionExpiration::builder().noncurrent_days(1).build());
    set_rules(&cluster.bucket, &[tidy]);
    Report::of(doctor(&cluster)).passes(&["lifecycle"]).says("versioning", "ok", &["it is on"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_shipped_policy_allows_every_check_and_a_lesser_one_is_not_passed() {
    let cluster = founded();
    let under = |policy: String| {
        let launch = doctor(&cluster).flag("--bucket", format!("s3://{}/virga", cluster.bucket));
        Report::of(with_policy(launch.flag("--metadata-schema", "new"), &policy))
    };
    let without = |action: &str| shipped_policy(&cluster).replace(action, "s3:GetBucketLocation");
    let checks = ["bucket", "conditional_put", "multipart_upload", "lifecycle", "versioning", "pairing"];
    under(shipped_policy(&cluster)).passes(&checks);
    under(without("s3:AbortMultipartUpload")).says("multipart_upload", "warning", &["s3:AbortMultipartUpload"]);
    for (check, action) in [("lifecycle", "s3:GetLifecycleConfiguration"), ("versioning", "s3:GetBucketVersioning")] {
        under(without(action)).says(check, "unchecked", &[action]);
    }
    under(without("s3:PutObject")).says("bucket", "failed", &["cannot write", "denied"]);
    under(without("s3:DeleteObject")).says("bucket", "failed", &["cannot delete", "then delete doctor/"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn one_that_is_slow_careless_or_gone() {
    let cluster = founded();
    let proxy = cluster.s3_proxy();
    let through_proxy = doctor(&cluster).env("AWS_ENDPOINT_URL", proxy.url());
    proxy.ignore_conditions();
    proxy.censor(|reply| {
        sleep(Duration::from_millis(if reply.starts_with(b"HTTP/1.1 206") { 350 } else { 0 }));
        reply.len()
    });
    Report::of(through_proxy.clone()).says("bucket_latency", "warning", &["region"]).says(
        "conditional_put",
        "failed",
        &["overwrote", "If-None-Match"],
    );

    proxy.refuse();
    Report::of(through_proxy).says("bucket", "failed", &["AWS_ENDPOINT_URL"]).says("lifecycle", "unchecked", &[]).says(
        "pairing",
        "unchecked",
        &["bucket"],
    );
    Report::of(doctor(&cluster).without("AWS_ACCESS_KEY_ID")).says("bucket", "failed", &["no AWS credentials"]);
}

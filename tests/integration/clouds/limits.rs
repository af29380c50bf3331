//! Servers that throttle, or lack a feature. A proxy in front of MinIO refuses what their documents say they refuse.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::database::assert_refused;
use crate::doctor::{Report, doctor};
use crate::log::through;
use crate::storage::{hasty, idle, write_for_parts};
use crate::support::{Agent, Batch, Cluster, Launch, S3Proxy, eventually};

const CHECKSUMS: &str = "AWS_REQUEST_CHECKSUM_CALCULATION";

fn merger(cluster: &Cluster, s3: &S3Proxy) -> Launch {
    hasty(through(s3, cluster.launch())).flag("--upkeep-memory", "48MiB")
}

fn is_merged(cluster: &Cluster) -> bool {
    !cluster.objects().iter().any(|object| object.location.as_ref().starts_with("ingest/"))
}

/// The deletion that follows a completion shows that the segment has taken the place of its inputs.
fn await_segment_in_parts(s3: &S3Proxy) {
    eventually("a segment has come in parts, and its inputs are deleted", || {
        let mut later = s3.requests().into_iter().skip_while(|it| !(it.starts_with("POST") && it.contains("uploadId")));
        later.any(|request| request.contains("?delete"))
    });
}

fn errors(agent: &Agent) -> f64 {
    agent.metric("virga_bucket_errors_total", &[])
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn every_kind_of_request_waits_out_a_slow_down_and_no_segment_is_abandoned() {
    // A part is refused for longer than other requests may take.
    const KINDS: [(&str, &str, u64); 8] = [
        ("PUT ", "/cluster.json", 3),
        ("PUT ", "/ingest/", 3),
        ("GET ", "/ingest/", 3),
        ("GET ", "list-type", 3),
        ("POST ", "?uploads", 3),
        ("PUT ", "partNumber=2", 12),
        ("POST ", "uploadId", 3),
        ("POST ", "?delete", 3),
    ];
    let (cluster, first_seen) = (Cluster::new(), Arc::<Mutex<HashMap<usize, Instant>>>::default());
    let (s3, seen) = (cluster.s3_proxy(), first_seen.clone());
    s3.refuse_by(move |head| {
        let line = head.lines().next()?;
        let kind = KINDS.iter().position(|(method, text, _)| line.starts_with(method) && line.contains(text))?;
        let since = seen.lock().unwrap().entry(kind).or_insert_with(Instant::now).elapsed();
        (since.as_secs() < KINDS[kind].2).then_some((503, "SlowDown", "Please reduce your request rate."))
    });
    let writer = idle(through(&s3, cluster.launch())).start();
    write_for_parts(&mut writer.client(), "t");
    let written = writer.client().fetch_all("t", 0);
    assert_eq!(errors(&writer), 0.0);
    writer.terminate();

    let merger = merger(&cluster, &s3).start();
    await_segment_in_parts(&s3);
    eventually("all is merged", || is_merged(&cluster));
    eventually("every kind has been refused", || first_seen.lock().unwrap().len() == KINDS.len());
    assert!(merger.client().fetch_all("t", 0) == written);
    assert_eq!(errors(&merger), 0.0, "{}", merger.log());
    assert!(!s3.requests().iter().any(|request| request.starts_with("DELETE ") && request.contains("uploadId")));
}

/// As R2 and Google Cloud Storage do.
#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_store_that_takes_one_write_a_second_to_a_key_is_healthy() {
    let (cluster, refused) = (Cluster::new(), Arc::<Mutex<HashSet<String>>>::default());
    let (s3, noted, mut written) = (cluster.s3_proxy(), refused.clone(), HashMap::<String, Instant>::new());
    s3.refuse_by(move |head| {
        let key = head.strip_prefix("PUT ")?.split(' ').next()?;
        if written.get(key).is_some_and(|last| last.elapsed() < Duration::from_secs(1)) {
            noted.lock().unwrap().insert(key.into());
            return Some((429, "TooManyRequests", "Reduce your concurrent request rate for the same object."));
        }
        written.insert(key.into(), Instant::now());
        None
    });
    let agent = hasty(through(&s3, cluster.launch())).flag("--put-budget", 0).start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    eventually("the mark is rewritten within a second", || {
        client.produce("t", 0, Batch::of(["x"])).unwrap();
        refused.lock().unwrap().iter().any(|key| key.ends_with("/mark.json"))
    });
    eventually("the ingest objects are merged and deleted", || is_merged(&cluster));
    assert_eq!(errors(&agent), 0.0, "{}", agent.log());
    agent.terminate();

    Report::of(through(&s3, doctor(&cluster))).passes(&["bucket", "conditional_put", "multipart_upload", "pairing"]);
    // The other keys, whose PUTs are timed, were each written once.
    assert!(refused.lock().unwrap().iter().filter(|key| key.contains("/doctor/")).count() <= 2);
}

/// As Garage 1 does.
#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_store_that_refuses_the_checksum_on_multipart_uploads_needs_the_standard_setting() {
    const REFUSAL: (u16, &str, &str) = (400, "InvalidRequest", "Bad request: invalid checksum algorithm");
    let cluster = Cluster::new();
    let s3 = cluster.s3_proxy();
    s3.refuse_by(|head| head.contains("x-amz-checksum-algorithm: CRC64NVME").then_some(REFUSAL));
    let writer = idle(through(&s3, cluster.launch())).start();
    write_for_parts(&mut writer.client(), "t");
    let written = writer.client().fetch_all("t", 0);
    writer.terminate();

    let advice = format!("{CHECKSUMS}=when_required");
    let report = Report::of(through(&s3, doctor(&cluster)));
    report.passes(&["bucket"]).says("multipart_upload", "failed", &["invalid checksum algorithm", &advice]);
    let hampered = merger(&cluster, &s3).start();
    eventually("the log has the way round", || hampered.log().contains(&advice));
    hampered.terminate();

    // Without a checksum, the signature must cover each body.
    s3.refuse_by(|head| {
        (head.to_lowercase().contains("crc64nvme") || head.starts_with("PUT ") && head.contains("UNSIGNED-PAYLOAD"))
            .then_some(REFUSAL)
    });
    Report::of(through(&s3, doctor(&cluster))).says("bucket", "failed", &["cannot write", &advice]);
    assert_refused(merger(&cluster, &s3).env(CHECKSUMS, "never"), &[CHECKSUMS, "when_required"]);
    let merger = merger(&cluster, &s3).env(CHECKSUMS, "WHEN_REQUIRED").start();
    await_segment_in_parts(&s3);
    assert!(merger.client().fetch_all("t", 0) == written);
    Report::of(through(&s3, doctor(&cluster)).env(CHECKSUMS, "when_required")).passes(&["bucket", "multipart_upload"]);
}

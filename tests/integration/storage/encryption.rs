//! Encryption at rest, on LocalStack, which keeps what each object was written with.

use std::collections::BTreeSet;
use std::process::Command;

use regex::Regex;

use super::{hasty, idle, write_for_parts};
use crate::support::{Cluster, Database, Launch, Process, eventually, free_address, provided, repository, run};

const START: &str = r#"source "$1/install.sh"; source "$1/start.sh"; begin_run; start_localstack "$2"; echo up; wait"#;
const OWN_KEY: &str = "arn:aws:kms:us-east-1:000000000000:key/11111111-1111-1111-1111-111111111111";
/// So that an object that was written without asking shows.
const BUCKET_DEFAULT: &str = "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault>\
    <SSEAlgorithm>aws:kms</SSEAlgorithm>\
    <KMSMasterKeyID>arn:aws:kms:us-east-1:000000000000:key/22222222-2222-2222-2222-222222222222</KMSMasterKeyID>\
    </ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>";

fn s3(url: &str, options: &[&str]) -> String {
    let user = format!("{}:{}", provided("AWS_ACCESS_KEY_ID"), provided("AWS_SECRET_ACCESS_KEY"));
    run(Command::new("curl")
        .args(["--disable", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3"])
        .args(["--user", &user, url])
        .args(options))
    .success()
}

fn check(endpoint: &str, flags: &[(&str, &str)], headers: &[&str]) {
    let cluster = Cluster::new();
    let bucket = format!("{endpoint}/{}", cluster.bucket);
    s3(&bucket, &["--request", "PUT"]);
    s3(&format!("{bucket}?encryption="), &["--request", "PUT", "--header", "Content-Type:", "--data", BUCKET_DEFAULT]);
    let encrypting = |launch: Launch| {
        flags.iter().fold(launch.env("AWS_ENDPOINT_URL", endpoint), |launch, (name, value)| launch.flag(name, value))
    };
    // Each object's key, and its tag, which has a dash if it came in parts.
    let objects = || {
        let (listing, object) = (s3(&bucket, &[]), Regex::new("<Key>(.*?)</Key>.*?<ETag>(.*?)</ETag>").unwrap());
        Vec::from_iter(object.captures_iter(&listing).map(|found| (found[1].to_owned(), found[2].contains('-'))))
    };

    let writer = encrypting(idle(cluster.launch())).with_default_latency().start();
    let mut client = writer.client();
    write_for_parts(&mut client, "t");
    let by_topic = writer.metric("virga_path_requests_total", &[("reason", "topic")]);
    assert!(by_topic > 0.0, "a cluster that is founded with --sse keeps records out of the database");
    writer.kill();
    let keeping = hasty(cluster.launch()).without("VIRGA_BACKUP").without("VIRGA_BACKUP_KEEP");
    let keeper = encrypting(keeping).flag("--delete-after", "1h").flag("--upkeep-memory", "48MiB").start();
    eventually("a segment is written in parts", || objects().iter().any(|(_, is_in_parts)| *is_in_parts));
    keeper.client().create_topic("more", 1);
    eventually("the journal is backed up", || objects().iter().any(|(key, _)| key.starts_with("backups/journal")));
    eventually("a mark is left", || objects().iter().any(|(key, _)| key == "mark.json"));
    assert_eq!(keeper.client().fetch_all("t", 0).len(), 8);
    assert!(keeper.terminate().success());
    encrypting(Cluster { database: Database::new(), bucket: cluster.bucket.clone() }.restore()).run().success();

    let mut kinds = BTreeSet::new();
    for (key, _) in objects() {
        let described = s3(&format!("{bucket}/{key}"), &["--head"]);
        assert!(headers.iter().all(|header| described.contains(header)), "{key}: {described}");
        kinds.insert(key.split('/').next().unwrap().to_owned());
    }
    assert_eq!(Vec::from_iter(kinds), ["backups", "cluster.json", "generations", "ingest", "mark.json", "segments"]);
}

#[test]
#[ignore = "needs PostgreSQL and LocalStack; run tests/run"]
fn every_kind_of_object_is_written_as_asked() {
    let address = free_address();
    let mut start = Command::new("bash");
    start.args(["-c", START, "localstack"]).arg(repository("localstack/services")).arg(address.port().to_string());
    let mut localstack = Process::spawn(&mut start);
    eventually("LocalStack is up", || {
        localstack.assert_running();
        localstack.stdout().contains("up")
    });
    let endpoint = format!("http://{address}");
    check(&endpoint, &[("--sse", "s3")], &["x-amz-server-side-encryption: AES256"]);
    check(&endpoint, &[("--sse", "kms"), ("--sse-kms-key", OWN_KEY)], &["encryption: aws:kms", OWN_KEY]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_agent_that_cannot_encrypt_as_asked_does_not_start() {
    let cluster = Cluster::new();
    let keyless = cluster.launch().flag("--sse-kms-key", OWN_KEY).run();
    assert!(!keyless.status.success() && keyless.stderr.contains("needs --sse kms"), "{keyless:?}");
    // This MinIO has no key service.
    let refused = cluster.launch().flag("--sse", "kms").run();
    assert!(!refused.status.success() && refused.stderr.contains("KMS"), "{refused:?}");
    assert!(cluster.objects().is_empty());
}

//! `virga doctor`, against stores and agents that really have each fault.

mod agents;
mod bucket;
mod database;

use serde_json::Value;

use crate::support::{Cluster, Launch};

pub fn doctor(cluster: &Cluster) -> Launch {
    cluster.point(Launch::new(&["doctor"]))
}

pub struct Report(Vec<Value>);

impl Report {
    /// Also checks what holds for every report.
    #[track_caller]
    pub fn of(launch: Launch) -> Self {
        let exit = launch.arg("--json").run();
        let report: Value = serde_json::from_str(&exit.stdout).unwrap_or_else(|_| panic!("{exit:?}"));
        let findings = report["findings"].as_array().unwrap().clone();
        let is_healthy = findings.iter().all(|finding| finding["status"] != "failed");
        assert_eq!((exit.status.code(), &report["healthy"]), (Some((!is_healthy).into()), &is_healthy.into()));
        assert!(findings.iter().all(|it| (it["status"] == "ok") == it["fix"].is_null()), "{report:#}");
        let mut checks = Vec::from_iter(findings.iter().map(|finding| &finding["check"]));
        checks.dedup();
        assert_eq!(checks.len(), 16, "{report:#}");
        assert!(!exit.stdout.contains("secret") && !exit.stderr.contains("secret"), "{exit:?}");
        Self(findings)
    }

    /// One of the check's findings has this status, and all these phrases in its message or fix.
    #[track_caller]
    pub fn says(&self, check: &str, status: &str, phrases: &[&str]) -> &Self {
        let fits = |finding: &Value| {
            let text = ["message", "fix"].map(|part| finding[part].as_str().unwrap_or_default()).join("\n");
            finding["check"] == check && finding["status"] == status && phrases.iter().all(|it| text.contains(it))
        };
        assert!(self.0.iter().any(fits), "{check} {status} {phrases:?} in {:#}", Value::from(self.0.clone()));
        self
    }

    #[track_caller]
    pub fn passes(&self, checks: &[&str]) -> &Self {
        checks.iter().fold(self, |report, check| report.says(check, "ok", &[]))
    }
}

/// A cluster whose stores an agent has bound, and left.
fn founded() -> Cluster {
    let cluster = Cluster::new();
    cluster.start().terminate();
    cluster
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn it_creates_nothing_before_the_first_agent_and_leaves_nothing_after() {
    let cluster = Cluster::new();
    Report::of(doctor(&cluster).arg("--create-bucket"))
        .says("bucket", "unchecked", &["does not exist yet"])
        .says("pairing", "ok", &["first agent"])
        .says("addresses", "unchecked", &["no agent"]);
    Report::of(doctor(&cluster)).says("bucket", "failed", &["does not exist", "--create-bucket"]);
    assert_eq!(cluster.number("SELECT count(*) FROM pg_namespace WHERE nspname = 'virga'"), 0);

    cluster.start().terminate();
    let rows = "SELECT xmin FROM virga.cluster UNION ALL SELECT xmin FROM virga.journal";
    let before = (cluster.objects(), cluster.sql(rows));
    Report::of(doctor(&cluster)).passes(&["bucket", "conditional_put", "lifecycle", "versioning", "pairing"]);
    assert_eq!((cluster.objects(), cluster.sql(rows)), before);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn it_suggests_not_pacing_puts_that_are_free() {
    let cluster = founded();
    Report::of(doctor(&cluster)).says("bucket_latency", "warning", &["--put-budget 0"]);
    assert!(!doctor(&cluster).flag("--put-budget", 0).run().success().contains("--put-budget"));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn people_get_a_line_for_each_finding_and_fix() {
    let cluster = founded();
    let text = doctor(&cluster).run().success();
    assert!(text.contains("\nok         pairing ") && text.contains(" failed: 0, "), "{text}");

    let exit = doctor(&cluster).flag("--metadata-schema", "other").run();
    let (_, failure) = exit.stdout.split_once("\nfailed     pairing ").unwrap();
    assert!(failure.lines().nth(1).unwrap().trim_start().starts_with("Fix: give --metadata"), "{failure}");
    assert_eq!(exit.status.code(), Some(1));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn strangers_and_a_superseded_database_are_told_apart() {
    let (ours, theirs) = (founded(), founded());
    Report::of(doctor(&ours).flag("--metadata", theirs.database.url())).says(
        "pairing",
        "failed",
        &["another database"],
    );
    let elsewhere = format!("s3://{}/elsewhere", ours.bucket);
    Report::of(doctor(&ours).flag("--bucket", elsewhere)).says("pairing", "failed", &["another bucket"]);
    ours.write_object("generations/1", b"a restore".into());
    Report::of(doctor(&ours)).says("pairing", "failed", &["superseded"]);
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run"]
fn a_wrong_clock_is_found_and_blamed() {
    let (cluster, machine) = (founded(), crate::faults::machine::Machine::new());
    Report::of(machine.host(doctor(&cluster))).passes(&["database_clock", "bucket_clock"]);
    for (seconds, side) in [(120, "behind"), (-120, "ahead of")] {
        machine.skew_clock(seconds);
        Report::of(machine.host(doctor(&cluster))).says("database_clock", "failed", &[side, "synchronize"]).says(
            "bucket_clock",
            "warning",
            &[side, "synchronize"],
        );
    }
}

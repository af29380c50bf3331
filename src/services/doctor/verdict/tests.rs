//! The cases that are hard to set up for real.

use super::{addresses, clocks, database, policies};
use crate::io::bucket::{BucketError, Policies, Rule};
use crate::io::metastore::Standby;
use crate::runtime::clock::Lead;
use crate::services::doctor::Status::{self, Failed, Unchecked, Warning};
use crate::services::doctor::probe::{AgentProbes, Answer, Probe};

const FINE: Status = Status::Ok;

/// The statuses of lifecycle and versioning, in a versioned bucket.
fn with_rules(location: &str, rules: Vec<Rule>) -> Vec<Status> {
    let policies = Policies { rules: Ok(rules), is_versioned: Ok(true) };
    policies::judge(&location.parse().unwrap(), Some(&policies)).iter().map(|finding| finding.status).collect()
}

fn tidy(prefix: &str) -> Rule {
    Rule { prefix: prefix.into(), expires_old_versions: true, aborts_uploads: true, ..Rule::default() }
}

#[test]
fn a_rule_counts_if_its_prefix_meets_the_cluster_s_keys() {
    for (location, prefix, status) in [
        ("s3://b/virga", "", Failed),
        ("s3://b/virga", "vir", Failed),
        ("s3://b/virga", "virga/segments/ab/", Failed),
        ("s3://b/virga", "virga/tables/", Failed),
        ("s3://b/virga", "virga/cluster.json", Failed),
        ("s3://b/virga", "virga/cluster.json.old", FINE),
        ("s3://b/virga", "virga-old/", FINE),
        ("s3://b/virga", "ingest/", FINE),
        ("s3://b", "ingest/", Failed),
        ("s3://b", "logs/", FINE),
    ] {
        let expiry = Rule { prefix: prefix.into(), expires: true, ..Rule::default() };
        assert_eq!(with_rules(location, vec![expiry, tidy("")]), [status, FINE], "{location} {prefix}");
    }
}

#[test]
fn archiving_fails_and_a_cooler_class_warns() {
    for (classes, status) in
        [(&["STANDARD_IA", "DEEP_ARCHIVE"][..], Failed), (&["GLACIER"], Failed), (&["GLACIER_IR"], Warning)]
    {
        let rule = Rule { moves_to: classes.iter().map(ToString::to_string).collect(), ..tidy("") };
        assert_eq!(with_rules("s3://b", vec![rule]), [status, FINE]);
    }
}

#[test]
fn tidying_rules_must_cover_everything() {
    for partial in [tidy("virga/ingest/"), tidy("other/"), Rule { is_by_size: true, ..tidy("") }] {
        assert_eq!(with_rules("s3://b/virga", vec![partial]), [FINE, Warning, Warning]);
    }
    let unread = Policies { rules: Err(BucketError::Denied), is_versioned: Ok(true) };
    let findings = policies::judge(&"s3://b".parse().unwrap(), Some(&unread));
    assert_eq!([findings[0].status, findings[1].status], [Unchecked, Warning]);
}

#[test]
fn standbys_are_counted_against_the_setting() {
    let (yes, no) = (Some(true), Some(false));
    for (names, states, status) in [
        ("ANY 2 (a, b, c)", &[yes][..], Failed),
        ("2(a, b)", &[yes, no], Failed),
        ("first 2 (a, b)", &[None], Failed),
        ("ANY 2 (a, b, c)", &[yes, yes, yes], FINE),
        ("\"a (old)\", b", &[yes], FINE),
        ("a, b", &[yes, no], Warning),
        ("", &[None], Warning),
    ] {
        let standbys = Vec::from_iter(states.iter().map(|state| Standby { name: "a".into(), is_synchronous: *state }));
        assert_eq!(database::standby(names, &standbys, 1).status, status, "{names}");
    }
}

#[test]
fn the_clock_that_stands_alone_is_blamed() {
    for (database, bucket, status, blamed) in [
        (60_000, Some(59_000), Failed, "this machine's clock"),
        (-60_000, Some(0), Failed, "the clock of the database's"),
        (60_000, Some(-60_000), Failed, "the clocks of"),
        (60_000, None, Failed, "the clocks of"),
        (1_500, Some(0), Warning, "the clocks of"),
    ] {
        let finding = clocks::of_database(Lead { millis: database }, bucket.map(|millis| Lead { millis }));
        assert!(finding.status == status && finding.fix.as_ref().unwrap().contains(blamed), "{finding:?}");
    }
    let finding = clocks::of_bucket(Lead { millis: 60_000 }, Some(Lead { millis: 3 }));
    assert!(finding.fix.unwrap().contains("the clock of the bucket's"));
}

#[test]
fn agents_may_share_a_listener_but_not_a_peer_port_nor_be_alone_on_loopback() {
    let agent = |listener: &str, peer: &str| {
        let probe = |listener, address: &str| Probe { listener, address: address.into(), answer: Answer::Open };
        AgentProbes {
            is_healthy: true,
            stalls: None,
            probes: vec![probe(Some("main".into()), listener), probe(None, peer)],
        }
    };
    for (second, status) in [
        (agent("balancer:1", "b:2"), FINE),
        (agent("b:1", "a:2"), Failed),
        (agent("[::1]:1", "b:2"), Warning),
        (AgentProbes { is_healthy: false, ..agent("b:1", "b:2") }, Warning),
        (AgentProbes { is_healthy: true, stalls: None, probes: Vec::new() }, Unchecked),
    ] {
        let findings = addresses::judge(&[agent("balancer:1", "a:2"), second]);
        assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.status)), [status], "{findings:?}");
    }
}

use super::{configs, named};
use crate::pure::config::Operation::{self, Append, Delete, Set, Subtract};
use crate::pure::config::broker::validate_cluster;
use crate::pure::config::{Alteration, Configs, InvalidConfig, TopicConfig, altered_cluster};

fn validate_topic(topic: &Configs) -> Result<(), InvalidConfig> {
    TopicConfig { topic, cluster: &Configs::new() }.validate()
}

const THROTTLED: &str = "leader.replication.throttled.replicas";
const RATIO: &str = "min.cleanable.dirty.ratio";

/// `expected` is "accepted", or a part of the refusal's debug form.
#[track_caller]
fn check<T>(outcome: Result<T, InvalidConfig>, expected: &str) {
    let verdict = outcome.map_or_else(|invalid| format!("{invalid:?}"), |_| "accepted".to_owned());
    assert!(verdict.contains(expected), "expected {expected}, got {verdict}");
}

#[test]
fn values_are_refused_or_spelled_back() {
    let cases = [
        ("cleanup.policy", " ", Some("")),
        ("cleanup.policy", "delete,delete", Some("delete")),
        ("cleanup.policy", " compact , delete ", Some("compact,delete")),
        ("cleanup.policy", "delete,", None),
        ("cleanup.policy", "Delete", None),
        ("retention.ms", " +05 ", Some("5")),
        ("retention.ms", "", None),
        ("retention.ms", "-2", None),
        ("retention.ms", "9223372036854775808", None),
        ("retention.bytes", "-7", Some("-7")),
        ("max.message.bytes", "2147483648", None),
        ("segment.bytes", "1048575", None),
        ("preallocate", " TRUE", Some("true")),
        ("preallocate", "1", None),
        ("compression.type", " gzip ", Some("gzip")),
        ("compression.type", "none", None),
        ("compression.gzip.level", "0", None),
        ("local.retention.ms", "999999999999", Some("999999999999")),
        ("remote.storage.enable", "true", None),
        (RATIO, "1", Some("1.0")),
        (RATIO, "1e-4", Some("1.0E-4")),
        (RATIO, ".5f", Some("0.5")),
        (RATIO, "1.01", None),
        (THROTTLED, "*", Some("*")),
        (THROTTLED, "0:1, 1:2", Some("0:1,1:2")),
        (THROTTLED, "0:1,,", Some("0:1,,")),
        (THROTTLED, "*,0:1", None),
        (THROTTLED, "0", None),
        // Kafka accepts this.
        (RATIO, "NaN", None),
    ];
    for (name, text, expected) in cases {
        let topic = configs(&[(name, text)]);
        let describe = |()| named(TopicConfig { topic: &topic, cluster: &configs(&[]) }.describe(), name).value;
        assert_eq!(validate_topic(&topic).ok().and_then(describe).as_deref(), expected, "{name}={text}");
    }
}

#[test]
fn refusals_say_what_to_do() {
    let refusal = |name: &str, text: &str| validate_topic(&configs(&[(name, text)])).unwrap_err().to_string();
    assert_eq!(refusal("retenton.ms", "1"), r#""retenton.ms" is not a topic config; did you mean retention.ms?"#);
    assert!(refusal("message.max.bytes", "1").ends_with("did you mean max.message.bytes?"));
    assert_eq!(refusal("colour\n", "1"), r#""colour\n" is not a topic config"#);
    assert_eq!(refusal("preallocate", "yes"), r#"preallocate must be true or false, not "yes""#);
    assert_eq!(refusal(THROTTLED, &",".repeat(32_768)), format!("the value of {THROTTLED} is longer than 32767 bytes"));
    assert!(refusal(&"é".repeat(100_000), "1").len() < 200);
}

#[test]
fn compaction_lags_must_agree_across_layers() {
    let topic = configs(&[("min.compaction.lag.ms", "20")]);
    let under = |most| {
        TopicConfig { topic: &topic, cluster: &configs(&[("log.cleaner.max.compaction.lag.ms", most)]) }.validate()
    };
    check(under("20"), "accepted");
    check(under("19"), r#"Config("min.compaction.lag.ms (20) cannot exceed"#);
}

#[test]
fn operations() {
    let cases = [
        (None, Set, "compact", Some("compact")),
        (Some("compact"), Delete, "", None),
        (None, Append, "compact", Some("delete,compact")),
        (Some("compact"), Append, "compact,delete", Some("compact,delete")),
        (Some(""), Append, "compact", Some("compact")),
        (Some("delete,compact"), Subtract, "delete", Some("compact")),
        (None, Subtract, "compact", Some("delete")),
        (None, Subtract, "delete", Some("")),
    ];
    for (before, operation, text, after) in cases {
        let holding = |name, list: Option<&str>| configs(list.map(|list| (name, list)).as_slice());
        let alter = |name| [Alteration { name, operation, value: Some(text) }];
        let (topic, cluster) = (holding("cleanup.policy", before), holding("log.cleanup.policy", before));
        let on_topic = TopicConfig { topic: &topic, cluster: &configs(&[]) }.altered(&alter("cleanup.policy"));
        assert_eq!(on_topic, Ok(holding("cleanup.policy", after)));
        assert_eq!(altered_cluster(&cluster, &alter("log.cleanup.policy")), Ok(holding("log.cleanup.policy", after)));
    }
}

#[test]
fn bad_alterations() {
    let none = configs(&[]);
    let alter = |alterations: &[_]| TopicConfig { topic: &none, cluster: &none }.altered(alterations);
    let one = |operation, name, value| Alteration { name, operation, value };
    check(alter(&[one(Delete, "unknown", None)]), "accepted");
    check(alter(&[one(Set, "unknown", Some("1"))]), "Config(");
    check(alter(&[one(Append, "retention.ms", Some("1"))]), "Config(");
    check(alter(&[one(Append, "cleanup.policy", Some(""))]), "Config(");
    check(alter(&[one(Set, "retention.ms", None)]), "Request(");
    check(alter(&[one(Set, "retention.ms", Some("1")), one(Delete, "retention.ms", None)]), "Request(");
    check(Operation::try_from(4), "Request(");
    assert_eq!([0, 1, 2, 3].map(|code| Operation::try_from(code).unwrap()), [Set, Delete, Append, Subtract]);
}

#[test]
fn cluster_defaults() {
    let cases: &[(&[(&str, &str)], &str)] = &[
        (&[("log.retention.ms", "-5")], "accepted"),
        (&[("log.retention.ms", "0")], r#"Request("log.retention.ms must be"#),
        (&[("message.max.bytes", "-1")], r#"Request("message.max.bytes must be"#),
        (&[("log.retention.hours", "1")], r#"Request("log.retention.hours is read-only"#),
        (&[("log.local.retention.ms", "99999999999")], r#"Request("log.local.retention.ms cannot exceed"#),
        (&[("log.local.retention.bytes", "-1")], "accepted"),
        (&[("log.local.retention.bytes", "-1"), ("log.retention.bytes", "5")], "cannot exceed"),
        (&[("log.remote.copy.lag.ms", "99999999999")], r#"Request("log.remote.copy.lag.ms cannot exceed"#),
        // Kafka accepts these, and then ignores the first and fails on every topic's configs after the others.
        (&[("retention.ms", "1")], "did you mean log.retention.ms?"),
        (&[("log.flush.interval.ms", "-1")], "Request("),
        (&[("log.cleaner.min.compaction.lag.ms", "11"), ("log.cleaner.max.compaction.lag.ms", "10")], "Request("),
    ];
    for (cluster, expected) in cases {
        check(validate_cluster(&configs(cluster)), expected);
    }
}

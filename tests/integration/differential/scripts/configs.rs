//! The configs of topics and brokers.

use parking_lot::{RwLock, RwLockReadGuard};

use super::*;

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const LOGGER: i8 = 8;
const CLIENT_METRICS: i8 = 16;
const GROUP: i8 = 32;

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

/// A default that the other tests on the shared Kafka cannot feel, and the topic config that inherits it.
const HARMLESS: &str = "log.segment.delete.delay.ms";
const INHERITOR: &str = "file.delete.delay.ms";

/// All plays share the cluster-wide defaults. Whoever changes them holds this, and puts them back.
static DEFAULTS: RwLock<()> = RwLock::new(());

pub fn steady_defaults() -> RwLockReadGuard<'static, ()> {
    DEFAULTS.read()
}

fn show<const N: usize>(s: &mut Stage, case: &str, kind: i8, name: &str, keys: [&str; N]) {
    s.settle();
    ask!(s, case, DescribeConfigsRequest {
        include_synonyms: true, resources: [{ resource_type: kind, resource_name: name, configuration_keys: keys }]
    });
}

pub fn describe_configs(s: &mut Stage) {
    let _steady = steady_defaults();
    let topic = s.topic_with("t", 1, &[("cleanup.policy", "compact"), ("retention.ms", "1000")]);
    let describe = |kind: i8, name: &str| {
        request!(DescribeConfigsRequest {
            resources: [{ resource_type: kind, resource_name: name, configuration_keys: null }]
        })
    };
    for (case, kind, name) in [
        ("a topic", TOPIC, topic.as_ref()),
        ("an unknown topic", TOPIC, &s.name("missing")),
        ("an illegal name", TOPIC, "no good"),
        ("the cluster", BROKER, ""),
        ("the broker", BROKER, "1"),
        ("another broker", BROKER, "77"),
        ("a broker that is no number", BROKER, "one"),
        ("the loggers", LOGGER, "1"),
        ("the loggers of no broker", LOGGER, ""),
        ("client metrics", CLIENT_METRICS, &s.name("metrics")),
        ("a group", GROUP, &s.name("group")),
        ("a group without a name", GROUP, ""),
        ("an unknown type", 3, "what"),
    ] {
        s.ask(case, &describe(kind, name));
    }
    let group = s.name("configured");
    s.client.configure_group(
        &group,
        &[("share.delivery.count.limit", "7"), ("share.auto.offset.reset", "by_duration:PT1H")],
    );
    s.settle();
    ask!(s, "a group with configs", describe(GROUP, &group), { include_synonyms: true });
    ask!(s, "synonyms", describe(TOPIC, &topic.name), {
        include_synonyms: true, include_documentation: s.version >= 3
    });
    show(s, "some keys", TOPIC, &topic.name, ["retention.ms", "segment.ms", "no.such.key"]);
    show(s, "no keys", TOPIC, &topic.name, []);
    show(s, "a broker's synonyms", BROKER, "1", ["log.retention.ms", "message.max.bytes", "node.id"]);
    ask!(s, "a repeat", DescribeConfigsRequest {
        resources: [{ resource_type: TOPIC, resource_name: topic }, { resource_type: TOPIC, resource_name: topic }]
    });
}

/// What both ways of altering refuse, as the case, the resource, and a config with its value.
fn refusals(s: &Stage, topic: &Topic) -> [(&'static str, i8, String, &'static str, &'static str); 19] {
    [
        ("a typo", TOPIC, topic.name.clone(), "retention.sm", "1"),
        ("a wrong type", TOPIC, topic.name.clone(), "retention.ms", "soon"),
        ("out of range", TOPIC, topic.name.clone(), "segment.bytes", "1"),
        ("an unknown topic", TOPIC, s.name("missing"), "retention.ms", "1"),
        ("an illegal name", TOPIC, "no good".into(), "retention.ms", "1"),
        ("an empty name", TOPIC, String::new(), "retention.ms", "1"),
        ("an unknown type", 3, "what".into(), "retention.ms", "1"),
        ("a read-only default", BROKER, String::new(), "node.id", "2"),
        ("a default of the wrong type", BROKER, String::new(), HARMLESS, "soon"),
        ("an unknown default", BROKER, String::new(), "no.such.config", "1"),
        ("a default without meaning here", BROKER, String::new(), "num.io.threads", "9"),
        ("one broker", BROKER, "1".into(), HARMLESS, "1"),
        ("another broker", BROKER, "77".into(), HARMLESS, "1"),
        ("a group", GROUP, s.name("group"), "consumer.session.timeout.ms", "50000"),
        ("a typo for a group", GROUP, s.name("group"), "share.auto.offset.rest", "earliest"),
        ("out of a group's range", GROUP, s.name("group"), "share.record.lock.duration.ms", "14999"),
        ("a bad duration", GROUP, s.name("group"), "share.auto.offset.reset", "by_duration:1h"),
        ("an internal dead-letter topic", GROUP, s.name("group"), "errors.deadletterqueue.topic.name", "__letters"),
        ("a group without a name", GROUP, String::new(), "share.isolation.level", "read_committed"),
    ]
}

pub fn alter_configs(s: &mut Stage) {
    let topic = s.topic_with("t", 1, &[("retention.ms", "1000")]);
    let alter = |kind: i8, resource: &str, name: &str, value: &str| {
        request!(AlterConfigsRequest {
            resources: [{ resource_type: kind, resource_name: resource, configs: [{ name: name, value: value }] }]
        })
    };
    s.ask("replacing", &alter(TOPIC, &topic.name, "segment.ms", "5000"));
    ask!(s, "validate_only", alter(TOPIC, &topic.name, "segment.ms", "6000"), { validate_only: true });
    for (case, kind, resource, name, value) in refusals(s, &topic) {
        let mut request = request!(alter(kind, &resource, name, value), { validate_only: kind != TOPIC });
        if (kind, resource.as_str()) == (BROKER, "") {
            // Kafka refuses whatever would drop this default.
            request.resources[0]
                .configs
                .extend(alter(kind, "", "min.insync.replicas", "1").resources.remove(0).configs);
        }
        s.ask(case, &request);
    }
    ask!(s, "a null value", AlterConfigsRequest {
        resources: [{ resource_type: TOPIC, resource_name: topic, configs: [{ name: "segment.ms", value: null }] }]
    });
    // A repeated resource cannot be judged: Kafka never answers it.
    ask!(s, "a repeated config", AlterConfigsRequest {
        resources: [{
            resource_type: TOPIC, resource_name: topic,
            configs: [{ name: "segment.ms", value: "1" }, { name: "segment.ms", value: "2" }]
        }]
    });
    show(s, "only the good change", TOPIC, &topic.name, ["retention.ms", "segment.ms"]);
    ask!(s, "clearing", AlterConfigsRequest { resources: [{ resource_type: TOPIC, resource_name: topic }] });
    show(s, "after clearing", TOPIC, &topic.name, ["segment.ms"]);
}

pub fn incremental_alter_configs(s: &mut Stage) {
    let topic = s.topic_with("t", 1, &[("retention.ms", "1000"), ("segment.ms", "1000")]);
    let alter = |kind: i8, resource: &str, operation: i8, name: &str, value: &str| {
        request!(IncrementalAlterConfigsRequest {
            resources: [{
                resource_type: kind, resource_name: resource,
                configs: [{ name: name, config_operation: operation, value: value }]
            }]
        })
    };
    for (case, operation, name, value) in [
        ("setting", SET, "max.message.bytes", "100"),
        ("deleting", DELETE, "segment.ms", ""),
        ("deleting what is not set", DELETE, "flush.ms", ""),
        ("deleting a typo", DELETE, "retention.sm", ""),
        ("appending", APPEND, "cleanup.policy", "compact"),
        ("appending again", APPEND, "cleanup.policy", "compact"),
        ("appending a bad item", APPEND, "cleanup.policy", "shred"),
        ("appending to a number", APPEND, "retention.ms", "1"),
        ("subtracting", SUBTRACT, "cleanup.policy", "delete"),
        ("subtracting what is not there", SUBTRACT, "cleanup.policy", "shred"),
        ("an unknown operation", 9, "retention.ms", "1"),
    ] {
        s.ask(case, &alter(TOPIC, &topic.name, operation, name, value));
        show(s, &format!("after {case}"), TOPIC, &topic.name, [name]);
    }
    s.ask("subtracting with spaces", &alter(TOPIC, &topic.name, SUBTRACT, "cleanup.policy", " compact"));
    s.settle();
    let described = s.call(&request!(DescribeConfigsRequest {
        resources: [{ resource_type: TOPIC, resource_name: topic, configuration_keys: ["cleanup.policy"] }]
    }));
    s.compare("the list after subtracting with spaces", &described.results[0].configs[0].value);
    ask!(s, "validate_only", alter(TOPIC, &topic.name, SET, "retention.ms", "2000"), { validate_only: true });
    for (case, kind, resource, name, value) in refusals(s, &topic) {
        ask!(s, case, alter(kind, &resource, SET, name, value), { validate_only: kind != TOPIC });
    }
    for (case, second) in [("one good and one bad", "segment.bytes"), ("a repeated config", "retention.ms")] {
        ask!(s, case, IncrementalAlterConfigsRequest {
            resources: [{
                resource_type: TOPIC, resource_name: topic,
                configs: [{ name: "retention.ms", value: "3000" }, { name: second, value: "1" }]
            }]
        });
    }
    ask!(s, "a null value", IncrementalAlterConfigsRequest {
        resources: [{ resource_type: TOPIC, resource_name: topic, configs: [{ name: "retention.ms", value: null }] }]
    });
    ask!(s, "a repeated resource", IncrementalAlterConfigsRequest {
        resources: [{ resource_type: TOPIC, resource_name: topic }, { resource_type: TOPIC, resource_name: topic }]
    });
    show(s, "after the refusals", TOPIC, &topic.name, ["retention.ms", "max.message.bytes"]);

    s.ask("deleting what one broker has not set", &alter(BROKER, "1", DELETE, HARMLESS, ""));

    let _alone = DEFAULTS.write();
    for (case, operation) in [("setting a default", SET), ("deleting a default", DELETE)] {
        s.ask(case, &alter(BROKER, "", operation, HARMLESS, "59000"));
        show(s, &format!("the cluster after {case}"), BROKER, "", [HARMLESS]);
        show(s, &format!("the broker after {case}"), BROKER, "1", [HARMLESS]);
        show(s, &format!("a topic after {case}"), TOPIC, &topic.name, [INHERITOR]);
    }
}

pub fn list_config_resources(s: &mut Stage) {
    s.topic("t", 1);
    s.survey("everything", "config_resources", &request!(ListConfigResourcesRequest {}));
    if s.version >= 1 {
        s.survey(
            "topics",
            "config_resources",
            &request!(ListConfigResourcesRequest { resource_types: [TOPIC, TOPIC] }),
        );
        ask!(s, "brokers", ListConfigResourcesRequest { resource_types: [BROKER] });
        ask!(s, "loggers", ListConfigResourcesRequest { resource_types: [LOGGER] });
        ask!(s, "an unknown type", ListConfigResourcesRequest { resource_types: [TOPIC, 3] });
    }
}

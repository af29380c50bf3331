//! Subscriptions to client metrics, and pushing those.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use bytes::Bytes;
use uuid::Uuid;

use super::*;

const CLIENT_METRICS: i8 = 16;

/// A client instance that only a subscription of its own matches.
fn subscribed(s: &mut Stage, short: &str) -> Uuid {
    let (instance, name) = (Uuid::new_v4(), s.name(short));
    let pattern = format!("client_instance_id={}", BASE64_URL_SAFE_NO_PAD.encode(instance.as_bytes()));
    s.client.subscribe_to_metrics(&name, &[("metrics", "a."), ("interval.ms", "200000"), ("match", &pattern)]);
    s.settle();
    instance
}

/// Kafka forgets what its clients have asked whenever any subscription changes, so these scripts take turns.
static SUBSCRIPTIONS: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

pub fn get_telemetry_subscriptions(s: &mut Stage) {
    let _alone = SUBSCRIPTIONS.lock();
    let instance = subscribed(s, "get");
    let mut given = s.call(&request!(GetTelemetrySubscriptionsRequest { client_instance_id: instance }));
    s.compare("the instance keeps its id", &(given.client_instance_id == instance));
    (given.client_instance_id, given.subscription_id) = Default::default();
    s.compare("a subscribed client", &given);
    ask!(s, "asking again too soon", GetTelemetrySubscriptionsRequest { client_instance_id: instance });
    let new = s.call(&request!(GetTelemetrySubscriptionsRequest {}));
    s.compare("a new client", &(new.client_instance_id.is_nil(), new.requested_metrics, new.push_interval_ms));

    let name = s.name("configs");
    for (case, config, value) in [
        ("an interval", "interval.ms", "250000"),
        ("too short an interval", "interval.ms", "99"),
        ("an interval that is no number", "interval.ms", "soon"),
        ("an unknown config", "metric", "a."),
        ("an unknown selector", "match", "client=a"),
        ("no pattern", "match", "client_id"),
        ("a bad pattern", "match", "client_id=("),
    ] {
        let alter = request!(IncrementalAlterConfigsRequest {
            validate_only: true,
            resources: [{ resource_type: CLIENT_METRICS, resource_name: name, configs: [{ name: config, value: value }] }]
        });
        s.ask(case, &alter);
    }
    let name = s.name("get");
    ask!(s, "a subscription", DescribeConfigsRequest {
        include_synonyms: true,
        resources: [{ resource_type: CLIENT_METRICS, resource_name: name, configuration_keys: ["metrics", "interval.ms"] }]
    });
    s.survey(
        "subscriptions",
        "config_resources",
        &request!(ListConfigResourcesRequest { resource_types: [CLIENT_METRICS] }),
    );
}

pub fn push_telemetry(s: &mut Stage) {
    let _alone = SUBSCRIPTIONS.lock();
    let start = |s: &mut Stage| {
        let given = s.call(&request!(GetTelemetrySubscriptionsRequest {}));
        request!(PushTelemetryRequest {
            client_instance_id: given.client_instance_id,
            subscription_id: given.subscription_id
        })
    };
    let push = start(s);
    s.ask("a push", &push);
    s.ask("a push too soon", &push);
    s.ask("the last push", &push.clone().with_terminating(true));
    s.ask("a push after the last", &push.with_terminating(true));
    ask!(s, "no instance", PushTelemetryRequest {});

    let push = start(s);
    s.ask("an unknown subscription", &push.clone().with_subscription_id(push.subscription_id.wrapping_add(1)));
    let again = s.call(&request!(GetTelemetrySubscriptionsRequest { client_instance_id: push.client_instance_id }));
    s.compare("asking again after that", &again.error_code);
    let push = start(s);
    s.ask("an unknown codec", &push.with_compression_type(9));
    let push = start(s);
    s.ask("too many bytes", &push.with_metrics(Bytes::from(vec![0; (1 << 20) + 1])));
}

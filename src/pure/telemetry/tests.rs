use super::otlp::Point;
use super::*;
use crate::pure::config::{Alteration, Configs, InvalidConfig, Operation, client_metrics};
use crate::pure::limits::TELEMETRY_PATTERNS;

fn subscribe(document: &Configs, name: &str, configs: &[(&str, &str)]) -> Result<Configs, InvalidConfig> {
    let set = configs.iter().map(|&(name, value)| Alteration { name, operation: Operation::Set, value: Some(value) });
    client_metrics::altered(document, name, &Vec::from_iter(set), true)
}

fn requested(document: &Configs, client_id: &str) -> Requested {
    let client = ["instance", client_id, "librdkafka", "2.16", "10.0.0.1", "4000"].map(String::from);
    Requested::of(&client, &client_metrics::subscriptions(document))
}

#[test]
fn a_client_gets_all_metrics_and_the_shortest_interval_of_the_subscriptions_that_match_it() {
    let mut document = Configs::new();
    for (name, metrics, interval, patterns) in [
        ("a", "x.,y.", "5000", "client_id=app.*"),
        ("a/match", "z.", "1000", "client_id=app-1, client_software_name=lib.*"),
        ("all", "*", "9000", "client_id=app-2"),
    ] {
        let configs = [("metrics", metrics), ("interval.ms", interval), ("match", patterns)];
        document = subscribe(&document, name, &configs).unwrap();
    }
    for (client_id, metrics, seconds) in
        [("app", &["x.", "y."][..], 5), ("app-1", &["x.", "y.", "z."], 1), ("app-2", &["*"], 5), ("my-app", &[], 300)]
    {
        let requested = requested(&document, client_id);
        assert_eq!(Vec::from_iter(&requested.metrics), metrics, "{client_id}");
        assert_eq!(requested.interval.as_secs(), seconds, "{client_id}");
    }

    let without = subscribe(&document, "a/match", &[]).unwrap();
    assert_eq!(Vec::from_iter(client_metrics::names(&without)), ["a", "all"]);
    assert_ne!(requested(&without, "app-1").id, requested(&document, "app-1").id);
    assert_eq!(requested(&without, "app-2").id, requested(&document, "app-2").id);
}

#[test]
fn patterns_are_counted_over_all_subscriptions() {
    let most = vec!["client_id=a"; TELEMETRY_PATTERNS].join(",");
    let full = subscribe(&Configs::new(), "a", &[("match", &most)]).unwrap();
    assert!(subscribe(&full, "b", &[("match", "client_id=b")]).is_err());
    assert!(subscribe(&full, "a", &[("match", "client_id=b")]).is_ok());
}

#[test]
fn what_is_not_kept_of_a_push_is_counted() {
    let pushed = Pushed::decode(&fuzz::example(20), 1000).unwrap();
    let second = Point { name: "latency".into(), labels: [("node".into(), "1".into())].into(), value: 7.0 };
    assert_eq!((&pushed.points[1], pushed.points.len(), pushed.omitted), (&second, 6, 15));
}

//! Whatever a client pushes, what is kept stays within its bound.

use prost::Message;

use super::otlp::*;
use crate::testing::fuzz::Target;

const KEPT_BYTES: usize = 1000;

pub const PUSHES: Target = Target { name: "telemetry", run, examples: || vec![example(1), example(20)] };

fn run(input: &[u8]) -> bool {
    let Ok(pushed) = Pushed::decode(input, KEPT_BYTES) else { return false };
    let texts = pushed.points.iter().flat_map(|it| it.labels.keys().chain(it.labels.values()).chain([&it.name]));
    assert!(texts.map(String::len).sum::<usize>() <= pushed.bytes && pushed.bytes <= KEPT_BYTES);
    !pushed.points.is_empty()
}

/// A gauge with a value for each of some nodes, and a metric of another kind.
pub fn example(nodes: i64) -> Vec<u8> {
    let point = |node| {
        let value = Some(AnyValue { text: String::new(), number: Some(node) });
        NumberDataPoint { as_double: None, as_int: Some(7), attributes: vec![KeyValue { key: "node".into(), value }] }
    };
    let gauge = Some(DataPoints { points: (0..nodes).map(point).collect() });
    let metrics = vec![Metric { name: "latency".into(), gauge, sum: None }, Metric::default()];
    MetricsData { resources: vec![ResourceMetrics { scopes: vec![ScopeMetrics { metrics }] }] }.encode_to_vec()
}

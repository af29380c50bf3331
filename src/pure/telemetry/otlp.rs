//! Reads OpenTelemetry's `MetricsData`. Only the fields that are shown are declared, and Protobuf skips the rest.

use std::collections::BTreeMap;

use prost::{DecodeError, Message};
use serde::Serialize;

/// What a string costs in memory beyond its text.
const STRING_OVERHEAD: usize = 48;

/// One value of a gauge or a sum.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Point {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub value: f64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Pushed {
    pub points: Vec<Point>,
    /// The values that did not fit, and the metrics that have none, such as histograms.
    pub omitted: usize,
    /// What the points hold in memory.
    pub bytes: usize,
}

impl Pushed {
    /// Keeps the points that fit in `max_bytes`.
    pub fn decode(data: &[u8], max_bytes: usize) -> Result<Pushed, DecodeError> {
        let scopes = MetricsData::decode(data)?.resources.into_iter().flat_map(|resource| resource.scopes);
        let mut pushed = Pushed::default();
        for Metric { name, gauge, sum } in scopes.flat_map(|scope| scope.metrics) {
            let points = gauge.or(sum).unwrap_or_default().points;
            pushed.omitted += usize::from(points.is_empty());
            for NumberDataPoint { as_double, as_int, attributes } in points {
                let labels = attributes.into_iter().map(|it| (it.key, it.value.unwrap_or_default().into_text()));
                let labels = BTreeMap::from_iter(labels);
                let texts = labels.iter().flat_map(|(key, value)| [key, value]).chain([&name]);
                let bytes = pushed.bytes + texts.map(|text| STRING_OVERHEAD + text.len()).sum::<usize>();
                match as_double.or(as_int.map(|number| number as f64)).filter(|_| bytes <= max_bytes) {
                    Some(value) => {
                        pushed.points.push(Point { name: name.clone(), labels, value });
                        pushed.bytes = bytes;
                    }
                    None => pushed.omitted += 1,
                }
            }
        }
        Ok(pushed)
    }
}

#[derive(Message)]
pub(super) struct MetricsData {
    #[prost(message, repeated, tag = 1)]
    pub resources: Vec<ResourceMetrics>,
}

#[derive(Message)]
pub(super) struct ResourceMetrics {
    #[prost(message, repeated, tag = 2)]
    pub scopes: Vec<ScopeMetrics>,
}

#[derive(Message)]
pub(super) struct ScopeMetrics {
    #[prost(message, repeated, tag = 2)]
    pub metrics: Vec<Metric>,
}

#[derive(Message)]
pub(super) struct Metric {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, optional, tag = 5)]
    pub gauge: Option<DataPoints>,
    #[prost(message, optional, tag = 7)]
    pub sum: Option<DataPoints>,
}

/// OpenTelemetry's `Gauge` and `Sum`, which begin alike.
#[derive(Message)]
pub(super) struct DataPoints {
    #[prost(message, repeated, tag = 1)]
    pub points: Vec<NumberDataPoint>,
}

#[derive(Message)]
pub(super) struct NumberDataPoint {
    #[prost(double, optional, tag = 4)]
    pub as_double: Option<f64>,
    #[prost(sfixed64, optional, tag = 6)]
    pub as_int: Option<i64>,
    #[prost(message, repeated, tag = 7)]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message)]
pub(super) struct KeyValue {
    #[prost(string, tag = 1)]
    pub key: String,
    #[prost(message, optional, tag = 2)]
    pub value: Option<AnyValue>,
}

#[derive(Message)]
pub(super) struct AnyValue {
    #[prost(string, tag = 1)]
    pub text: String,
    /// librdkafka gives a broker's id as a number.
    #[prost(int64, optional, tag = 3)]
    pub number: Option<i64>,
}

impl AnyValue {
    fn into_text(self) -> String {
        self.number.map_or(self.text, |number| number.to_string())
    }
}

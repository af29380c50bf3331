//! The page of `/metrics` as data. The metrics library shows its histograms and families only as that text.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

static LABEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"([a-z_0-9]+)="((?:[^"\\]|\\.)*)""#).expect("a pattern"));

/// By the name that Prometheus would store.
#[derive(Serialize)]
pub struct Samples(BTreeMap<String, Vec<Sample>>);

#[derive(Serialize)]
struct Sample {
    labels: BTreeMap<String, String>,
    value: f64,
}

impl Samples {
    pub fn parse(page: &str, is_wanted: impl Fn(&str) -> bool) -> Samples {
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for (series, value) in page.lines().filter(|line| !line.starts_with('#')).filter_map(|it| it.rsplit_once(' ')) {
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            if is_wanted(name)
                && let Ok(value) = value.parse()
            {
                let labels = LABEL.captures_iter(labels).map(|label| (label[1].into(), unescaped(&label[2]))).collect();
                samples.entry(name.into()).or_default().push(Sample { labels, value });
            }
        }
        Samples(samples)
    }
}

fn unescaped(value: &str) -> String {
    Vec::from_iter(value.split(r"\\").map(|part| part.replace(r"\n", "\n").replace("\\\"", "\""))).join("\\")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn labels_may_hold_anything() {
        let page = "# HELP a Its help 1\na 1\nb{le=\"+Inf\",group=\"x \\\"y\\\",z={\"} 2.5\nc 3\n# EOF\n";
        assert_eq!(
            json!(Samples::parse(page, |name| name != "c")),
            json!({
                "a": [{"labels": {}, "value": 1.0}],
                "b": [{"labels": {"le": "+Inf", "group": "x \"y\",z={"}, "value": 2.5}],
            })
        );
    }
}

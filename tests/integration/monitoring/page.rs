//! Generates `docs/metrics.md` from `page.md` and what an agent reports.

use regex::Regex;

use super::{Family, scrape, scrape_after_use};
use crate::support::{Dev, assert_generated};

const SOURCE: &str = include_str!("../../../src/runtime/metrics.rs");

/// A fresh agent reports those values of a label that are known in advance, and no others.
fn row(used: &Family, fresh: &[Family]) -> String {
    let fresh = fresh.iter().filter(|family| family.name == used.name).flat_map(|family| &family.series);
    let describe = |label: &String| {
        let mut values = Vec::from_iter(fresh.clone().map(|series| series.labels[label].as_str()));
        values.sort();
        values.dedup();
        format!("`{label}`: {}", values.join(", ")).trim_end_matches([':', ' ']).to_owned()
    };
    let labels = Vec::from_iter(used.series[0].labels.keys().map(describe));
    let suffix = if used.kind == "counter" { "_total" } else { "" };
    let help = used.help.replace("--memory", "`--memory`");
    format!("| `{}{suffix}` | {} | {help} | {} |\n", used.name, used.kind, labels.join("; "))
}

#[test]
fn the_metrics_page_is_current() {
    let agent = Dev::new().start();
    let fresh = scrape(&agent);
    let used = scrape_after_use(&agent);
    // An agent does not report gauges that have no series, such as those of imports, so their rows come from the source.
    let declaration = Regex::new(r#"(?m)^    (\w+): \w+ = (\w+)\("([^"]*)"(?:, "(\w+)")?"#).unwrap();
    let rows = Vec::from_iter(declaration.captures_iter(SOURCE).map(|declared| {
        let name = format!("virga_{}", &declared[1]);
        used.iter().find(|family| family.name == name).map(|family| row(family, &fresh)).unwrap_or_else(|| {
            assert_eq!(&declared[2], "gauges", "{name} is not reported");
            format!("| `{name}` | gauge | {}. | `{}` |\n", &declared[3], &declared[4])
        })
    }));
    assert!(used.iter().all(|family| rows.contains(&row(family, &fresh))), "a metric's declaration was not found");
    let rows = rows.concat();
    assert_generated("docs/metrics.md", &include_str!("page.md").replace("{metrics}\n", &rows), "metrics_page");
}

//! What the last release offered to people and scripts is still there. Adding to it is free.
//!
//! Each test takes a snapshot of one interface of the binary, and compares it with the release's in
//! `tests/fixtures/interfaces`. `docs/testing.md` says how those are taken.

mod commands;
mod http;
mod older_and_newer;
mod snapshot;

use kafka_protocol::messages::ApiKey;

use crate::monitoring::{scrape, scrape_after_use};
use crate::support::{Dev, request};
use snapshot::Snapshot;

#[test]
fn the_released_request_versions_are_advertised() {
    let agent = Dev::new().start();
    let hello = request!(ApiVersionsRequest { client_software_name: "test", client_software_version: "1" });
    let advertised = agent.client().call(3, &hello);
    let mut snapshot = Snapshot::default();
    for api in advertised.api_keys {
        snapshot.add(&format!("{:?}", ApiKey::try_from(api.api_key).unwrap()), api.min_version..=api.max_version);
    }
    for feature in advertised.supported_features {
        snapshot.add(&feature.name, feature.min_version..=feature.max_version);
    }
    snapshot.assert_keeps("versions.txt");
}

#[test]
fn the_released_metrics_and_labels_are_reported() {
    let agent = Dev::new().start();
    let mut snapshot = Snapshot::default();
    // A fresh agent reports the values of labels that the code knows in advance. Other values depend on the clients.
    for family in scrape(&agent) {
        let labels = family.series.iter().flat_map(|series| &series.labels).filter(|(name, _)| *name != "le");
        snapshot.add(&family.name, labels.map(|(name, value)| format!("{name}={value}")));
    }
    for family in scrape_after_use(&agent) {
        snapshot.add(&family.name, [format!("({})", family.kind)]);
        snapshot.add(&family.name, family.series.iter().flat_map(|series| series.labels.keys()));
    }
    snapshot.assert_keeps("metrics.txt");
}

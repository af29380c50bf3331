//! Apache Kafka as the judge: the same requests go to it and to Virga, and the replies must match.
//!
//! Each API has a script in `scripts`, which is played to both brokers at every version that Virga advertises. The
//! replies are normalized (`reply`) and compared. What differs must be listed in `differences`, and what is listed
//! must still differ. To cover a new API, write its script and name it in `scripts/mod.rs`.

mod compare;
mod denials;
mod differences;
mod flags;
mod logins;
mod manual;
mod patterns;
mod reply;
mod scripts;
mod stage;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::thread;

use kafka_protocol::messages::{ApiKey, ApiVersionsRequest};

use crate::support::{Agent, Dev, Kafka, unique};
use compare::Mismatch;
use differences::DIFFERENCES;
use stage::{Script, Stage};

/// The versions of each API, by its key.
type Advertised = BTreeMap<i16, RangeInclusive<i16>>;

fn advertised(agent: &Agent) -> Advertised {
    // The requests of telemetry are advertised only while a subscription exists.
    let mut client = agent.client();
    client.subscribe_to_metrics("advertised", &[("match", "client_id=nobody")]);
    let listed = client.call(0, &ApiVersionsRequest::default()).api_keys;
    client.subscribe_to_metrics("advertised", &[]);
    listed.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect()
}

fn api_name(key: i16) -> String {
    format!("{:?}", ApiKey::try_from(key).unwrap())
}

/// Plays a script to both brokers, at all versions at once, and holds the outcome against the list of differences.
fn judge(api: ApiKey, script: Script) {
    let (kafka, dev) = (Kafka::shared(), Dev::new());
    let virga = dev.start();
    let advertised = advertised(&virga);
    let versions = advertised.get(&(api as i16)).expect("an API that Virga advertises").clone();
    let play = |version| {
        let suffix = unique("");
        let [expected, actual] = [(kafka.address, true), (virga.kafka, false)]
            .map(|(broker, is_kafka)| Stage::new(broker, is_kafka, &advertised, api, version, &suffix).play(script));
        compare::transcripts(&expected, &actual)
    };
    let mut found = BTreeMap::<Mismatch, BTreeSet<i16>>::new();
    thread::scope(|scope| {
        let plays: Vec<_> = versions.map(|version| (version, scope.spawn(move || play(version)))).collect();
        for (version, play) in plays {
            for mismatch in play.join().unwrap_or_else(|_| panic!("the script broke down at v{version}")) {
                found.entry(mismatch).or_default().insert(version);
            }
        }
    });

    let listed = || DIFFERENCES.iter().flat_map(|difference| difference.seen);
    let unlisted = found.iter().filter(|(mismatch, _)| !listed().any(|pattern| mismatch.fits(pattern)));
    let outdated = listed()
        .filter(|pattern| pattern[0] == api_name(api as i16) && !found.keys().any(|mismatch| mismatch.fits(pattern)));
    let faults: Vec<_> = unlisted
        .map(|(mismatch, versions)| format!("differs at {versions:?}: {mismatch}"))
        .chain(outdated.map(|pattern| format!("is listed, but no longer differs: {pattern:?}")))
        .collect();
    assert!(faults.is_empty(), "[API, case, field, Kafka, Virga]\n{}", faults.join("\n"));
}

#[test]
fn every_advertised_api_has_a_script() {
    let dev = Dev::new();
    let advertised: BTreeSet<_> = advertised(&dev.start()).into_keys().map(api_name).collect();
    let scripted: BTreeSet<_> = scripts::SCRIPTS.iter().map(|&(api, _)| api_name(api as i16)).collect();
    assert_eq!(Vec::from_iter(advertised.symmetric_difference(&scripted)), Vec::<&String>::new());
    for pattern in DIFFERENCES.iter().flat_map(|difference| difference.seen) {
        assert!(scripted.contains(pattern[0]), "no script would notice if this stopped differing: {pattern:?}");
    }
}

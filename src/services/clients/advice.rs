//! What a client's owner should change, judged by what the client has done lately. Pure.

use std::collections::BTreeSet;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::{Activity, Library};
use crate::pure::paths::Reason;

/// Fewer requests than this show no habit.
const ENOUGH_REQUESTS: usize = 20;
/// A producer with room to spare is at its peak only just before each commit. One that stays there has no more room.
const FULL_SHARE: f64 = 0.7;
/// Five such batches in flight carry 2.5 MiB/s for each partition. Java's default is 16 KiB.
const LARGE_BATCH: usize = 128 * 1024;

#[derive(Debug, Serialize, Deserialize)]
pub struct Advice {
    pub code: String,
    pub message: String,
}

/// The zones of a client, of its agent, and of all the fit agents.
pub struct Zones<'a> {
    pub client: Option<&'a str>,
    pub agent: Option<&'a str>,
    pub served: &'a BTreeSet<&'a str>,
}

pub fn advise(activity: &Activity, path: Option<Reason>, library: Option<Library>, zones: &Zones<'_>) -> Vec<Advice> {
    let batching = match path {
        // It is answered as soon as the database has its batches, much as Kafka would.
        Some(Reason::Light | Reason::Burst) => None,
        Some(Reason::Topic) => on_batching(activity, library)
            .map(|(code, message)| (code, format!("{message} Or set virga.latency=auto on its topics."))),
        _ => on_batching(activity, library),
    };
    let both = [batching, on_zones(activity, zones)];
    both.into_iter().flatten().map(|(code, message)| Advice { code: code.into(), message }).collect()
}

fn on_batching(activity: &Activity, library: Option<Library>) -> Option<(&'static str, String)> {
    let batch = activity.mean_batch_bytes?;
    if activity.produce_requests < ENOUGH_REQUESTS || activity.most_in_flight_share < FULL_SHARE {
        return None;
    }
    let waiting = format!("{:.0}% of the time", 100.0 * activity.most_in_flight_share);
    let is_small = batch < LARGE_BATCH;
    let larger =
        format!("with batches of only {}. Raise batch.size to 1000000 and linger.ms to 50.", ByteSize(batch as u64));
    // With idempotence, librdkafka holds a partition back while five of its records are unanswered, not five requests.
    let is_one_for_each_partition = activity.is_idempotent && library == Some(Library::Librdkafka);
    match activity.most_in_flight {
        1 if activity.produced_records <= activity.produce_requests => Some((
            "one_at_a_time",
            format!(
                "It sends one record and waits for the answer, {waiting}. Send without waiting, and flush at the end."
            ),
        )),
        1 if is_one_for_each_partition && is_small => Some((
            "small_batches",
            format!(
                "With idempotence, librdkafka has one request in flight for each partition, whatever max.in.flight \
                 says. It waits for that {waiting}, {larger}"
            ),
        )),
        1 if is_one_for_each_partition => Some((
            "one_partition",
            format!(
                "With idempotence, librdkafka has one request in flight for each partition, whatever max.in.flight \
                 says. It waits for that {waiting}. Write to five partitions or more for each agent of its zone, and \
                 do not flush after each batch."
            ),
        )),
        1 => Some((
            "one_in_flight",
            format!(
                "It has a single request in flight, and waits for it {waiting}. Do not flush after each batch, and \
                 set max.in.flight.requests.per.connection=5; idempotence keeps the order."
            ),
        )),
        most if is_small => {
            Some(("small_batches", format!("All its {most} requests are in flight {waiting}, {larger}")))
        }
        _ => None,
    }
}

fn on_zones(activity: &Activity, zones: &Zones<'_>) -> Option<(&'static str, String)> {
    let agent = zones.agent.filter(|_| activity.bytes_per_second() > 0.0)?;
    match zones.client {
        None if zones.served.len() > 1 => Some((
            "no_zone",
            format!(
                "It names no zone, so its records may cross zones, which is billed. If it runs in {agent}, add \
                 ,virga_az={agent} to its client.id; or give the agents --zone-cidr."
            ),
        )),
        Some(zone) if !zones.served.contains(zone) => Some((
            "unserved_zone",
            format!(
                "Its zone has no agent, so it is served from {agent}. Check the spelling, or start an agent there."
            ),
        )),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn producer(requests: usize, records: usize, batch: usize, in_flight: usize, share: f64) -> Activity {
        Activity {
            produce_requests: requests,
            produced_records: records,
            produced_bytes_per_second: 1.0,
            mean_batch_bytes: Some(batch),
            most_in_flight: in_flight,
            most_in_flight_share: share,
            ..Activity::default()
        }
    }

    fn codes(activity: Activity, client: Option<&str>, agent: Option<&str>, served: &[&str]) -> Vec<String> {
        let zones = Zones { client, agent, served: &served.iter().copied().collect() };
        advise(&activity, None, None, &zones).into_iter().map(|advice| advice.code).collect()
    }

    #[test]
    fn only_a_producer_that_mostly_waits_is_held_back() {
        for (activity, expected) in [
            (producer(200, 3000, 16_000, 5, 0.95), &["small_batches"][..]),
            (producer(40, 40, 100, 1, 0.99), &["one_at_a_time"]),
            (producer(40, 4000, 500_000, 1, 0.9), &["one_in_flight"]),
            (producer(200, 3000, 16_000, 5, 0.3), &[]),
            (producer(200, 200_000, 1_000_000, 5, 0.95), &[]),
            (producer(5, 5, 100, 5, 1.0), &[]),
            (Activity::default(), &[]),
        ] {
            assert_eq!(codes(activity, None, None, &[]), expected, "{activity:?}");
        }
    }

    #[test]
    fn an_idempotent_librdkafka_is_never_told_to_raise_max_in_flight() {
        let zones = Zones { client: None, agent: None, served: &BTreeSet::new() };
        for (batch, is_idempotent, library, expected) in [
            (16_000, true, Library::Librdkafka, "small_batches"),
            (900_000, true, Library::Librdkafka, "one_partition"),
            (16_000, false, Library::Librdkafka, "one_in_flight"),
            (16_000, true, Library::FranzGo, "one_in_flight"),
        ] {
            let activity = Activity { is_idempotent, ..producer(40, 4000, batch, 1, 0.9) };
            assert_eq!(advise(&activity, None, Some(library), &zones)[0].code, expected);
        }
    }

    #[test]
    fn a_producer_that_is_answered_at_once_needs_no_advice() {
        let (activity, served) = (producer(200, 3000, 16_000, 5, 0.95), BTreeSet::new());
        let advice =
            |reason| advise(&activity, Some(reason), None, &Zones { client: None, agent: None, served: &served });
        let reasons = [Reason::Light, Reason::Burst, Reason::Paced, Reason::Topic];
        assert_eq!(reasons.map(|reason| advice(reason).len()), [0, 0, 1, 1]);
        assert!(advice(Reason::Topic)[0].message.ends_with("virga.latency=auto on its topics."));
    }

    #[test]
    fn a_zone_matters_only_where_records_could_cross_one() {
        let consumer = Activity { fetched_bytes_per_second: 1.0, ..Activity::default() };
        assert_eq!(codes(consumer, None, Some("a"), &["a", "b"]), ["no_zone"]);
        assert_eq!(codes(consumer, Some("c"), Some("a"), &["a"]), ["unserved_zone"]);
        assert_eq!(codes(consumer, Some("a"), Some("a"), &["a", "b"]), [""; 0]);
        assert_eq!(codes(consumer, None, Some("a"), &["a"]), [""; 0]);
        assert_eq!(codes(consumer, Some("c"), None, &[]), [""; 0]);
        assert_eq!(codes(Activity::default(), None, Some("a"), &["a", "b"]), [""; 0]);
    }
}

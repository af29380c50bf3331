use std::time::Duration;

use uuid::Uuid;

use super::bill::{Prices, reckon};
use super::*;
use crate::pure::ids::{Timestamp, TopicId};
use crate::pure::limits::{USAGE_CLIENTS, USAGE_OPEN_ROWS};

const PRODUCED: Transfer = Transfer { direction: Direction::Produced, locality: Locality::Other, latency: Some(3) };

fn topic(number: u128) -> TopicId {
    TopicId(Uuid::from_u128(number))
}

fn client(id: &str) -> Client {
    Client { user: "ann".into(), id: id.into() }
}

/// One request, with so many bytes for each of these topics.
fn written(parts: &[(u128, u64)]) -> Tally {
    let part = |&(number, bytes): &(u128, u64)| Part { topic: Some(topic(number)), bytes, records: 1, errors: 0 };
    let mut tally = Tally::default();
    tally.note_request(&client("app"), false);
    tally.note_transfer(&client("app"), PRODUCED, &Vec::from_iter(parts.iter().map(part)));
    tally
}

fn at(seconds: i64) -> Timestamp {
    Timestamp(1000 * seconds)
}

#[test]
fn a_request_counts_once_for_its_client_and_once_for_each_topic() {
    let tally = written(&[(1, 10), (1, 20), (2, 5)]);
    let seen = |counts: &Counts| {
        (counts.requests, counts.produced_bytes, counts.cross_zone_bytes, counts.produce_latencies.0[3])
    };
    assert_eq!(seen(&tally.topics.rows[&topic(1)]), (1, 30, 30, 1));
    assert_eq!(seen(&tally.topics.rows[&topic(2)]), (1, 5, 5, 1));
    for counts in [&tally.totals.counts, &tally.users.rows["ann"], &tally.clients.rows[&client("app")]] {
        assert_eq!(seen(counts), (1, 35, 35, 1));
    }
}

#[test]
fn a_flood_of_client_ids_is_bounded_and_hides_no_busy_client_and_no_request() {
    let (mut tally, flood) = (written(&[(1, 1000)]), 2 * USAGE_OPEN_ROWS as u64);
    (0..flood).for_each(|number| tally.note_request(&client(&number.to_string()), false));
    assert_eq!(tally.clients.rows.len(), USAGE_OPEN_ROWS);

    let mut books = Books::new(at(0));
    books.enter(&tally, at(0));
    let Tally { clients, users, .. } = books.sum(Window::Hour, at(0));
    assert_eq!((clients.rows.len(), clients.rows[&client("app")].produced_bytes), (USAGE_CLIENTS, 1000));
    assert_eq!(clients.rows.values().chain([&clients.rest]).map(|it| it.requests).sum::<u64>(), flood + 1);
    assert_eq!(users.rows["ann"].requests, flood + 1);
}

#[test]
fn a_window_holds_what_happened_since_its_start_whatever_the_clock_does() {
    let mut books = Books::new(at(0));
    for second in 0..7425 {
        books.enter(&written(&[(1, 1)]), at(second));
        books.forget(at(second));
    }
    for (window, seconds) in [(Window::Minute, 55), (Window::Hour, 3225)] {
        assert_eq!(window.start(at(7425)), at(7425 - seconds));
        assert_eq!(books.sum(window, window.start(at(7425))).totals.counts.produced_bytes, seconds as u64);
    }
    assert_eq!([books.minute.len(), books.hour.len(), books.steps.len()], [7, 7, 721]);
    books.forget(at(0));
    assert_eq!([books.minute.len(), books.hour.len(), books.steps.len()], [0; 3]);
}

#[test]
fn inherited_books_keep_their_times() {
    let (mut old, mut young) = (Books::new(at(0)), Books::new(at(100)));
    old.enter(&written(&[(1, 7)]), at(1));
    young.enter(&written(&[(1, 30)]), at(101));
    young.inherit(&old);
    let bytes = |from| young.sum(Window::Minute, at(from)).topics.rows[&topic(1)].produced_bytes;
    assert_eq!((young.began, bytes(0), bytes(50)), (at(0), 37, 30));
    assert_eq!(Vec::from_iter(young.history(at(0)).steps.into_keys()), [at(0), at(100)]);
}

#[test]
fn only_a_far_busier_topic_takes_the_series_of_another() {
    let (mut books, mut series) = (Books::new(at(0)), TopicSeries::new(2));
    let mut add = |parts: &[(u128, u64)]| {
        let tally = written(parts);
        books.enter(&tally, at(0));
        series.add(&tally.topics, &books);
        let mut rows = Vec::from_iter(series.table.rows.iter().map(|(id, it)| (id.0.as_u128(), it.produced_bytes)));
        rows.sort_unstable();
        (rows, series.table.rest.produced_bytes)
    };
    assert_eq!(add(&[(1, 10), (2, 100), (3, 500)]), (vec![(2, 100), (3, 500)], 10));
    assert_eq!(add(&[(1, 150), (3, 1)]), (vec![(2, 100), (3, 501)], 160));
    assert_eq!(add(&[(1, 150)]), (vec![(1, 150), (3, 501)], 160));
}

#[test]
fn percentiles_are_within_a_bound_of_the_truth() {
    let mut latencies = Latencies::default();
    assert_eq!(latencies.percentile(0.5), None);
    (1..=1000).for_each(|millis| latencies.0[Latencies::place_of(Duration::from_millis(millis))] += 1);
    for share in [0.1, 0.5, 0.99] {
        assert!((1.0 / 1.5..1.5).contains(&(latencies.percentile(share).unwrap() / share)), "{share}");
    }
    assert_eq!([Duration::ZERO, Duration::MAX].map(Latencies::place_of), [0, 23]);
}

#[test]
fn a_tenth_of_a_month_is_billed_ten_times_and_all_of_it_is_shared_out() {
    let bucket =
        BucketUse { puts: 100_000, gets: 500_000, upkeep_gets: 125_000, uploaded_bytes: 3 << 30, ..Default::default() };
    let writer = Counts { produced_bytes: 3 << 30, unknown_zone_bytes: 1 << 30, ..Counts::default() };
    let both =
        Counts { produced_bytes: 1 << 30, fetched_bytes: 5 << 30, cross_zone_bytes: 5 << 30, ..Counts::default() };
    let mut totals = Totals { counts: writer.clone(), bucket };
    totals.counts += &both;
    let (prices, seconds) = (Prices { gib_uploaded: 0.1, ..Prices::default() }, 73.0 * 3600.0);
    let cents = |dollars: f64| (1000.0 * dollars).round() / 10.0;

    let (bill, tariff) = reckon(&totals, seconds, 1000 << 30, &prices);
    let lines = Vec::from_iter(bill.lines.iter().map(|line| cents(line.dollars)));
    assert_eq!(lines, [500.0, 200.0, 300.0, 0.0, 100.0, 2300.0]);
    assert_eq!([bill.dollars, bill.unassigned_dollars, bill.gib_of_unknown_zone].map(cents), [3400.0, 0.0, 1000.0]);
    let shares = [tariff.charge(&writer, 1000 << 30), tariff.charge(&both, 0)];
    let shares = shares.map(|it| [it.writing, it.reading, it.across_zones, it.storage, it.total].map(cents));
    assert_eq!(shares, [[637.5, 0.0, 0.0, 2300.0, 2937.5], [212.5, 150.0, 100.0, 0.0, 462.5]]);

    let (idle, _) = reckon(&Totals { bucket, ..Totals::default() }, seconds, 0, &prices);
    assert_eq!(cents(idle.unassigned_dollars), 1000.0);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        assert!(Prices { gib_stored: bad, ..Prices::default() }.check().is_err());
    }
}

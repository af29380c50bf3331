mod model;

use proptest::prelude::*;

use super::shares::{level, taken};
use super::*;
use crate::pure::limits::{INLINE_QUEUE_BYTES, INLINE_SAVED_SECONDS, KIB, MIB};
use model::{BUDGET, Client, Model, Seen};

/// Ten seconds of `clients`, once the savings are spent and the choices made.
fn settled(agents: usize, clients: Vec<Client>) -> Vec<Seen> {
    let mut model = Model::new(agents, clients);
    model.run(40);
    model.run(10)
}

#[track_caller]
fn assert_paced_to(seen: &Seen, share: f64) {
    let got = seen.inline as f64 / 10.0 / BUDGET as f64;
    assert!((got / share - 1.0).abs() < 0.1 && seen.by_object == 0, "{got} of the budget: {seen:?}");
}

#[track_caller]
fn assert_undisturbed(seen: &Seen) {
    assert_eq!((seen.by_object, seen.longest_wait, seen.last_reason), (0, Duration::ZERO, Some(Reason::Light)));
}

#[test]
fn a_small_window_is_paced_to_what_the_light_leave() {
    let seen = settled(1, vec![Client::untuned(), Client { rate: MIB, request: 8 * KIB, ..Client::light() }]);
    assert_paced_to(&seen[0], 0.75);
    assert_eq!(seen[0].last_reason, Some(Reason::Paced));
    assert_undisturbed(&seen[1]);
}

#[test]
fn shares_are_equal_across_agents_however_connections_are_spread() {
    let seen = settled(3, [0, 0, 0, 1].map(|agent| Client { agent, ..Client::untuned() }).into());
    seen.iter().for_each(|seen| assert_paced_to(seen, 0.25));
}

#[test]
fn heavy_connections_take_none_of_the_budget_and_never_disturb_a_light_one() {
    let heavy = (0..8).map(|index| Client { agent: index % 2, ..Client::tuned(4 * MIB) });
    let mut model = Model::new(2, [Client::light(), Client::untuned()].into_iter().chain(heavy).collect());
    assert_undisturbed(&model.run(60)[0]);
    let seen = model.run(10);
    assert_undisturbed(&seen[0]);
    assert!(seen[1].inline >= 9 * BUDGET && seen[1].by_object == 0, "{:?}", seen[1]);
    assert!(seen[2..].iter().all(|seen| (seen.inline, seen.last_reason) == (0, Some(Reason::Heavy))), "{seen:?}");
}

#[test]
fn low_topics_come_first() {
    let low = |rate| Client { latency: Latency::Low, rate, ..Client::untuned() };
    let seen = settled(2, vec![low(3 * MIB), Client { agent: 1, ..Client::untuned() }]);
    assert_paced_to(&seen[0], 0.75);
    assert_paced_to(&seen[1], 0.25);
    let seen = settled(1, vec![low(30 * MIB), Client::untuned()]);
    assert_paced_to(&seen[0], 1.0);
    assert_eq!((seen[1].inline, seen[1].last_reason), (0, Some(Reason::NoBudget)));
}

#[test]
fn a_burst_spends_what_a_quiet_time_has_saved() {
    let mut model = Model::new(3, vec![Client::untuned()]);
    for _ in 0..2 {
        model.clients[0].rate = 25 * MIB;
        let burst = &model.run(2)[0];
        assert!(burst.inline > 49 * MIB && burst.last_reason == Some(Reason::Burst), "{burst:?}");
        model.run(10);
        assert_paced_to(&model.run(10)[0], 1.0);
        model.clients[0].rate = 0;
        model.run(20);
    }
}

#[test]
fn a_connection_near_its_share_does_not_go_back_and_forth() {
    let mut model = Model::new(1, vec![Client::tuned(8 * MIB)]);
    assert_eq!(model.run(30)[0].switches, 1);
    for percent in [110, 90, 110, 80] {
        model.clients[0].rate = BUDGET / 100 * percent;
        assert_eq!(model.run(10)[0].inline, 0, "at {percent}%");
    }
    model.clients[0].rate = BUDGET / 2;
    model.run(5);
    assert_undisturbed(&model.run(5)[0]);
}

#[test]
fn nothing_piles_up_when_the_database_or_the_bucket_falls_behind() {
    let small = Request { connection: 1, latency: Latency::Low, weight: KIB, unanswered: 0, queued: 0, held: 0 };
    for (request, reason) in [
        (small, Reason::Light),
        (Request { latency: Latency::Normal, ..small }, Reason::Topic),
        (Request { queued: INLINE_QUEUE_BYTES, ..small }, Reason::DatabaseSlow),
        (Request { queued: INLINE_QUEUE_BYTES - 2 * KIB, ..small }, Reason::Light),
        (Request { queued: INLINE_QUEUE_BYTES - MIB, weight: 100 * KIB, ..small }, Reason::DatabaseSlow),
        (Request { unanswered: 2 * MIB, ..small }, Reason::Heavy),
        (Request { held: 40 * BUDGET, ..small }, Reason::Backlog),
    ] {
        assert_eq!(Chooser::new(BUDGET, None).choose(request, Duration::ZERO).reason, reason, "{request:?}");
    }
    assert_eq!(Chooser::new(0, None).choose(small, Duration::ZERO).reason, Reason::NoBudget);

    let (mut chooser, second) = (Chooser::new(BUDGET, None), Duration::from_secs(1));
    chooser.choose(Request { held: 40 * BUDGET, ..small }, Duration::ZERO);
    let reviews = [(1, 0), (3, 41 * BUDGET), (4, 0)];
    let choices = reviews.map(|(at, held)| {
        chooser.review(&BTreeMap::new(), held, second * at);
        let choice = chooser.choose(small, second * at);
        (choice.reason, choice.is_switch)
    });
    assert_eq!(choices, [(Reason::Backlog, false), (Reason::Backlog, false), (Reason::Light, true)]);
}

#[test]
fn a_low_connection_comes_back_however_many_auto_ones_write_objects() {
    let request =
        |connection, latency, weight| Request { connection, latency, weight, unanswered: 0, queued: 0, held: 0 };
    let (mut chooser, low) = (Chooser::new(BUDGET, None), request(0, Latency::Low, BUDGET / 8));
    assert_eq!(chooser.choose(Request { queued: 100 * MIB, ..low }, Duration::ZERO).reason, Reason::DatabaseSlow);
    let reasons = (1..40).map(|step| {
        let now = Duration::from_millis(250) * step;
        for connection in 1..4 {
            chooser.choose(Request { unanswered: 8 * MIB, ..request(connection, Latency::Auto, 4 * MIB) }, now);
        }
        chooser.review(&BTreeMap::new(), 0, now);
        chooser.choose(low, now).reason
    });
    assert_eq!(Vec::from_iter(reasons).last(), Some(&Reason::Light));
}

#[test]
fn a_small_window_takes_objects_where_those_are_quick() {
    let request =
        Request { connection: 1, latency: Latency::Auto, weight: 16 * KIB, unanswered: 0, queued: 0, held: 0 };
    let longest_wait = |object_time| {
        let mut chooser = Chooser::new(BUDGET, None);
        (0..50).for_each(|_| chooser.note_object(Duration::from_millis(object_time)));
        let choices = std::iter::repeat_with(|| chooser.choose(request, Duration::ZERO));
        choices.take_while(|choice| !choice.is_switch).last().unwrap().wait.as_millis().div_ceil(20) * 20
    };
    assert_eq!([20, 200, 9000].map(longest_wait), [20, 200, 1000]);
}

#[test]
fn a_report_of_a_later_release_is_understood() {
    let report: Report = serde_json::from_str(r#"{"spent": 7, "novel": true}"#).unwrap();
    assert_eq!(report, Report { spent: 7, ..Report::default() });
}

fn any_client() -> impl Strategy<Value = Client> {
    let (latency, size) = (prop_oneof![Just(Latency::Low), Just(Latency::Auto)], 12..21_u32);
    (0..3_usize, latency, 10..26_u32, size, 1..20_usize).prop_map(|(agent, latency, rate, request, window)| Client {
        agent,
        latency,
        rate: 1 << rate,
        request: 1 << request,
        window,
    })
}

proptest! {
    #[test]
    fn the_level_is_max_min_fair(budget in 0..1_000_000_u32, rates in prop::collection::vec((0..300_000_u64, 0..5_u32), 0..12)) {
        let demands = Vec::from_iter(rates.iter().map(|&(rate, connections)| Demand { rate, connections }));
        let (budget, wanted) = (f64::from(budget), taken(f64::MAX, &demands));
        let level = level(budget, &[&demands]);
        prop_assert!((0.0..=budget).contains(&level));
        // All of the budget is given out, unless everybody is content with less.
        prop_assert!((taken(level, &demands) - wanted.min(budget)).abs() < 0.01);
    }

    #[test]
    fn grouping_keeps_the_sum_and_stays_small(rates in prop::collection::vec(1.0..1e9_f64, 0..300)) {
        let groups = Demand::grouped(rates.iter().copied());
        prop_assert!(groups.len() <= 30);
        prop_assert!((taken(f64::MAX, &groups) - rates.iter().sum::<f64>()).abs() <= rates.len() as f64);
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn any_clients_keep_to_the_budget_and_spare_a_light_one(mut clients in prop::collection::vec(any_client(), 1..8)) {
        clients.push(Client { latency: Latency::Low, ..Client::light() });
        let mut model = Model::new(3, clients);
        model.run(20);
        let seen = model.run(60);
        // The account can fall from its bound to the same in debt.
        prop_assert!(seen.iter().map(|seen| seen.inline).sum::<usize>() <= (60 + 2 * INLINE_SAVED_SECONDS) * BUDGET);
        prop_assert!(seen.iter().all(|seen| seen.longest_wait <= Duration::from_millis(251)));
        let light = &seen[seen.len() - 1];
        prop_assert_eq!((light.by_object, light.longest_wait), (0, Duration::ZERO));
    }
}

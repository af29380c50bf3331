//! Advice works when a real client follows it.

use serde_json::Value;

use crate::api::{Api, each};
use crate::clients::driver::Driver;
use crate::support::{Agent, Cluster, Process, eventually_some};

/// Floods a topic with idempotence, until the agent has seen the client's habit for some time and `holds` for it.
#[track_caller]
fn flood(agent: &Agent, topic: &str, settings: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let line = format!("rate {} {topic} 600 flood enable.idempotence=true client.id={topic} {settings}", agent.kafka);
    let _producer = Process::spawn(&mut Driver::confluent_kafka().command(&Vec::from_iter(line.split(' '))));
    eventually_some(&format!("the producer with {settings} is judged"), || {
        let busiest = Api::of(agent).get(&format!("connections?client_id={topic}"))["connections"][0].clone();
        holds(&busiest).then_some(busiest)
    })
}

#[test]
#[ignore = "needs the clients, PostgreSQL and MinIO; run tests/run"]
fn an_idempotent_librdkafka_that_follows_its_advice_gets_a_larger_window_and_then_none() {
    let cluster = Cluster::new();
    let bucket = cluster.s3_proxy();
    // Uploads take as long as S3's. Otherwise the client's own speed would hold it back, and not its window.
    bucket.refuse_by(|request| {
        if request.starts_with("PUT") {
            std::thread::sleep(std::time::Duration::from_millis(150));
        }
        None
    });
    let launch = cluster.launch().env("AWS_ENDPOINT_URL", bucket.url()).flag("--upkeep-interval", "1h");
    let agent = launch.start();
    [("first", 1), ("second", 1), ("third", 5)]
        .into_iter()
        .for_each(|(name, count)| agent.client().create_topic(name, count));
    let advised = |code: &'static str| move |it: &Value| it["advice"][0]["code"] == code;
    let message = |it: &Value| it["advice"][0]["message"].as_str().unwrap().to_owned();
    let window = |it: &Value| {
        let number = |name: &str| it["activity"][name].as_u64().unwrap_or(0);
        number("most_in_flight") * number("mean_batch_bytes")
    };

    let small = "batch.size=16384 max.in.flight.requests.per.connection=5";
    let first = flood(&agent, "first", small, advised("small_batches"));
    assert!(message(&first).contains("Raise batch.size to 1000000 and linger.ms to 50"), "{first}");
    assert!(first["activity"]["most_in_flight"] == 1 && window(&first) <= 16_384, "{first}");

    let large = "batch.size=1000000 linger.ms=50";
    let second = flood(&agent, "second", large, advised("one_partition"));
    assert!(message(&second).contains("five partitions") && window(&second) > 8 * window(&first), "{second}");

    // By now it has sent more requests than it takes to be advised. Its first batches may be small on a busy machine.
    let third = flood(&agent, "third", large, |it| {
        let number = |value: &Value| value.as_f64().unwrap_or(0.0);
        let requests = number(&it["activity"]["requests_per_second"]) * number(&it["connected_seconds"]).min(10.0);
        requests >= 40.0 && it["activity"]["most_in_flight"] == 5 && window(it) > 2 * window(&second)
    });
    assert!(each(&third["advice"], "/code").is_empty(), "{third}");
    println!("the windows are {:?}", [first, second, third].map(|it| window(&it)));
}

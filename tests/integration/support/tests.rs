//! Other tests trust these tools, so they are checked against the real servers first.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use kafka_protocol::ResponseError;
use kafka_protocol::messages::ApiVersionsRequest;

use super::*;

const A_WHILE: Duration = Duration::from_millis(200);

fn kafka_topic() -> (Client, String) {
    let (mut client, topic) = (Kafka::shared().client(), unique("support"));
    client.create_topic(&topic, 1);
    client.await_leaders(&topic, 1);
    (client, topic)
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn kafka_accepts_and_returns_our_batches_in_every_codec() {
    let (mut client, topic) = kafka_topic();
    let producer = client.init_producer();
    let records = [Record::new("value").key("key").header("h", Some("1")).header("h", None), Record::null()];
    let mut expected = Vec::new();
    for (codec, sequence) in Codec::ALL.into_iter().zip((0..).step_by(2)) {
        let mut batch = Batch::new(records.clone()).codec(codec).producer(producer, 0, sequence);
        assert_eq!(client.produce(&topic, 0, &batch), Ok(sequence.into()));
        (batch.base_offset, batch.leader_epoch) = (sequence.into(), 0);
        batch.records.iter_mut().for_each(|record| record.offset += batch.base_offset);
        expected.push(batch);
    }
    assert_eq!(client.fetch_batches(&topic, 0), expected);
    assert_eq!(
        kafka_tool("GetOffsetShell", Kafka::shared().address, &["--topic", &topic]).success().trim(),
        topic + ":0:10"
    );
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn kafka_refuses_what_we_corrupt() {
    let (mut client, topic) = kafka_topic();
    let batch = Batch::of(["a", "b"]).encode();
    assert_eq!(client.produce(&topic, 0, batch.clone().with_bad_crc()), Err(ResponseError::CorruptMessage));
    assert_eq!(client.produce(&topic, 0, batch.with_count(3)), Err(ResponseError::InvalidRecord));
    client.send_bytes(&i32::MAX.to_be_bytes()).unwrap();
    assert!(client.is_closed());
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn the_proxy_breaks_and_heals() {
    let (mut direct, topic) = kafka_topic();
    let proxy = Proxy::to(Kafka::shared().address);
    let write = |value| produce_request(&topic, [(0, Batch::of([value]))]);

    let mut client = Client::connect(proxy.address);
    proxy.black_hole();
    let late = client.send(12, &write("late"));
    assert!(client.is_silent_for(A_WHILE));
    assert_eq!(direct.offset(&topic, 0, LATEST), 0);
    proxy.heal();
    client.receive(late);

    proxy.drop_replies();
    client.send(12, &write("unanswered"));
    eventually("the write arrives", || direct.fetch_values(&topic, 0) == ["late", "unanswered"]);
    assert!(client.is_silent_for(A_WHILE));
    proxy.refuse();
    assert!(client.is_closed());
    assert!(Client::connect(proxy.address).is_closed());

    proxy.heal();
    let mut client = Client::connect(proxy.address);
    client.call(3, &ApiVersionsRequest::default());
    proxy.cut();
    assert!(client.is_closed());
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_s3_proxy_counts_requests_and_delays_a_put() {
    let proxy = Cluster::new().s3_proxy();
    proxy.delay_next_put(A_WHILE);
    let start = Instant::now();
    let mut stream = TcpStream::connect(proxy.address).unwrap();
    let requests = [
        "PUT /bucket/a HTTP/1.1\r\nHost: s3\r\nContent-Length: 8\r\n\r\nGET \r\n\r\n",
        "PUT /bucket/b HTTP/1.1\r\nHost: s3\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nGET \r\n0\r\n\r\n",
        "GET /bucket/a HTTP/1.1\r\nHost: s3\r\n\r\n",
    ];
    stream.write_all(requests.concat().as_bytes()).unwrap();
    let mut protocol = [0; 4];
    stream.read_exact(&mut protocol).unwrap();
    assert_eq!(&protocol, b"HTTP");
    assert!(start.elapsed() >= A_WHILE);
    eventually("all are seen", || proxy.requests() == ["PUT /bucket/a", "PUT /bucket/b", "GET /bucket/a"]);
    assert_eq!((proxy.puts(), proxy.gets()), (2, 1));
}

#[test]
#[ignore = "needs PostgreSQL; run tests/run"]
fn a_private_postgres_keeps_its_data_and_takes_new_settings() {
    let mut server = PrivatePostgres::new(&[]);
    let database = server.database();
    database.sql("CREATE TABLE kept AS SELECT 1 AS a, 'x' AS b");
    server.stop();
    assert!(TcpStream::connect(database.address()).is_err());
    server.start(&["max_connections=17"]);
    assert_eq!(database.sql("SELECT *, current_setting('max_connections') FROM kept"), "1|x|17");
}

#[test]
fn metrics_are_summed_over_matching_labels() {
    let page = "# TYPE puts counter\nputs_total{kind=\"a\",ok=\"y\"} 2\nputs_total{subkind=\"a\",ok=\"y\"} 3\n\
                # TYPE gets counter\n# EOF\n";
    assert_eq!(http::sum_metric(page, "puts_total", &[("ok", "y")]), Some(5.0));
    assert_eq!(http::sum_metric(page, "puts_total", &[("kind", "a")]), Some(2.0));
    assert_eq!(http::sum_metric(page, "gets_total", &[]), Some(0.0));
    assert_eq!(http::sum_metric(page, "puts", &[]), None);
    assert_eq!(http::sum_metric(page, "typo_total", &[]), None);
}

#[test]
fn the_mock_registry_gives_no_more_than_a_thousand_a_page() {
    let mock = super::MockRegistry::start();
    mock.fill(1200);
    let count = |query| super::http::get(mock.address, &format!("/schemas?{query}")).1.matches("\"subject\"").count();
    assert_eq!(["", "limit=5000", "limit=-1", "offset=1000"].map(count), [1000, 1000, 1000, 200]);
}

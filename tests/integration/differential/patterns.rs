//! Regular expressions are taken, refused and matched as by Kafka's RE2/J.

use std::collections::BTreeSet;
use std::net::SocketAddr;

use kafka_protocol::ResponseError::InvalidRegularExpression;
use kafka_protocol::messages::{ListTransactionsRequest, ProducerId};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{Client, Dev, Kafka, eventually, eventually_some, request, text, unique};

const NAMES: &str =
    "a b c A C z 1 - . & ~ [ ] é λ aa ab Ab AB a-b a_b a.b a&b a] a{ a{1 a{01} a{,2} {a} <a> orders.eu-west.1";
const PIECES: &str = r"a b A 1 é - - . , : & ~ ^ $ | * + ? ( ) ( ) [ ] [ ] [^ { } {2} {1,} \ \w \W \d \b \Q \E \pL \x61 \1
    (?i) (?: (?i: (? [:upper:]";

struct Broker {
    client: Client,
    /// Those of the transactional ids in [`NAMES`].
    producers: Vec<ProducerId>,
}

impl Broker {
    fn at(address: SocketAddr) -> Broker {
        let mut client = Client::connect(address);
        let mut init = |name: &str| {
            eventually_some("the id has a coordinator", || {
                client.call(3, &request!(FindCoordinatorRequest { key: name, key_type: 1 }));
                let init = request!(InitProducerIdRequest { transactional_id: name, transaction_timeout_ms: 60_000 });
                Some(client.call(4, &init)).filter(|reply| reply.error_code == 0).map(|reply| reply.producer_id)
            })
        };
        let producers = NAMES.split(' ').map(&mut init).collect();
        Broker { client, producers }
    }

    /// Whether a KIP-848 member may subscribe by it.
    fn takes(&mut self, pattern: &str) -> bool {
        let group = unique("pattern");
        let join = request!(ConsumerGroupHeartbeatRequest {
            group_id: group,
            member_id: "a",
            rebalance_timeout_ms: 60_000,
            subscribed_topic_regex: pattern,
            topic_partitions: []
        });
        let mut code = 0;
        eventually("the group has a coordinator", || {
            self.client.call(3, &request!(FindCoordinatorRequest { key: group }));
            code = self.client.call(1, &join).error_code;
            [0, InvalidRegularExpression.code()].contains(&code)
        });
        self.client
            .call(1, &request!(ConsumerGroupHeartbeatRequest { group_id: group, member_id: "a", member_epoch: -1 }));
        code == 0
    }

    /// Kafka matches a subscription in the background. A listing of transactions uses the same library, and at once.
    fn matches(&mut self, pattern: &str) -> (i16, BTreeSet<String>) {
        let request = ListTransactionsRequest::default()
            .with_producer_id_filters(self.producers.clone())
            .with_transactional_id_pattern(Some(text(pattern)));
        let reply = self.client.call(2, &request);
        (reply.error_code, reply.transaction_states.iter().map(|it| it.transactional_id.to_string()).collect())
    }
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn patterns_are_read_as_in_kafka() {
    let agent = Dev::new().start();
    let [mut kafka, mut virga] = [Kafka::shared().address, agent.kafka].map(Broker::at);
    assert_eq!(kafka.matches(".*").1.len(), NAMES.split(' ').count());

    let written = Vec::from_iter(include_str!("patterns.txt").lines().map(String::from));
    let differently_taken = written.iter().filter(|pattern| kafka.takes(pattern) != virga.takes(pattern));
    assert_eq!(Vec::from_iter(differently_taken), [""; 0]);

    let pieces = Vec::from_iter(PIECES.split_whitespace());
    let mut random = StdRng::seed_from_u64(0);
    let mut drawn = || String::from_iter((0..random.random_range(1..7)).map(|_| *pieces.choose(&mut random).unwrap()));
    let differences = written.into_iter().chain((0..2000).map(|_| drawn())).filter_map(|pattern| {
        let [expected, actual] = [&mut kafka, &mut virga].map(|broker| broker.matches(&pattern));
        (expected != actual).then(|| format!("{pattern}: Kafka gives {expected:?}, and Virga {actual:?}\n"))
    });
    let differences = String::from_iter(differences);
    assert!(differences.is_empty(), "{differences}");
}

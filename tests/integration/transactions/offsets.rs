//! Group offsets in transactions.

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::messages::OffsetFetchRequest;
use kafka_protocol::messages::offset_fetch_request::OffsetFetchRequestTopic;

use super::producer::{Producer, TRANSACTION_VERSIONS};
use super::{TOPIC, await_checkpoint, outcome, start_with_upkeep};
use crate::groups::member::Member;
use crate::support::{Client, Cluster, Dev, text, topic_name};

const NO_MEMBER: (&str, i32) = ("", -1);

fn offset(client: &mut Client, group: &str, stable: bool) -> Result<i64, ResponseError> {
    let topic = OffsetFetchRequestTopic::default().with_name(topic_name(TOPIC)).with_partition_indexes(vec![0]);
    let request = OffsetFetchRequest::default().with_group_id(text(group).into()).with_topics(Some(vec![topic]));
    let answer = client.call(7, &request.with_require_stable(stable)).topics.remove(0).partitions.remove(0);
    outcome(answer.error_code).map(|()| answer.committed_offset)
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn offsets_count_once_their_transaction_commits() {
    for transaction_version in TRANSACTION_VERSIONS {
        let cluster = Cluster::new();
        let agents = [start_with_upkeep(&cluster), start_with_upkeep(&cluster)];
        let [a, b] = &mut agents.each_ref().map(|agent| agent.client());
        a.create_topic(TOPIC, 1);
        let mut producer = Producer::init(a, "teller", transaction_version);
        producer.send_offset(a, "group", NO_MEMBER, 1).unwrap();
        assert_eq!([offset(b, "group", false), offset(b, "group", true)], [Ok(-1), Err(UnstableOffsetCommit)]);
        producer.commit(b).unwrap();
        producer.send_offset(b, "group", NO_MEMBER, 2).unwrap();
        producer.abort(a).unwrap();
        assert_eq!(offset(b, "group", true), Ok(1));

        producer.send_offset(b, "group", NO_MEMBER, 3).unwrap();
        await_checkpoint(&cluster);
        agents.into_iter().for_each(|agent| agent.kill());
        let successor = cluster.start();
        let client = &mut successor.client();
        assert_eq!([offset(client, "group", false), offset(client, "group", true)], [Ok(1), Err(UnstableOffsetCommit)]);
        producer.commit(client).unwrap();
        assert_eq!(offset(client, "group", true), Ok(3));
    }
}

#[test]
fn a_consumer_that_its_group_has_fenced_commits_nothing() {
    let dev = Dev::new();
    let agent = dev.start();
    let client = &mut agent.client();
    client.create_topic(TOPIC, 1);
    for (Member { group, id, epoch, .. }, transaction_version) in
        Member::of_each_protocol(client).into_iter().zip(TRANSACTION_VERSIONS)
    {
        let mut producer = Producer::init(client, "teller", transaction_version);
        assert_eq!(producer.send_offset(client, &group, (&id, epoch - 1), 1), Err(IllegalGeneration));
        assert_eq!(producer.send_offset(client, &group, ("stranger", epoch), 1), Err(UnknownMemberId));
        assert_eq!(offset(client, &group, true), Ok(-1));
        for (member, next) in [((id.as_str(), epoch), 2), (NO_MEMBER, 3)] {
            producer.send_offset(client, &group, member, next).unwrap();
            producer.commit(client).unwrap();
            assert_eq!(offset(client, &group, true), Ok(next));
        }
    }
}

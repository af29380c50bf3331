//! Share groups, as `docs/queues.md` describes them. The differential suite has their errors.

mod clients;
mod delivery;
mod operating;
mod undelete;
pub mod worker;
mod zones;

use std::collections::BTreeMap;

use kafka_protocol::ResponseError;

use crate::groups::outcome;
use crate::support::newer::DescribeShareGroupOffsetsRequest;
use crate::support::*;
use worker::*;

const GROUP: &str = "workers";
const TOPIC: &str = "jobs";
pub const DEAD_LETTERS: &str = "dlq.jobs";
pub const EARLIEST_FIRST: (&str, &str) = ("share.auto.offset.reset", "earliest");

impl Client {
    pub fn try_configure_group(&mut self, group: &str, name: &str, value: &str) -> Result<(), ResponseError> {
        let request = request!(IncrementalAlterConfigsRequest {
            resources: [{ resource_type: 32_i8, resource_name: group, configs: [{ name: name, value: value }] }]
        });
        outcome(self.call(1, &request).responses[0].error_code)
    }

    #[track_caller]
    pub fn configure_group(&mut self, group: &str, configs: &[(&str, &str)]) {
        for (name, value) in configs {
            self.try_configure_group(group, name, value).unwrap();
        }
    }

    /// Creates [`DEAD_LETTERS`], and has the group copy its failed records there.
    pub fn use_dead_letters(&mut self, group: &str) {
        self.create_topic_with(DEAD_LETTERS, 1, &[("errors.deadletterqueue.group.enable", "true")]);
        let topic = ("errors.deadletterqueue.topic.name", DEAD_LETTERS);
        self.configure_group(group, &[topic, ("errors.deadletterqueue.copy.record.enable", "true")]);
    }

    /// The start offset and the lag in each of the group's partitions.
    pub fn share_offsets(&mut self, group: &str) -> Vec<(i64, i64)> {
        let request =
            request!(DescribeShareGroupOffsetsRequest::default(), { groups: [{ group_id: group, topics: null }] });
        let topics = self.call(1, &request).groups.remove(0).topics;
        topics.iter().flat_map(|topic| &topic.partitions).map(|it| (it.start_offset, it.lag)).collect()
    }
}

/// A dead letter's headers, without their common prefix.
pub fn context(letter: &Record) -> BTreeMap<String, String> {
    let text = |value: &Option<bytes::Bytes>| String::from_utf8(value.clone().unwrap().into()).unwrap();
    letter
        .headers
        .iter()
        .map(|(name, value)| (name.strip_prefix("__dlq.errors.").unwrap().into(), text(value)))
        .collect()
}

/// Creates [`TOPIC`] with one batch of so many records, which [`GROUP`] reads from the start.
fn fill(client: &mut Client, records: usize) {
    client.create_topic(TOPIC, 1);
    client.configure_group(GROUP, &[EARLIEST_FIRST]);
    client.produce(TOPIC, 0, Batch::of((0..records).map(|number| format!("job {number}")))).unwrap();
}

fn join(agent: &Agent) -> Worker {
    Worker::join(agent.client(), GROUP, TOPIC)
}

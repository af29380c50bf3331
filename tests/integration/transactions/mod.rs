//! Transactions: ending them, fencing, reading committed records, offsets, and the operator's requests.

pub mod chain;
mod consumers;
mod ending;
mod offsets;
mod operating;
pub mod producer;
mod reading;

use std::collections::HashSet;

use kafka_protocol::messages::FetchRequest;
use kafka_protocol::messages::fetch_response::PartitionData;

use crate::groups::outcome;
use crate::support::{Agent, Batch, Client, Cluster, LATEST, Record, eventually, fetch_request};

pub const TOPIC: &str = "payments";
const READ_COMMITTED: i8 = 1;

fn start_with_upkeep(cluster: &Cluster) -> Agent {
    cluster.launch().flag("--backup", false).flag("--upkeep-interval", "200ms").flag("--put-budget", 0).start()
}

/// Waits until a starting agent would find everything so far in the checkpoint.
#[track_caller]
pub fn await_checkpoint(cluster: &Cluster) {
    let head = cluster.number("SELECT number FROM virga.head");
    eventually("a checkpoint is written", || cluster.number("SELECT through FROM virga.checkpoint") >= head);
}

fn committed_fetch(partition: i32, offset: i64) -> FetchRequest {
    fetch_request(TOPIC, [(partition, offset)]).with_isolation_level(READ_COMMITTED)
}

fn fetch(client: &mut Client, request: &FetchRequest) -> PartitionData {
    let fetched = client.call(12, request).responses.remove(0).partitions.remove(0);
    assert_eq!(outcome(fetched.error_code), Ok(()));
    fetched
}

/// The last stable offset, and the end.
fn ends(client: &mut Client, partition: i32) -> (i64, i64) {
    let end = client.offset(TOPIC, partition, LATEST);
    let fetched = fetch(client, &committed_fetch(partition, end));
    (fetched.last_stable_offset, fetched.high_watermark)
}

/// What a consumer of committed records gets from `offset` on, when each fetch is limited to `max_bytes`.
fn read_committed(client: &mut Client, partition: i32, mut offset: i64, max_bytes: i32) -> Vec<String> {
    let mut values = Vec::new();
    loop {
        let fetched = fetch(client, &committed_fetch(partition, offset).with_max_bytes(max_bytes));
        let last_stable_offset = fetched.last_stable_offset;
        values.extend(committed_records(fetched, &mut offset).iter().map(Record::text));
        if offset >= last_stable_offset {
            return values;
        }
    }
}

/// What a consumer of committed records takes from an answer. It moves `offset` past the last batch.
pub fn committed_records(fetched: PartitionData, offset: &mut i64) -> Vec<Record> {
    let mut announced = fetched.aborted_transactions.unwrap();
    assert!(announced.is_sorted_by_key(|aborted| aborted.first_offset));
    let (mut records, mut aborting) = (Vec::new(), HashSet::new());
    for batch in Batch::parse_all(&fetched.records.unwrap_or_default()) {
        *offset = batch.next_offset();
        assert!(*offset <= fetched.last_stable_offset, "a batch reaches past the last stable offset");
        aborting.extend(announced.extract_if(.., |it| it.first_offset < *offset).map(|it| it.producer_id.0));
        if batch.flags & Batch::CONTROL != 0 {
            if batch.records.iter().any(|marker| marker.key.as_deref() == Some(&[0; 4])) {
                aborting.remove(&batch.producer_id);
            }
        } else if batch.flags & Batch::TRANSACTIONAL == 0 || !aborting.contains(&batch.producer_id) {
            records.extend(batch.records);
        }
    }
    records
}

pub fn all_committed(client: &mut Client, partition: i32) -> Vec<String> {
    read_committed(client, partition, 0, i32::MAX)
}

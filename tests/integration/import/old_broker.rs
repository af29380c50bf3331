//! A stand-in for Kafka 2.3, whose one partition holds whatever a test puts there.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::ResponseError::{FencedLeaderEpoch, OffsetOutOfRange};
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, FetchRequest, ListOffsetsRequest, OffsetForLeaderEpochRequest, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, decode_request_header_from_buffer};

use crate::support::{Batch, EARLIEST, RawBatch, request};

pub const TOPIC: &str = "ancient";

const VERSIONS: [(ApiKey, i16); 7] = [
    (ApiKey::Metadata, 8),
    (ApiKey::Fetch, 11),
    (ApiKey::ListOffsets, 5),
    (ApiKey::OffsetForLeaderEpoch, 3),
    (ApiKey::DescribeConfigs, 2),
    (ApiKey::ListGroups, 2),
    (ApiKey::OffsetFetch, 5),
];

/// Each batch has one record, so its place is its offset.
#[derive(Default)]
pub struct Log {
    pub batches: Vec<RawBatch>,
    pub epochs: Vec<i32>,
    pub leader_epoch: i32,
    /// The leader of `__consumer_offsets`, and its epoch. This broker's id is 0.
    pub coordinator: i32,
    pub coordinator_epoch: i32,
}

impl Log {
    pub fn append(&mut self, value: &str) {
        let (offset, batch) =
            (self.batches.len() as i64, Batch { leader_epoch: self.leader_epoch, ..Batch::of([value]) });
        self.batches.push(batch.encode().set(0, offset.to_be_bytes()));
        self.epochs.push(self.leader_epoch);
    }

    /// A new leader takes over, which has only so many of the batches.
    pub fn elect(&mut self, kept: usize) {
        self.batches.truncate(kept);
        self.epochs.truncate(kept);
        self.leader_epoch += 1;
    }
}

pub struct OldBroker {
    pub address: SocketAddr,
    log: Arc<Mutex<Log>>,
}

impl OldBroker {
    pub fn start() -> OldBroker {
        let (listener, log) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Log>>::default());
        let (address, shared) = (listener.local_addr().unwrap(), log.clone());
        std::thread::spawn(move || {
            for (stream, log) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
                std::thread::spawn(move || serve(stream, address, &log));
            }
        });
        OldBroker { address, log }
    }

    pub fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }
}

fn serve(mut stream: TcpStream, address: SocketAddr, log: &Mutex<Log>) -> io::Result<()> {
    loop {
        let mut length = [0; 4];
        stream.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        stream.read_exact(&mut frame)?;
        let mut frame = Bytes::from(frame);
        let header = decode_request_header_from_buffer(&mut frame).unwrap();
        let (key, mut body) = (ApiKey::try_from(header.request_api_key).unwrap(), Vec::new());
        if key == ApiKey::Fetch {
            std::thread::sleep(Duration::from_millis(50));
        }
        ResponseHeader::default().with_correlation_id(header.correlation_id).encode(&mut body, 0).unwrap();
        answer(key, header.request_api_version, frame, address, &log.lock().unwrap(), &mut body).unwrap();
        stream.write_all(&[&(body.len() as u32).to_be_bytes()[..], &body].concat())?;
    }
}

fn answer(
    key: ApiKey,
    version: i16,
    mut asked: Bytes,
    own: SocketAddr,
    log: &Log,
    out: &mut Vec<u8>,
) -> anyhow::Result<()> {
    let end = log.batches.len() as i64;
    match key {
        ApiKey::ApiVersions => {
            let keys =
                VERSIONS.map(|(key, newest)| ApiVersion::default().with_api_key(key as i16).with_max_version(newest));
            request!(ApiVersionsResponse {}).with_api_keys(keys.into()).encode(out, version)
        }
        ApiKey::Metadata => request!(MetadataResponse {
            cluster_id: "ancient", brokers: [{ node_id: 0, host: "127.0.0.1", port: i32::from(own.port()) }],
            topics: [{ name: TOPIC, partitions: [{ leader_epoch: log.leader_epoch }] }, {
                name: "__consumer_offsets", is_internal: true,
                partitions: [{ leader_id: log.coordinator, leader_epoch: log.coordinator_epoch }]
            }]
        })
        .encode(out, version),
        ApiKey::Fetch => {
            let wanted = FetchRequest::decode(&mut asked, version)?.topics.remove(0).partitions.remove(0);
            let (code, batches) = match log.batches.get(wanted.fetch_offset as usize..) {
                _ if wanted.current_leader_epoch != log.leader_epoch => (FencedLeaderEpoch.code(), &[][..]),
                Some(batches) => (0, batches),
                None => (OffsetOutOfRange.code(), &[][..]),
            };
            let records = Vec::from_iter(batches.iter().flat_map(|batch| batch.0.clone()));
            request!(FetchResponse {
                responses: [{ topic: TOPIC, partitions: [{
                    error_code: code, high_watermark: end, last_stable_offset: end, log_start_offset: 0_i64, records: records
                }] }]
            })
            .encode(out, version)
        }
        ApiKey::ListOffsets => {
            let is_start =
                ListOffsetsRequest::decode(&mut asked, version)?.topics[0].partitions[0].timestamp == EARLIEST;
            request!(ListOffsetsResponse { topics: [{ name: TOPIC, partitions: [{ offset: if is_start { 0 } else { end } }] }] })
                .encode(out, version)
        }
        ApiKey::OffsetForLeaderEpoch => {
            let epoch = OffsetForLeaderEpochRequest::decode(&mut asked, version)?.topics[0].partitions[0].leader_epoch;
            let end = log.epochs.partition_point(|it| *it <= epoch) as i64;
            request!(OffsetForLeaderEpochResponse { topics: [{ topic: TOPIC, partitions: [{ leader_epoch: epoch, end_offset: end }] }] })
                .encode(out, version)
        }
        ApiKey::DescribeConfigs => {
            request!(DescribeConfigsResponse { results: [{ resource_name: TOPIC }] }).encode(out, version)
        }
        ApiKey::ListGroups => request!(ListGroupsResponse { groups: [{ group_id: "elders" }] }).encode(out, version),
        _ => request!(OffsetFetchResponse { topics: [{ name: TOPIC, partitions: [{ committed_offset: 1_i64 }] }] })
            .encode(out, version),
    }
}

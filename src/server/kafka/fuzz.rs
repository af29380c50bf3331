//! What a client sends, from the socket as far as a decoded request.

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{FetchRequest, ProduceRequest, RequestHeader};
use kafka_protocol::protocol::{Encodable, Request};

use super::routes::{ROUTES, Route};
use super::wire::{self, Head};
use crate::pure::limits::{MIB, SMALL_FRAME};
use crate::runtime::budget::Memory;
use crate::testing::fuzz::{Target, block_on};

pub const FRAMES: Target = Target { name: "frames", run, examples };

/// The part of a route that needs no broker.
pub struct Parser {
    parse: fn(Bytes, i16) -> Option<()>,
    example: fn(i16) -> Option<Vec<u8>>,
}

impl Parser {
    pub const fn of<R: Request + Default>() -> Parser {
        let parse = |mut frame, version| {
            wire::decode::<RequestHeader>(&mut frame, R::header_version(version))?;
            wire::decode::<R>(&mut frame, version).map(drop)
        };
        Parser { parse, example: |version| framed(&R::default(), version) }
    }
}

fn run(mut socket: &[u8]) -> bool {
    let intake = Memory::share_out(32 * MIB, 1).requests;
    let mut parsed = false;
    block_on(async {
        while let Ok(Some(head)) = Head::read(&mut socket).await
            && let Ok(route) = Route::of(&head)
        {
            let (len, version) = (head.len, head.version);
            let Ok(frame) = head.read_rest(&mut socket, &intake, SMALL_FRAME).await else { break };
            assert_eq!(frame.bytes.len(), len);
            parsed |= (route.parser.parse)(frame.bytes, version).is_some();
        }
    });
    assert_eq!(intake.frames.used() + intake.overdraft.used(), 0);
    parsed
}

fn framed<R: Request>(request: &R, version: i16) -> Option<Vec<u8>> {
    let header = RequestHeader::default().with_request_api_key(R::KEY).with_request_api_version(version);
    let mut frame = Vec::new();
    header.encode(&mut frame, R::header_version(version)).ok()?;
    request.encode(&mut frame, version).ok()?;
    // Room to spare lets an array grow without the frame's length having to change as well.
    frame.extend([0; 48]);
    Some([&(frame.len() as i32).to_be_bytes()[..], &frame].concat())
}

fn examples() -> Vec<Vec<u8>> {
    let partition = PartitionProduceData::default().with_records(Some(vec![7; 200].into()));
    let produce = TopicProduceData::default().with_partition_data(vec![partition; 2]);
    let produce = ProduceRequest::default().with_topic_data(vec![produce; 2]);
    let fetch = FetchTopic::default().with_partitions(vec![FetchPartition::default(); 2]);
    let fetch = FetchRequest::default().with_topics(vec![fetch; 2]);
    let filled = [8, 13].into_iter().flat_map(|version| [framed(&produce, version), framed(&fetch, version)]);
    let empty = ROUTES.iter().flat_map(|route| (route.versions.min..=route.versions.max).map(route.parser.example));
    filled.chain(empty).flatten().collect()
}

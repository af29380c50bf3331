//! A bad frame costs its sender the connection, and a bad batch its partition's write. Nobody else notices.

use std::io::Write;
use std::{fs, thread};

use bytes::Bytes;
use kafka_protocol::ResponseError::{CorruptMessage, FetchSessionIdNotFound, InvalidRecord, MessageTooLarge};
use kafka_protocol::error::ParseResponseErrorCode;
use kafka_protocol::messages::MetadataRequest;

use super::{TOPIC, with_topic};
use crate::support::{Agent, Batch, Codec, Dev, RawBatch, fetch_request, produce_request};

const MIB: usize = 1 << 20;

fn with_length(frame: &[u8], length: i32) -> Vec<u8> {
    [&length.to_be_bytes(), &frame[4..]].concat()
}

#[test]
fn a_bad_frame_closes_only_its_own_connection() {
    let agent = Dev::new().start();
    let mut bystander = with_topic(&agent, 1);
    let produce = agent.client().frame(7, &produce_request(TOPIC, [(0, Batch::of(["bad"]))]));
    let metadata = agent.client().frame(1, &MetadataRequest::default().with_topics(Some(Vec::new())));
    let frames = [
        ("a negative length", with_length(&produce, -1)),
        ("a length of nothing", with_length(&produce, 0)),
        ("a huge length", with_length(&produce, i32::MAX)),
        ("a length that only Produce may have", with_length(&metadata, 50 * MIB as i32)),
        ("a length that ends inside the records", with_length(&produce, produce.len() as i32 - 14)),
        ("two billion topics", [&metadata[..metadata.len() - 4], &i32::MAX.to_be_bytes()].concat()),
        ("an unknown request", [&metadata[..4], &[0x7f, 0], &metadata[6..]].concat()),
        ("an unknown version", [&metadata[..6], &[0x7f, 0], &metadata[8..]].concat()),
        ("HTTP", b"GET / HTTP/1.1\r\n\r\n".into()),
    ];
    for ((fault, frame), offset) in frames.iter().zip(0..) {
        let mut client = agent.client();
        let earlier = client.start_produce(TOPIC, 0, Batch::of(["good"]));
        client.send_bytes(frame).unwrap();
        assert_eq!(client.finish_produce(earlier), Ok(offset), "before {fault}");
        assert!(client.is_closed(), "after {fault}");
    }
    for cut in [2, 6, 20, produce.len() - 1] {
        let mut client = agent.client();
        client.send_bytes(&produce[..cut]).unwrap();
        client.stop_sending();
        assert!(client.is_closed(), "after {cut} bytes");
    }
    assert_eq!(bystander.fetch_values(TOPIC, 0), vec!["good"; frames.len()]);
}

#[test]
fn a_frame_that_stops_halfway_gives_its_memory_back() {
    let agent = Dev::new().start();
    let (mut bystander, mut stalled) = (with_topic(&agent, 1), agent.client());
    let frame = stalled.frame(12, &produce_request(TOPIC, [(0, Batch::of([vec![0; 100_000]]))]));
    stalled.send_bytes(&with_length(&frame, 90 * MIB as i32)).unwrap();
    assert_eq!(bystander.produce(TOPIC, 0, Batch::of(["meanwhile"])), Ok(0));
    assert!(stalled.is_closed());
    assert_eq!(agent.metric("virga_write_memory_bytes", &[]), 0.0);
}

/// A few kilobytes that hold a record of 1 GiB, and ask the decoder for a window of `2^window_log` bytes.
fn bomb(window_log: u32) -> Bytes {
    let frame = |pieces: &[&[u8]]| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        pieces.iter().for_each(|piece| encoder.write_all(piece).unwrap());
        encoder.finish().unwrap()
    };
    // The record's length, its attributes, time and offset, a null key, and the value's length.
    let start = frame(&[&[0x94, 0x80, 0x80, 0x80, 0x08, 0, 0, 0, 1, 0x80, 0x80, 0x80, 0x80, 0x08]]);
    let zeros = frame(&[&vec![0; MIB][..]; 32]);
    let payload = [start, zeros.repeat(32), frame(&[&[0]])].concat();
    Batch::of([""]).codec(Codec::Zstd).encode().with_payload(&payload).into()
}

#[test]
fn a_bad_batch_fails_alone_and_is_not_stored() {
    let dev = Dev::new();
    let agent = dev.start();
    let mut client = with_topic(&agent, 2);
    let bad = || Batch::of(["poison", "poison"]);
    let batches: [(Bytes, _); 6] = [
        (bad().encode().with_bad_crc().into(), CorruptMessage),
        (bad().encode().set(RawBatch::PAYLOAD + 7, "X").into(), CorruptMessage),
        (bad().encode().with_count(3).into(), InvalidRecord),
        (bad().encode().with_count(i32::MAX).into(), InvalidRecord),
        (bad().codec(Codec::Lz4).encode().with_count(1).into(), InvalidRecord),
        (bomb(20), MessageTooLarge),
    ];
    for (batch, error) in &batches {
        let request = produce_request(TOPIC, [(0, batch.clone()), (1, Batch::of(["good"]).into())]);
        let written = client.call(12, &request).responses.remove(0).partition_responses;
        assert_eq!((written[0].error_code.err(), written[0].base_offset), (Some(*error), -1));
        assert_eq!(written[1].error_code, 0);
    }
    assert!(client.fetch_all(TOPIC, 0).is_empty());
    assert_eq!(client.fetch_values(TOPIC, 1), vec!["good"; batches.len()]);

    let search = |word| std::process::Command::new("grep").args(["-rq", word]).arg(dev.path()).status().unwrap().code();
    assert_eq!((search("good"), search("poison")), (Some(0), Some(1)), "only the good batches are in the folder");
}

#[test]
fn a_fetch_session_keeps_no_name_that_is_too_long_for_a_topic() {
    let agent = Dev::new().start();
    let mut client = agent.client();
    let mut fetch = |length: usize, session, epoch| {
        let request = fetch_request(&"x".repeat(length), [(0, 0)]);
        client.call(12, &request.with_session_id(session).with_session_epoch(epoch))
    };
    assert_eq!(fetch(250, 0, 0).session_id, 0);
    let session = fetch(249, 0, 0).session_id;
    assert_eq!(fetch(248, session, 1).error_code.err(), None);
    assert_eq!(fetch(250, session, 2).error_code.err(), Some(FetchSessionIdNotFound));
}

fn peak_memory(agent: &Agent) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", agent.pid)).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

#[test]
fn bombs_on_many_connections_do_not_add_up() {
    const WINDOW_LOG: u32 = 25;
    let agent = Dev::new().launch().env("TOKIO_WORKER_THREADS", 1).start();
    with_topic(&agent, 1);
    let (before, bomb) = (peak_memory(&agent), bomb(WINDOW_LOG));
    thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| assert_eq!(agent.client().produce(TOPIC, 0, bomb.clone()), Err(MessageTooLarge)));
        }
    });
    let growth = peak_memory(&agent) - before;
    assert!(growth < 6 << WINDOW_LOG, "memory grew by {} MiB", growth / MIB);
}

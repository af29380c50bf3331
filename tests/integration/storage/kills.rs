//! An agent dies at each step of adoption, merging, purging, compaction and deletion, while another serves a reader.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use super::*;
use crate::support::Moment::{self, After, Before};
use crate::support::{Agent, Batch, StopOnDrop, Tripwire};

#[derive(Clone, Copy)]
enum Wire {
    S3,
    Postgres,
}
use Wire::*;

/// Where to die: on a connection that has sent these texts in order.
type Step = (Wire, Moment, &'static [&'static str]);

const REWRITING: &[Step] = &[
    (S3, Before, &["range: bytes="]),
    (S3, Before, &["/segments/", "partNumber=2"]),
    (S3, Before, &["<CompleteMultipartUpload"]),
    (S3, After, &["<CompleteMultipartUpload"]),
    // A connection sends a statement's text only once, so those that checkpoints use too cannot mark a step.
    (Postgres, Before, &["DELETE FROM extents", "shed = p.shed"]),
    (Postgres, Before, &["shed = p.shed", "COMMIT"]),
    (Postgres, After, &["shed = p.shed", "COMMIT"]),
    (Postgres, Before, &["SET announced"]),
];

const DELETING: &[Step] = &[
    (Postgres, After, &["SET mark"]),
    (S3, Before, &["<Delete"]),
    (S3, After, &["<Delete"]),
    (Postgres, Before, &["DELETE FROM objects"]),
];

const ADOPTING: &[Step] = &[
    (Postgres, Before, &["INSERT INTO copies", "COMMIT"]),
    (Postgres, After, &["INSERT INTO copies", "COMMIT"]),
    (Postgres, Before, &["DELETE FROM copies", "COMMIT"]),
    (Postgres, After, &["DELETE FROM copies", "COMMIT"]),
];

/// What each round writes to two partitions alike, under keys of its own. A compacted topic first gets a value that is
/// replaced.
#[derive(Clone, Copy)]
struct Load {
    policy: &'static str,
    keys: usize,
    value_bytes: usize,
    neighbour: Option<Neighbour>,
}

/// A topic with a small record in every object.
#[derive(Clone, Copy, PartialEq)]
enum Neighbour {
    /// Before the first checkpoint, so the objects hold waste from the start.
    Deleted,
    /// So its copies are noted, and then given up.
    Compacted,
}

/// Enough for a multipart upload, in extents that are too small to be adopted.
const MERGED: Load = Load { policy: "delete", keys: 32, value_bytes: 225_000, neighbour: None };
const COMPACTED: Load = Load { policy: "compact", keys: 8, value_bytes: 900_000, neighbour: None };
const COMPACTED_IN_A_SET: Load = Load { value_bytes: 100, ..COMPACTED };
const PURGED: Load = Load { policy: "delete", neighbour: Some(Neighbour::Deleted), ..COMPACTED };
const ADOPTED: Load = Load { neighbour: Some(Neighbour::Compacted), ..PURGED };

fn die_at_each(steps: &[Step], Load { policy, keys, value_bytes, neighbour }: Load) {
    let job_waits = if policy == "compact" { "1h" } else { "200ms" };
    let cluster = Cluster::new();
    // It has no caches to hide a loss, and does no upkeep.
    let launch = idle(cluster.launch()).flag("--cache-size", 0);
    let server = launch.flag("--memory", "32MiB").start();
    let upkeeper = || hasty(cluster.launch()).flag("--merge-after", job_waits).flag("--upkeep-memory", "48MiB");
    for (round, (wire, moment, texts)) in steps.iter().enumerate() {
        let (mut client, topic) = (server.client(), format!("t{round}"));
        client.create_topic_with(&topic, 2, &[("cleanup.policy", policy)]);
        let record = |key: usize, size| Record::new(vec![key as u8; size]).key(key.to_string());
        let small = format!("small{round}");
        client.create_topic_with(&small, 1, &[("cleanup.policy", "compact")]);
        let mut written = Vec::from_iter((policy == "compact").then(|| record(0, 1)));
        written.extend((0..keys).map(|key| record(key, value_bytes)));
        for (record, offset) in written.iter_mut().zip(0..) {
            let request = produce_request(&topic, [0, 1].map(|index| (index, Batch::new([record.clone()]))));
            let beside = produce_request(&small, [(0, Batch::new([Record::new("x").key("k")]))]);
            write(&mut client, if neighbour.is_some() { together(request, beside) } else { request });
            record.offset = offset;
        }
        if neighbour == Some(Neighbour::Deleted) {
            purge_topic(&mut client, &small);
        }
        let settled = &written[usize::from(policy == "compact")..];

        while_reading(&server, &topic, [&written, settled], || {
            let (tripwire, launch) = match wire {
                S3 => {
                    let tripwire = Tripwire::to(cluster.s3_address(), *moment, texts);
                    let url = format!("http://{}", tripwire.proxy.address);
                    (tripwire, upkeeper().env("AWS_ENDPOINT_URL", url))
                }
                Postgres => {
                    let tripwire = Tripwire::to(cluster.database.address(), *moment, texts);
                    let url = cluster.database.url_via(&tripwire.proxy);
                    (tripwire, upkeeper().flag("--metadata", url))
                }
            };
            let victim = launch.start();
            eventually(&format!("the agent has come to {texts:?}"), || tripwire.is_tripped());
            victim.kill();
            drop(tripwire);
            // Its leases would run out in a few seconds.
            cluster.sql("DELETE FROM virga.agents WHERE seen < (SELECT now FROM virga.clock)");
            verify(&cluster).success();

            let successor = upkeeper().start();
            await_merged(&cluster);
            let bytes: usize = settled.iter().map(|record| Batch::new([record.clone()]).encode().0.len()).sum();
            eventually("the size is true", || {
                [&server, &successor].iter().any(|agent| size(&mut agent.client(), &topic) == Some(bytes as i64))
            });
            for partition in [0, 1] {
                assert!(successor.client().fetch_all(&topic, partition) == settled, "after {moment:?} {texts:?}");
            }
            eventually("no account is left open", || {
                cluster.number("SELECT count(*) FROM virga.objects WHERE used = 0") == 0
            });
            successor.kill();
        });
    }
    verify(&cluster).success();
}

/// Reads the topic again and again during `work`. Every reading must be one of those `allowed`, without any error.
fn while_reading(server: &Agent, topic: &str, allowed: [&[Record]; 2], work: impl FnOnce()) {
    let (address, is_over) = (server.kafka, AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            loop {
                let is_last = is_over.load(Relaxed);
                // An old connection would be redirected to the agents that have come since.
                let read = Client::connect(address).fetch_all(topic, 0);
                assert!(allowed.contains(&&read[..]), "read {:?}", offsets(&read));
                if is_last {
                    return;
                }
                thread::sleep(std::time::Duration::from_millis(200));
            }
        });
        let _stop = StopOnDrop(&is_over);
        work();
    });
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn on_either_side_of_the_swap_and_of_an_adoption() {
    die_at_each(&REWRITING[5..7], MERGED);
    die_at_each(&ADOPTING[..2], ADOPTED);
}

mod long {
    use super::*;

    #[test]
    #[ignore = "needs PostgreSQL and MinIO; run tests/run"]
    fn at_each_step_of_merging() {
        die_at_each(REWRITING, MERGED);
    }

    #[test]
    #[ignore = "needs PostgreSQL and MinIO; run tests/run"]
    fn at_each_step_of_compaction() {
        const NOTING: &[Step] = &[(Postgres, Before, &["SET compacted"])];
        die_at_each(&[REWRITING, NOTING].concat(), COMPACTED);
        // A set's segment takes one request.
        let uploading: &[Step] = &[(S3, Before, &["PUT ", "/segments/"])];
        die_at_each(&[&REWRITING[..1], uploading, &REWRITING[4..], NOTING].concat(), COMPACTED_IN_A_SET);
    }

    #[test]
    #[ignore = "needs PostgreSQL and MinIO; run tests/run"]
    fn at_each_step_of_adoption() {
        die_at_each(ADOPTING, ADOPTED);
        die_at_each(REWRITING, PURGED);
    }

    #[test]
    #[ignore = "needs PostgreSQL and MinIO; run tests/run"]
    fn at_each_step_of_deletion() {
        die_at_each(DELETING, MERGED);
    }
}

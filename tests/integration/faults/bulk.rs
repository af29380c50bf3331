//! Makes a fault run adopt objects and purge them, and checks the records in them.
//!
//! A producer writes batches that are large enough to be adopted. Now and then it adds a small record that soon
//! expires, so that its object is purged. The run's other records end up in these objects too, and are merged out.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use super::node::Node;
use crate::support::{Batch, Client, PATIENCE, fetch_request, produce_request};

pub const TOPIC: &str = "bulk";
pub const BRIEF_TOPIC: &str = "brief";
const PAUSE: Duration = Duration::from_secs(2);

pub struct Bulk {
    stopping: Arc<AtomicBool>,
    /// The offset and number of each batch that was acknowledged.
    written: Arc<Mutex<Vec<(i64, u32)>>>,
}

fn value(number: u32) -> Vec<u8> {
    number.to_be_bytes().repeat(70_000)
}

impl Bulk {
    pub fn start(agents: Vec<SocketAddr>) -> Self {
        let bulk = Self { stopping: Arc::default(), written: Arc::default() };
        let (stopping, written) = (bulk.stopping.clone(), bulk.written.clone());
        thread::spawn(move || {
            for (agent, number) in agents.iter().cycle().zip(0..).take_while(|_| !stopping.load(Relaxed)) {
                let mut request = produce_request(TOPIC, [(0, Batch::of([value(number)]))]);
                if number % 2 == 0 {
                    request.topic_data.extend(produce_request(BRIEF_TOPIC, [(0, Batch::of(["x"]))]).topic_data);
                }
                let client = Client::try_connect(*agent).map(|client| client.with_patience(2 * PAUSE));
                if let Ok(reply) = client.and_then(|mut client| client.try_call(12, &request)) {
                    let partition = &reply.responses[0].partition_responses[0];
                    written
                        .lock()
                        .unwrap()
                        .extend((partition.error_code == 0).then_some((partition.base_offset, number)));
                }
                sleep(PAUSE);
            }
        });
        bulk
    }

    /// Call it while all is calm. An agent's counts end with it, so this waits for an adoption and a purge.
    pub fn check(&self, nodes: &[Node]) -> Result<(), String> {
        let began = Instant::now();
        let any = |name, labels| nodes.iter().any(|node| node.agent().metric(name, labels) > 0.0);
        while !(any("virga_adopted_bytes_total", &[][..]) && any("virga_upkeep_swaps_total", &[("job", "purge")][..])) {
            if began.elapsed() > PATIENCE {
                return Err("nothing was adopted and purged".into());
            }
            sleep(PAUSE);
        }
        let written = self.written.lock().unwrap().clone();
        for (&(offset, number), node) in written.iter().zip(nodes.iter().cycle()) {
            let read = loop {
                let reply = node.agent().client().call(12, &fetch_request(TOPIC, [(0, offset)]));
                let records = reply.responses[0].partitions[0].records.clone().unwrap_or_default();
                let first = Batch::parse_all(&records).into_iter().flat_map(|batch| batch.records).next();
                if first.is_some() || began.elapsed() > 2 * PATIENCE {
                    break first;
                }
                sleep(PAUSE / 10);
            };
            if !read.is_some_and(|read| read.offset == offset && read.value.as_deref() == Some(&value(number)[..])) {
                return Err(format!("the large batch {number} is not at offset {offset}"));
            }
        }
        println!("{} large batches were read back", written.len());
        Ok(())
    }
}

impl Drop for Bulk {
    fn drop(&mut self) {
        self.stopping.store(true, Relaxed);
    }
}

//! Connections that keep many writes in flight through an agent's real write path, which switches them between going
//! inline and going through objects. However that goes, each connection's writes must get rising offsets.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join;
use object_store::memory::InMemory;
use object_store::throttle::{ThrottleConfig, ThrottledStore};
use tokio::sync::mpsc;
use uuid::Uuid;

use super::FOREVER;
use crate::io::bucket::Bucket;
use crate::io::cache::Caches;
use crate::pure::config::Latency;
use crate::pure::format::Version;
use crate::pure::ids::{Offset, PartitionId, TopicId};
use crate::pure::ledger::CreateTopic;
use crate::pure::limits::KIB;
use crate::pure::paths::{Path, Reason};
use crate::pure::record::testing::valid_batch;
use crate::runtime::budget::{Memory, Reservation};
use crate::services::write::{Spending, WriteOrder, WriteResults, Writer};
use crate::testing::simulation::agents::Agent;
use crate::testing::simulation::network::To;
use crate::testing::simulation::{Plant, TICK, World};

const INLINED: PartitionId = PartitionId { topic: TopicId(Uuid::from_u128(101)), index: 0 };
/// A request that also writes here goes through an object.
const NORMAL: PartitionId = PartitionId { topic: TopicId(Uuid::from_u128(102)), index: 0 };
/// So small that a few heavy writes spend its savings.
const SPENDING: Spending = Spending { put_pace: Some(Duration::from_millis(250)), inline_bytes_per_second: 2 * KIB };

pub async fn run(world: Rc<World>) {
    for (topic, name) in [(INLINED.topic, "inlined"), (NORMAL.topic, "normal")] {
        let creating = world.insist(To::Anyone, FOREVER, async move |at| {
            let quick = if at.agent.journal.has_format(Version::V2) { "auto" } else { "low" };
            let configs =
                [(Latency::CONFIG.into(), if topic == INLINED.topic { quick } else { "normal" }.into())].into();
            at.propose(CreateTopic { id: topic, name: name.into(), partitions: 1, configs }).await.ok()
        });
        creating.await;
    }
    let mut served = BTreeSet::new();
    loop {
        for agent in world.fleet.agents().into_iter().filter(|agent| served.insert(agent.id)) {
            start_writer(&world, &agent);
        }
        world.dice.sleep(5..10).await;
    }
}

fn start_writer(world: &Rc<World>, agent: &Agent) {
    let (store, metrics) =
        (Arc::new(ThrottledStore::new(InMemory::new(), ThrottleConfig::default())), &world.fleet.metrics);
    let bucket = Arc::new(Bucket::simulated(store.clone(), metrics.clone()));
    // Without a disk, the caches start no thread.
    let cache = Caches::new(PathBuf::new(), 0, &Memory::share_out(10 * KIB, 1), metrics.clone());
    let (writer, writing) =
        Writer::new(agent.journal.clone(), bucket, agent.cluster.clone(), cache, SPENDING, metrics.clone());
    let (host, writer, it) = (Some(agent.id), Rc::new(writer), world.clone());
    world.tasks.spawn(host, writing);
    world.tasks.spawn(host, async move {
        loop {
            let ticks = it.dice.within(0..if it.dice.mishap("uploads that hang") { 200 } else { 8 });
            store.config_mut(|config| config.wait_put_per_call = TICK * ticks);
            it.dice.sleep(1..8).await;
        }
    });
    for sizes in [&[50][..], &[50, 50, 50, 8 * KIB]] {
        world.tasks.spawn(host, connection(world.clone(), writer.clone(), sizes));
    }
}

async fn connection(world: Rc<World>, writer: Rc<Writer>, sizes: &[usize]) {
    let (sent, mut unanswered) = mpsc::channel(8);
    let sending = async {
        let (mut order, mut last_path) = (WriteOrder::default(), Path::Inline);
        while let Ok(place) = sent.reserve().await {
            if world.plant == Some(Plant::WritesOvertake) {
                order = WriteOrder::default();
            }
            let mut batches = vec![(INLINED, valid_batch(&[&vec![0; world.dice.pick(sizes)]], None))];
            batches.extend(world.dice.chance(20).then(|| (NORMAL, valid_batch(&[b"normal"], None))));
            order.begin_request();
            let (Some(reason), answer) = writer.append(&order, batches, Reservation::default()) else { unreachable!() };
            let has_earlier = sent.capacity() + 1 < sent.max_capacity();
            world.dice.count(match (std::mem::replace(&mut last_path, reason.path()), reason) {
                (_, Reason::Heavy) => "writes too heavy to go inline",
                (Path::Object, _) if has_earlier && reason.path() == Path::Inline => "inline writes behind objects",
                _ => "other pipelined writes",
            });
            place.send(answer);
            world.dice.sleep(1..8).await;
        }
    };
    let hearing = async {
        let mut last = -1;
        while let Some(answer) = unanswered.recv().await {
            world.hear(&answer.await, &mut last);
        }
    };
    join(sending, hearing).await;
}

impl World {
    fn hear(&self, answer: &WriteResults, last: &mut Offset) {
        let Ok(written) = answer[0] else { return self.dice.count("pipelined writes that failed") };
        let stored = self.database.tables().reference.partition(INLINED).map_or(0, |it| it.high_watermark);
        if !(*last + 1..stored).contains(&written.base_offset) {
            self.model.borrow_mut().fail(format!("overtaken or not stored: {written:?}, after {last} and of {stored}"));
        }
        *last = written.base_offset;
    }
}

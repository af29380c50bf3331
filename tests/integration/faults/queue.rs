//! A share group under faults. Its members fetch through three agents in three zones, and crash on poison records.

#[path = "../../../src/testing/simulation/deliveries.rs"]
mod deliveries;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle, sleep};
use std::time::Duration;

use super::evidence::Evidence;
use super::history::History;
use super::node::Node;
use super::plan::{Blow, Fault, Link, Round};
use super::world::World;
use crate::shares::worker::{ACCEPT, RELEASE, Worker, delivered};
use crate::shares::{DEAD_LETTERS, EARLIEST_FIRST, context};
use crate::support::{Batch, Client, LATEST, eventually, produce_request};
use deliveries::Deliveries;

const GROUP: &str = "workers";
const TOPIC: &str = "jobs";
const PARTITIONS: i32 = 2;
const POISON: &str = "poison";
const DELIVERY_LIMIT: i16 = 3;
const PAUSE: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Shared {
    deliveries: Mutex<Deliveries>,
    stops_writing: AtomicBool,
    stops_working: AtomicBool,
}

impl Shared {
    fn note(&self) -> MutexGuard<'_, Deliveries> {
        self.deliveries.lock().unwrap()
    }
}

pub struct QueueRun {
    pub world: World,
    history: History,
    shared: Arc<Shared>,
    writer: Option<JoinHandle<()>>,
    workers: Vec<JoinHandle<()>>,
    _folder: Evidence,
}

impl QueueRun {
    /// Returns once records are being accepted.
    pub fn start() -> QueueRun {
        let folder = Evidence::new();
        let world = World::in_zones(&folder.0, "5s", ["a", "b", "c"]);
        let mut client = world.nodes[0].agent().client();
        client.create_topic(TOPIC, PARTITIONS);
        client.configure_group(GROUP, &[EARLIEST_FIRST, ("share.record.lock.duration.ms", "15000")]);
        client.configure_group(GROUP, &[("share.delivery.count.limit", &DELIVERY_LIMIT.to_string())]);
        client.use_dead_letters(GROUP);
        // The first agent that is asked becomes the owner.
        Worker::join(client, GROUP, TOPIC).leave();
        let (shared, agents) = (Arc::<Shared>::default(), world.addresses());
        let spawn = |actor: fn(&Shared, &[SocketAddr]), agents: Vec<SocketAddr>| {
            let shared = shared.clone();
            thread::spawn(move || actor(&shared, &agents))
        };
        let writer = Some(spawn(write, agents.into()));
        let workers = agents.iter().chain(&agents).map(|agent| spawn(work, vec![*agent])).collect();
        let run = QueueRun { world, history: History::create(&folder.0), shared, writer, workers, _folder: folder };
        run.await_acceptances();
        run
    }

    pub fn await_acceptances(&self) {
        let accepted = || self.shared.note().counts()[0].1;
        let before = accepted();
        eventually("records are accepted", || accepted() > before + 20);
    }

    pub fn play(&mut self, round: &Round) {
        self.world.play(round, &self.history);
        sleep(round.rest);
    }

    /// Lets the group finish with all that was written, and gives what it did wrong.
    pub fn finish(mut self) -> Vec<String> {
        self.await_acceptances();
        self.shared.stops_writing.store(true, Relaxed);
        self.writer.take().unwrap().join().unwrap();
        let mut client = self.world.nodes[0].agent().client();
        let ends = Vec::from_iter((0..PARTITIONS).map(|index| client.offset(TOPIC, index, LATEST)));
        eventually("the group has finished", || {
            let offsets = client.share_offsets(GROUP);
            offsets.len() == ends.len() && offsets.iter().zip(&ends).all(|((start, _), end)| start >= end)
        });
        self.shared.stops_working.store(true, Relaxed);
        self.workers.drain(..).for_each(|worker| worker.join().unwrap());

        let mut deliveries = self.shared.note();
        for letter in client.fetch_all(DEAD_LETTERS, 0).iter().map(context) {
            deliveries.found_letter((letter["partition"].parse().unwrap(), letter["offset"].parse().unwrap()));
        }
        for (index, end) in (0..).zip(ends) {
            (0..end).for_each(|offset| deliveries.finished((index, offset)));
        }
        println!("{:?}", deliveries.counts());
        assert!(deliveries.counts().iter().all(|(_, count)| *count > 0), "too little happened to show anything");
        assert!(!self.history.since(0).contains(" failed ") && !self.world.logs().contains("panicked"));
        std::mem::take(&mut deliveries.violations)
    }
}

impl Drop for QueueRun {
    fn drop(&mut self) {
        self.shared.stops_writing.store(true, Relaxed);
        self.shared.stops_working.store(true, Relaxed);
    }
}

/// Whatever reaches the log must be finished in the end, so it does not matter which writes are acknowledged.
fn write(shared: &Shared, agents: &[SocketAddr]) {
    for number in (0..).take_while(|_| !shared.stops_writing.load(Relaxed)) {
        let batch = Batch::of((0..6).map(|place| if number % 5 == 0 && place == 2 { POISON } else { "job" }));
        let request = produce_request(TOPIC, [(rand::random_range(0..PARTITIONS), batch)]);
        let client = Client::try_connect(agents[number % agents.len()]);
        client.and_then(|client| client.with_patience(PATIENCE).try_call(12, &request)).ok();
        sleep(PAUSE);
    }
}

fn work(shared: &Shared, agents: &[SocketAddr]) {
    while !shared.stops_working.load(Relaxed) {
        let client = Client::try_connect(agents[0]).ok();
        match client.and_then(|client| Worker::try_join(client.with_patience(PATIENCE), GROUP, TOPIC)) {
            Some(mut worker) => {
                while step(shared, &mut worker).is_some() {
                    if shared.stops_working.load(Relaxed) {
                        break;
                    }
                }
                worker.try_leave();
            }
            None => sleep(PAUSE),
        }
    }
}

/// One fetch, and its acknowledgements. `None` ends the member, and its connection.
fn step(shared: &Shared, worker: &mut Worker) -> Option<()> {
    worker.heartbeat().ok()?.ok()?;
    let (member, asked) = (worker.session.member.clone(), shared.note().now());
    let response = worker.client.try_call(2, &worker.session.fetch(8, 500)).ok().filter(|it| it.error_code == 0)?;
    let held = Vec::from_iter(
        delivered(&response)
            .into_iter()
            .map(|it| ((it.partition, it.record.offset), it.deliveries, it.record.text() == POISON)),
    );
    held.iter().for_each(|(place, ..)| shared.note().got(&member, *place, asked));
    if held.iter().any(|(.., is_poison)| *is_poison) {
        let doomed = held.iter().filter(|(_, deliveries, is_poison)| !is_poison && *deliveries >= DELIVERY_LIMIT);
        shared.note().crashed_with(doomed.map(|(place, ..)| *place));
        return None;
    }
    sleep(Duration::from_millis(rand::random_range(0..100)));
    for (place, ..) in held {
        let kind = if rand::random_ratio(1, 10) { RELEASE } else { ACCEPT };
        if kind == ACCEPT {
            shared.note().processed(place);
        }
        let asked = shared.note().now();
        worker.try_acknowledge(place.0, place.1..=place.1, kind).ok()?.ok()?;
        shared.note().confirmed(&member, place, asked, kind == ACCEPT);
    }
    Some(())
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run"]
fn a_queue_keeps_its_promises_while_its_owners_fail() {
    let mut run = QueueRun::start();
    for (fault, victim) in [(Fault::Cut(Link::Peers), 0), (Fault::Freeze, 0), (Fault::Kill, 1), (Fault::Terminate, 2)] {
        let blow = Blow { fault, victims: vec![victim], skew: 0, pause: Duration::ZERO };
        let hold = Duration::from_secs(if fault == Fault::Freeze { 5 } else { 1 });
        run.play(&Round { blows: vec![blow], hold, rest: Duration::ZERO });
    }
    assert_eq!(run.finish(), Vec::<String>::new());
}

mod long {
    use super::*;
    use crate::faults::plan;
    use crate::transactions::await_checkpoint;

    #[test]
    #[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run --long"]
    fn one_fault_of_each_kind_breaks_no_promise_of_a_queue() {
        let (mut plan, mut run, mut faults) = (plan(1, Duration::from_secs(4)), QueueRun::start(), 0);
        while faults < Fault::all().len() {
            let round = plan.round();
            run.play(&round);
            faults += round.blows.len();
        }
        assert_eq!(run.finish(), Vec::<String>::new());
    }

    #[test]
    #[ignore = "needs PostgreSQL, MinIO and libfaketime; run tests/run --long"]
    fn planted_checkpoints_that_forget_acceptances_are_caught() {
        let mut run = QueueRun::start();
        // A share group's rows are the only ones whose keys hold its id and then a topic's.
        let topic: String =
            Worker::join(run.world.nodes[0].agent().client(), GROUP, TOPIC).session.topic.simple().to_string();
        let is_share_row =
            format!("position('{GROUP}'::bytea in NEW.key) > 0 AND position('\\x{topic}'::bytea in NEW.key) > 0");
        run.world.ignore("INSERT ON virga.state", &is_share_row);
        run.await_acceptances();
        run.shared.stops_working.store(true, Relaxed);
        run.workers.drain(..).for_each(|worker| worker.join().unwrap());
        // Entries after the last checkpoint are replayed, so the last save must lie before it.
        sleep(PATIENCE / 5);
        await_checkpoint(&run.world.cluster());
        run.world.nodes.iter_mut().for_each(Node::kill);
        run.world.nodes.iter_mut().for_each(Node::start);
        run.shared.stops_working.store(false, Relaxed);
        let (shared, agents) = (run.shared.clone(), run.world.addresses());
        run.workers.push(thread::spawn(move || work(&shared, &agents)));
        eventually("the checker complains", || {
            run.shared.note().violations.iter().any(|it| it.contains("delivered again"))
        });
    }
}

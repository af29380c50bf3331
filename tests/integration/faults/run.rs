//! A fault run: start, strike, heal, demand progress, read everything back, and judge.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use super::bulk::{self, Bulk};
use super::checker::stalls;
use super::evidence::Evidence;
use super::history::{History, parse};
use super::load::{CLIENTS, Load};
use super::neighbour::{self, Neighbour};
use super::plan::{Fault, Round};
use super::probes::{GROUPS, PARTITIONS, Probe, TOPICS, partitions};
use super::report::Report;
use super::watcher;
use super::world::{AGENTS, World};
use crate::support::{Client, Launch, PATIENCE, eventually, request};

/// What agents log when the cluster is no longer sound.
const ALARMS: [&str; 5] =
    ["panicked", "acknowledged writes may be lost", "different ledgers", "malformed journal", "older than the bucket"];

pub struct Run {
    load: Option<Load>,
    pub neighbour: Neighbour,
    pub bulk: Bulk,
    pub world: World,
    pub history: Arc<History>,
    folder: Evidence,
    faults: BTreeMap<Fault, usize>,
    began: Instant,
    /// The most that any agent had read from its hot segments when it was asked.
    pub hot_bytes_read: usize,
    /// Once a step has failed for good, so has the run, and the others are not worth waiting for.
    has_given_up: Cell<bool>,
}

impl Run {
    /// Returns once every client is at work.
    pub fn start() -> Self {
        Self::with_grace("5s")
    }

    /// For a database that will go back in time. Its index would otherwise name objects that have been deleted since.
    pub fn without_deletion() -> Self {
        Self::with_grace("1h")
    }

    fn with_grace(grace: &str) -> Self {
        let folder = Evidence::new();
        let (history, world) = (Arc::new(History::create(&folder.0)), World::start(&folder.0, grace));
        create_topics(&mut world.nodes[0].agent().client());
        let mut load = Load::start(&world.addresses(), &history);
        world.nodes.iter().enumerate().for_each(|(index, node)| load.watch(index, node.ports));
        let mut run = Self {
            load: Some(load),
            neighbour: Neighbour::start(world.addresses()[1..].to_vec()),
            bulk: Bulk::start(world.addresses().to_vec()),
            world,
            history,
            folder,
            faults: BTreeMap::new(),
            began: Instant::now(),
            hot_bytes_read: 0,
            has_given_up: Cell::new(false),
        };
        assert!(run.demand_progress(), "the clients did not get going");
        run.began = Instant::now();
        run
    }

    pub fn faults(&self) -> usize {
        self.faults.values().sum()
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    pub fn play(&mut self, round: &Round) {
        round.blows.iter().for_each(|blow| *self.faults.entry(blow.fault).or_default() += 1);
        self.world.play(round, &self.history);
        self.world.nodes.iter().for_each(|node| self.neighbour.watch(node.agent()));
        for node in &self.world.nodes {
            let read = node.agent().metric("virga_hot_segment_read_bytes_total", &[]);
            self.hot_bytes_read = self.hot_bytes_read.max(read as usize);
        }
        self.history.say("run", "note healed");
        sleep(round.rest);
    }

    /// Waits until every writer has written and every group has read that, and says whether they did in time.
    pub fn demand_progress(&mut self) -> bool {
        let (calm, began) = (self.history.mark("run", "calm"), Instant::now());
        let writers = CLIENTS.iter().map(|(client, _)| format!("{client}-writer"));
        let writers: Vec<_> = writers.chain((0..AGENTS).map(|agent| format!("writer-{agent}"))).collect();
        for (topic, index) in partitions() {
            let everyone = writers.iter().map(String::as_str).chain(GROUPS);
            for who in everyone.filter(|who| topic == TOPICS[0] || GROUPS[..2].contains(who)) {
                self.history.say("run", format_args!("awaits {who} {topic}:{index}"));
            }
        }
        let is_met = loop {
            sleep(Duration::from_millis(500));
            let is_met = stalls(&parse(&self.history.since(calm))).is_empty();
            if is_met || began.elapsed() > PATIENCE {
                break is_met;
            }
        };
        self.history.say("run", "storm");
        is_met
    }

    pub fn stop_clients(&mut self) {
        if let Some(load) = self.load.take() {
            fs::write(self.folder.0.join("clients.log"), load.logs()).unwrap();
        }
    }

    /// Kills the clients, and reads everything through each agent and through a new one.
    pub fn finish(mut self) -> Report {
        let elapsed = self.elapsed();
        self.stop_clients();
        self.world.revive(&self.history);
        for (client, _) in CLIENTS {
            self.insist(self.world.addresses()[0], "fencer", |probe| probe.fence(&format!("{client}-relay")));
        }
        for (index, agent) in self.world.addresses().into_iter().enumerate() {
            self.sweep(agent, &format!("sweeper-{index}"));
        }
        let logs = self.world.logs();
        self.world.nodes.iter_mut().for_each(|node| node.kill());
        let cluster = self.world.cluster();
        let newcomer = cluster.launch().flag("--upkeep-interval", "1h").start();
        self.sweep(newcomer.kafka, "sweeper-new");

        let verified = cluster.point(Launch::new(&["verify"])).run();
        if !verified.status.success() {
            self.history.say("run", format_args!("failed virga verify: {} {}", verified.stdout, verified.stderr));
        }
        for line in ALARMS.iter().filter_map(|alarm| logs.lines().find(|line| line.contains(alarm))) {
            self.history.say("run", format_args!("failed an agent logged {line}"));
        }
        let felt = vec![
            ("commit replies lost", self.world.lost_commit_replies.load(Relaxed)),
            ("bucket replies truncated", self.world.truncated_replies.load(Relaxed)),
            ("uploads failed", logs.matches("an upload failed").count()),
            ("bytes read from one agent's hot segments", self.hot_bytes_read),
            ("cache writes failed", logs.matches("cannot write to the cache disk").count()),
            ("complaints about a clock", logs.matches("clock and the database's disagree").count()),
            ("logins refused", logs.matches("password authentication failed").count()),
            ("connections refused", logs.matches("takes no more connections").count()),
            ("slews of the journal's time", logs.matches("the clock is behind the journal's time").count()),
            ("stalls reported", logs.matches("a duty has stalled").count()),
            ("losses of the database", logs.matches("lost the metadata store").count()),
        ];
        Report::new(&self.history.since(0), elapsed, self.faults, felt, self.folder)
    }

    fn sweep(&self, agent: SocketAddr, actor: &str) {
        self.history.say(actor, "asks");
        for (topic, index) in partitions() {
            let mut offset = 0;
            self.history.say(actor, format_args!("seek {topic}:{index} 0"));
            loop {
                let before = offset;
                let read = |probe: &mut Probe| match probe.read(topic, index, &mut offset, i32::MAX)? {
                    false if offset == before => Err(io::Error::other("a transaction is still open")),
                    is_at_end => Ok(is_at_end),
                };
                if self.insist(agent, actor, read) != Some(false) {
                    break;
                }
            }
        }
        GROUPS.iter().for_each(|group| _ = self.insist(agent, actor, |probe| probe.group_offsets(group)));
        self.history.say(actor, "swept");
    }

    /// Repeats a step until it succeeds. If it never does, the history says so.
    fn insist<T>(
        &self,
        agent: SocketAddr,
        actor: &str,
        mut step: impl FnMut(&mut Probe) -> io::Result<T>,
    ) -> Option<T> {
        let began = Instant::now();
        loop {
            match Probe::connect(agent, actor.into(), PATIENCE, &self.history).and_then(|mut probe| step(&mut probe)) {
                Ok(outcome) => return Some(outcome),
                Err(error)
                    if self.has_given_up.get()
                        || began.elapsed() > PATIENCE
                        || error.kind() == io::ErrorKind::InvalidData =>
                {
                    self.has_given_up.set(true);
                    self.history.say(actor, format_args!("failed {error}"));
                    return None;
                }
                Err(_) => sleep(Duration::from_millis(500)),
            }
        }
    }
}

/// Keys never repeat, so compacting the copies removes only what was aborted.
fn create_topics(client: &mut Client) {
    let creation = request!(CreateTopicsRequest { topics: [
        { name: TOPICS[0], num_partitions: PARTITIONS, replication_factor: 1_i16,
          configs: [{ name: "virga.latency", value: "auto" }] },
        { name: TOPICS[1], num_partitions: PARTITIONS, replication_factor: 1_i16,
          configs: [{ name: "cleanup.policy", value: "compact" }, { name: "virga.latency", value: "auto" }] },
        { name: watcher::TOPIC, num_partitions: 1, replication_factor: 1_i16,
          configs: [{ name: "virga.latency", value: "normal" }] },
        { name: neighbour::TOPIC, num_partitions: 1, replication_factor: 1_i16,
          configs: [{ name: "virga.latency", value: "low" }] },
        { name: bulk::TOPIC, num_partitions: 1, replication_factor: 1_i16,
          configs: [{ name: "virga.latency", value: "normal" }] },
        { name: bulk::BRIEF_TOPIC, num_partitions: 1, replication_factor: 1_i16,
          configs: [{ name: "retention.ms", value: "3000" }, { name: "virga.latency", value: "normal" }] },
    ] });
    let (created, existed) = (0, kafka_protocol::ResponseError::TopicAlreadyExists.code());
    eventually("the topics exist", || {
        client.call(7, &creation).topics.iter().all(|topic| [created, existed].contains(&topic.error_code))
    });
}

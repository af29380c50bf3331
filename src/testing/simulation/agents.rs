//! Three agents, and what befalls them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures::FutureExt;
use uuid::Uuid;

use super::clients::queue::Letters;
use super::database::Link;
use super::{Plant, TICK, World};
use crate::io::metastore::Identity;
use crate::io::peer::{PeerKey, Peers};
use crate::pure::format::Version;
use crate::pure::group::{self, Settings};
use crate::pure::ids::{Incarnation, Timestamp};
use crate::pure::ledger::{Spill, SpillNames};
use crate::pure::object::{Generation, IngestObject};
use crate::runtime::clock;
use crate::runtime::metrics::Metrics;
use crate::services::access::{self, Access};
use crate::services::cluster::{Cluster, Registration};
use crate::services::coordinator::Coordinator;
use crate::services::journal::Journal;
use crate::services::read::InlineReader;

const AGENTS: usize = 3;
/// Tells spilled objects, which have bytes, from the clients' objects, which have only names.
pub const SPILLED: Generation = 1;
pub const SESSION: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Fleet {
    processes: RefCell<Vec<Rc<Process>>>,
    pub metrics: Arc<Metrics>,
}

struct Process {
    id: Incarnation,
    link: Arc<Link>,
    frozen_until: Cell<Timestamp>,
    has_exited: Cell<bool>,
    /// Once it has started.
    agent: RefCell<Option<Rc<Agent>>>,
}

pub struct Agent {
    pub id: Incarnation,
    pub journal: Journal,
    pub inline: Arc<InlineReader>,
    pub coordinator: Arc<Coordinator>,
    pub cluster: Arc<Cluster>,
}

impl Fleet {
    pub fn agents(&self) -> Vec<Rc<Agent>> {
        self.processes.borrow().iter().filter_map(|process| process.agent.borrow().clone()).collect()
    }

    pub fn is_frozen(&self, id: Incarnation) -> bool {
        self.processes.borrow().iter().any(|process| process.frozen_until.get() > clock::now() && process.id == id)
    }
}

impl World {
    /// Replaces those that have exited.
    pub fn start_agents(self: &Rc<Self>) {
        let mut processes = self.fleet.processes.borrow_mut();
        for process in processes.extract_if(.., |process| process.has_exited.get()) {
            self.tasks.end(|host| host == Some(process.id));
            // Its groups' tasks are the runtime's, and end only with its term. It has no journal left to write to.
            process.agent.take().and_then(|agent| agent.coordinator.hand_over().now_or_never());
        }
        while processes.len() < AGENTS {
            let (id, link) = (Incarnation(self.dice.uuid()), Arc::new(Link::to(self.database.clone())));
            let (frozen_until, has_exited, agent) = Default::default();
            let process = Rc::new(Process { id, link, frozen_until, has_exited, agent });
            self.tasks.spawn(Some(id), self.clone().run_agent(process.clone()));
            processes.push(process);
        }
    }

    pub fn disturb_agents(self: &Rc<Self>) {
        self.start_agents();
        if !self.dice.mishap("faults of agents") {
            return;
        }
        let processes = self.fleet.processes.borrow();
        let victim = self.dice.pick(&processes);
        let until = clock::now() + TICK * self.dice.within(1..if self.dice.chance(20) { 200 } else { 50 });
        let name = match self.dice.within(0..10) {
            0..3 => {
                victim.has_exited.set(true);
                "kills"
            }
            3..5 => {
                self.tasks.spawn(Some(victim.id), victim.stop());
                "stops"
            }
            5..7 => {
                victim.frozen_until.set(until);
                "freezes"
            }
            7..9 => {
                *victim.link.cut_until.lock() = until;
                "cuts"
            }
            _ => {
                processes.iter().for_each(|process| *process.link.cut_until.lock() = until);
                "outages"
            }
        };
        self.dice.count(name);
    }

    pub fn heal_agents(&self) {
        let until = Timestamp(if self.plant == Some(Plant::DatabaseStaysAway) { i64::MAX } else { 0 });
        for process in self.fleet.processes.borrow().iter() {
            process.frozen_until.take();
            *process.link.cut_until.lock() = until;
        }
    }

    pub fn check_agreement(&self) -> Result<(), String> {
        let tables = self.database.tables();
        for agent in self.fleet.agents() {
            let digest = agent.journal.ledger().digest();
            if tables.hashes[digest.number as usize] != digest.hash {
                return Err(format!("an agent's ledger differs at entry {}", digest.number));
            }
        }
        if self.fleet.metrics.ledger_disagreements.get() > 0 { Err("a writer's digest differs".into()) } else { Ok(()) }
    }

    async fn run_agent(self: Rc<Self>, process: Rc<Process>) {
        let (id, link, metrics) = (process.id, &process.link, &self.fleet.metrics);
        let identity = Identity { cluster: Uuid::nil(), peer_key: Vec::new(), bucket: None, generation: 0 };
        // With no peer port nothing is forwarded, and clients look for a group's owner themselves.
        let registration = Registration {
            endpoints: [].into(),
            zone: None,
            peer: None,
            is_healthy: true,
            format: Version::V1,
            sources: Vec::new(),
        };
        let (journal, sequencer, cluster) = loop {
            if let Ok((journal, sequencer)) = Journal::open(link.clone(), id, metrics.clone()).await
                && let Ok(cluster) =
                    Cluster::join(link.clone(), identity.clone(), id, registration.clone(), metrics.clone()).await
            {
                break (journal, sequencer, Arc::new(cluster));
            }
            self.dice.sleep(1..5).await;
        };
        let settings = Settings {
            initial_rebalance_delay: TICK * self.dice.within(0..3),
            classic_session_timeouts: SESSION..=SESSION,
            consumer_session_timeout: SESSION,
            ..group::testing::settings()
        };
        static KEY: LazyLock<PeerKey> = LazyLock::new(|| PeerKey::new(b"unused"));
        let peers = Arc::new(Peers::new(KEY.clone(), Default::default));
        let open =
            access::Settings { enforcement: Default::default(), connections_per_address: 1, connections_per_user: 1 };
        let access = Arc::new(Access::without_rules(journal.clone(), open, metrics.clone()));
        let inline = Arc::new(InlineReader::new(journal.clone(), cluster.clone(), peers.clone(), metrics.clone()));
        let coordinator = Coordinator::new(journal.clone(), cluster.clone(), peers, access, settings, metrics.clone());
        let (deliveries, dice) = (self.deliveries.clone(), self.dice.clone());
        coordinator.use_log(Arc::new(Letters { deliveries, dice, plant: self.plant }));
        let agent = Rc::new(Agent { id, journal, inline, coordinator: coordinator.clone(), cluster: cluster.clone() });
        process.agent.replace(Some(agent.clone()));

        let world = self.clone();
        self.tasks.spawn(Some(id), async move {
            let Err(error) = sequencer.run().await;
            world.model.borrow_mut().fail(format!("an agent stopped, as its ledger differs from any: {error}"));
        });
        self.tasks.spawn(Some(id), async move { match cluster.keep_alive().await {} });
        self.tasks.spawn(Some(id), async move { match coordinator.watch_lease().await {} });
        self.keep_up(&agent.journal, link).await;
    }

    async fn keep_up(&self, journal: &Journal, link: &Link) {
        loop {
            self.dice.sleep(5..50).await;
            if journal.barrier().await.is_err() {
                continue;
            }
            let names = SpillNames { generation: SPILLED, nonce: self.dice.uuid().as_u64_pair().0 };
            let checkpoint = journal.ledger().checkpoint_after(journal.checkpointed(), names).unwrap();
            if let Some(checkpoint) = checkpoint
                && let Some(spilled) = fill(journal, &checkpoint.spilled).await
            {
                drop(link.call(|database| database.write_checkpoint(checkpoint, spilled)).await);
            }
            let aborted = journal.abort_overdue_transactions(clock::now()).await;
            aborted.iter().flatten().for_each(|_| self.dice.count("transactions timed out"));
        }
    }
}

async fn fill(journal: &Journal, spills: &[Spill]) -> Option<Vec<IngestObject>> {
    let mut objects = Vec::new();
    for spill in spills {
        objects.push(spill.fill(journal.read_attached(&spill.attached()).await.ok()?)?);
    }
    Some(objects)
}

impl Process {
    async fn stop(self: Rc<Self>) {
        let agent = self.agent.borrow().clone();
        if let Some(agent) = agent {
            agent.coordinator.hand_over().await;
            agent.cluster.leave().await;
        }
        self.has_exited.set(true);
    }
}

//! A cluster in one thread, on simulated time, whose every choice follows from a seed.
//!
//! The agents' journals, ledgers, writers, inline readers, heartbeats, coordinators and groups are the real ones. The
//! database, the network, the bucket and the clients are stand-ins. A run is a storm of faults and then a calm, in
//! which every client must get on again. All the while, what agents show is held against a model of what clients were
//! told. The cluster is at format 1, or at the newest, or is raised during the storm.

mod agents;
mod clients;
mod database;
mod deliveries;
mod dice;
mod model;
mod network;
mod payload;
mod tasks;
mod tests;
mod view;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::{coop, yield_now};

use crate::pure::ids::Timestamp;
use crate::runtime::clock;
use agents::Fleet;
use clients::Duty;
use database::Database;
use deliveries::Deliveries;
use dice::Dice;
use model::Model;
use tasks::Tasks;

const TICK: Duration = Duration::from_millis(100);
const START: Timestamp = Timestamp(1_800_000_000_000);
/// Several times what the slowest recovery takes: a takeover, a rebalance and a transaction's timeout, one by one.
const CALM_TICKS: u32 = 900;

/// A fault that no correct system has, planted to show that the checks notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Plant {
    CheckpointDropsRows,
    CheckpointDropsIndex,
    CheckpointDropsAborts,
    ResendAppliesTwice,
    ReadsAreStale,
    WritesOvertake,
    ZombiesCommit,
    PendingOffsetsAreIgnored,
    DatabaseStaysAway,
    AttachmentsAreShifted,
    SpillIsLost,
    ReadsBesideAppendsAreStale,
    MembersHaveOneId,
    FailedAcceptancesCount,
    FailedLettersCount,
    FetchesAheadUnderAnotherId,
}

/// Which clients a run has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Workload {
    /// Producers, transactions and consumer groups.
    Streams,
    /// A producer and a share group.
    Queue,
}

struct World {
    dice: Arc<Dice>,
    plant: Option<Plant>,
    database: Arc<Database>,
    tasks: Tasks,
    fleet: Fleet,
    model: RefCell<Model>,
    /// The model of a share group.
    deliveries: Arc<Mutex<Deliveries>>,
}

/// How a run went.
#[derive(Debug, PartialEq, Eq)]
struct Run {
    /// Of every entry and its time.
    fingerprint: u64,
    /// How often things of note happened.
    tally: dice::Tally,
}

fn simulate(workload: Workload, seed: u64, plant: Option<Plant>) -> Result<Run, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    clock::simulate(Some(START));
    let dice = Arc::new(Dice::new(seed));
    let database = Arc::new(Database::new(dice.clone(), plant));
    let (tasks, fleet, model, deliveries) = Default::default();
    let world = Rc::new(World { dice, plant, database, tasks, fleet, model, deliveries });
    let outcome = runtime.block_on(coop::unconstrained(world.run(workload)));
    world.tasks.end(|_| true);
    clock::simulate(None);
    outcome.map(|()| Run { fingerprint: world.database.tables().fingerprint, tally: world.dice.tally() })
}

impl World {
    async fn run(self: &Rc<Self>, workload: Workload) -> Result<(), String> {
        match workload {
            Workload::Streams => clients::start(self),
            Workload::Queue => clients::queue::start(self),
        }
        // Some storms outlast the commit deadline.
        let storm = if self.dice.chance(15) { self.dice.within(200..350) } else { self.dice.within(60..140) };
        for _ in 0..storm {
            self.disturb_agents();
            self.tick().await?;
        }
        self.dice.calm();
        self.heal_agents();
        self.model.borrow_mut().demand_progress(Duty::of(workload));
        for _ in 0..CALM_TICKS {
            self.start_agents();
            self.tick().await?;
            if self.model.borrow().laggards().is_empty() {
                return self.database.tables().check_restart();
            }
        }
        Err(format!("no progress after the storm: {:?}", self.model.borrow().laggards()))
    }

    async fn tick(&self) -> Result<(), String> {
        self.database.land_stragglers();
        while self.tasks.poll(|host| self.fleet.is_frozen(host)) {
            // The coordinator's own tasks are the runtime's.
            yield_now().await;
        }
        self.check_agreement()?;
        self.model.borrow().verdict()?;
        clock::simulate(Some(clock::now() + TICK));
        tokio::time::advance(TICK).await;
        Ok(())
    }
}

//! Real clients on three agents, under every kind of fault. `docs/testing.md` says what is checked.

mod bulk;
mod checker;
mod clocks;
mod databases;
mod evidence;
mod history;
mod latecomers;
mod load;
mod long;
pub mod machine;
mod neighbour;
mod node;
mod plan;
mod probes;
mod queue;
mod report;
mod run;
mod watcher;
mod world;

use std::time::Duration;

use plan::{Fault, Plan};
use run::Run;

fn setting(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

fn plan(usual_seed: u64, longest_hold: Duration) -> Plan {
    let seed = setting("VIRGA_FAULT_SEED").unwrap_or(usual_seed);
    println!("seed {seed}");
    Plan::new(seed, longest_hold)
}

#[test]
#[ignore = "needs the clients, PostgreSQL, MinIO and libfaketime; run tests/run"]
fn one_fault_of_each_kind_leaves_no_anomaly() {
    let (mut plan, mut run) = (plan(1, Duration::from_secs(3)), Run::start());
    while run.faults() < Fault::all().len() {
        run.play(&plan.round());
    }
    run.demand_progress();
    let has_switched = run.neighbour.sees_paths_switched(&run.world.nodes);
    let hot_bytes_read = run.hot_bytes_read;
    let bulk = run.bulk.check(&run.world.nodes);
    run.finish().assert_clean();
    bulk.unwrap();
    assert!(hot_bytes_read > 0, "nothing was read from hot segments");
    assert!(has_switched, "no connection took both paths");
}

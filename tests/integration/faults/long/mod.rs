//! The runs that take minutes.

mod planted;
mod rewinding;

use std::time::Duration;

use super::run::Run;
use super::{plan, setting};

const FAULTS_PER_MINUTE: u64 = 7;
const ROUNDS_BETWEEN_CALMS: usize = 10;

/// What `tests/faults` runs.
#[test]
#[ignore = "needs the clients, PostgreSQL, MinIO and libfaketime; run tests/faults"]
fn a_storm_leaves_no_anomaly() {
    let minutes = setting("VIRGA_FAULT_MINUTES").unwrap_or(3);
    let (mut plan, mut run) = (plan(rand::random::<u32>().into(), Duration::MAX), Run::start());
    let is_over =
        |run: &Run| run.elapsed().as_secs() >= 60 * minutes && run.faults() as u64 >= FAULTS_PER_MINUTE * minutes;
    while !is_over(&run) {
        for _ in 0..ROUNDS_BETWEEN_CALMS {
            if !is_over(&run) {
                run.play(&plan.round());
            }
        }
        println!("{} faults after {} s", run.faults(), run.elapsed().as_secs());
        if !run.demand_progress() {
            break;
        }
    }
    let has_switched = run.neighbour.sees_paths_switched(&run.world.nodes);
    let bulk = run.bulk.check(&run.world.nodes);
    let report = run.finish();
    report.assert_clean();
    bulk.unwrap();
    assert!(has_switched, "no connection took both paths");
    // A few minutes may pass without some of them.
    assert!(minutes < 20 || report.felt.iter().all(|(_, count)| *count > 0), "some kind of fault had no effect");
}

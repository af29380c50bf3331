//! Real clients, and Kafka's own tools.

mod churn;
mod compacted;
pub mod driver;
pub mod group;
pub mod history;
pub mod kcat;
pub mod members;
mod monitors;
mod rebalancing;
mod resuming;
mod round_trip;
pub mod telemetry;
mod tools;
mod undelete;

use std::thread;

/// Runs named cases at once, since members of groups mostly wait.
fn side_by_side<T: Send>(cases: impl IntoIterator<Item = (&'static str, T)>, check: impl Fn(T) + Sync) {
    let failed: Vec<_> = thread::scope(|scope| {
        let start = |(name, case): (&'static str, T)| {
            (name, thread::Builder::new().name(name.into()).spawn_scoped(scope, || check(case)).unwrap())
        };
        let running: Vec<_> = cases.into_iter().map(start).collect();
        running.into_iter().filter_map(|(name, case)| case.join().is_err().then_some(name)).collect()
    });
    assert!(failed.is_empty(), "failed: {failed:?}");
}

/// Makes a module `$name` whose tests hand `$scenario` the address of each kind of broker. Apache Kafka is one, which
/// shows that the scenario asks for nothing but Kafka's behaviour.
macro_rules! on_every_broker {
    ($name:ident, $scenario:expr) => {
        mod $name {
            use super::*;
            use crate::support::{Cluster, Dev, Kafka};

            #[test]
            #[ignore = "needs the client; run tests/run"]
            fn on_dev() {
                let dev = Dev::new();
                let agent = dev.start();
                $scenario(agent.kafka);
            }

            #[test]
            #[ignore = "needs the client, PostgreSQL and MinIO; run tests/run"]
            fn on_an_agent() {
                let cluster = Cluster::new();
                let agent = cluster.start();
                $scenario(agent.kafka);
            }

            #[test]
            #[ignore = "needs the client and Apache Kafka; run tests/run"]
            fn on_apache_kafka() {
                $scenario(Kafka::shared().address);
            }
        }
    };
}
use on_every_broker;

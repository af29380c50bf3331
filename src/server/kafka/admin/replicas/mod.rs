//! Requests about replicas and the disks that they lie on. There are neither, so these show a cluster at rest: each
//! partition has one replica, on its leader, in one log directory, and nothing is ever being moved.

mod alter_partition_reassignments;
mod alter_replica_log_dirs;
mod describe_log_dirs;
mod elect_leaders;
mod list_partition_reassignments;

use kafka_protocol::ResponseError::InvalidReplicaAssignment;
use kafka_protocol::messages::BrokerId;

use crate::server::kafka::refusal::Refusal;
use crate::server::kafka::repeats;
use crate::server::kafka::view::ClusterView;

/// What tools are told is the one log directory. Some insist on an absolute path.
pub const LOG_DIR: &str = "/bucket";

/// Checks one partition's list of replicas.
pub fn check(replicas: &[BrokerId], view: &ClusterView) -> Result<(), Refusal> {
    if let Some(BrokerId(absent)) = replicas.iter().find(|replica| !view.has(replica.0)) {
        return Err(Refusal::new(InvalidReplicaAssignment, format!("there is no broker {absent}")));
    }
    if replicas.is_empty() || !repeats::among(replicas).is_empty() {
        return Err(Refusal::new(InvalidReplicaAssignment, "a partition needs a replica, and each on another broker"));
    }
    Ok(())
}

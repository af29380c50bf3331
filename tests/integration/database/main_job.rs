//! The work that must go well on every kind of database.

use kafka_protocol::messages::{DescribeTransactionsRequest, TransactionalId};

use crate::backup::await_backup;
use crate::doctor::{Report, doctor};
use crate::groups::member::Member;
use crate::groups::{at, commit, commit_request, committed, patiently};
use crate::storage::{purge_topic, verify};
use crate::support::{Agent, Batch, Cluster, Database, Launch, eventually, text};
use crate::transactions::producer::{Producer, TransactionVersion};

pub const TOPIC: &str = "orders";
const GROUP: &str = "readers";

/// Checkpoints, merges and backs up at once.
pub fn brisk(cluster: &Cluster) -> Launch {
    let waits = ["--upkeep-interval", "--merge-after", "--delete-after", "--backup-interval"];
    waits.into_iter().fold(cluster.launch().flag("--put-budget", 0), |launch, flag| launch.flag(flag, "500ms"))
}

/// A transactional id that is too long for an index of PostgreSQL's, even when compressed.
pub fn long_name() -> String {
    String::from_iter((0..6000).map(|_| rand::random_range('a'..='z')))
}

#[track_caller]
pub fn await_checkpoint(cluster: &Cluster) {
    // By the journal, which every release has.
    let head = cluster.number("SELECT max(number) FROM virga.journal");
    eventually("the checkpoint has caught up", || cluster.number("SELECT through FROM virga.checkpoint") >= head);
}

/// Unlike a transactional id's epoch, its timeout is the same after a restore.
fn timeout_at(offset: i64) -> i32 {
    600_000 + offset as i32
}

/// Writes the record with this offset, commits past it, notes it in the timeout of each transactional id, and waits until a
/// checkpoint holds it all.
#[track_caller]
pub fn advance(cluster: &Cluster, agent: &Agent, ids: &[&str], offset: i64) {
    let mut client = agent.client();
    client.produce(TOPIC, 0, Batch::of([offset.to_string()])).unwrap();
    patiently(|| commit(&mut client, &commit_request(GROUP, TOPIC, offset + 1))).unwrap();
    for id in ids {
        Producer::with_timeout(&mut client, id, TransactionVersion::V1, timeout_at(offset)).unwrap();
    }
    await_checkpoint(cluster);
}

/// The agent has all that `advance` wrote before the offset `end`.
#[track_caller]
pub fn assert_holds(agent: &Agent, ids: &[&str], end: i64) {
    let mut client = agent.client();
    // A restore leaves a control record, which clients skip.
    let values = client.fetch_data(TOPIC, 0).into_iter().map(|record| record.value.unwrap());
    assert_eq!(Vec::from_iter(values), Vec::from_iter((0..end).map(|offset| offset.to_string())));
    assert_eq!(committed(&mut client, GROUP), Ok(vec![at(TOPIC, end)]));
    for id in ids {
        let request = DescribeTransactionsRequest::default().with_transactional_ids(vec![TransactionalId(text(id))]);
        let state = client.call(0, &request).transaction_states.remove(0);
        assert_eq!((state.error_code, state.transaction_timeout_ms), (0, timeout_at(end - 1)));
    }
}

/// Produces, fetches, runs a group, checkpoints, merges, deletes and backs up on one database, and restores into another.
pub fn run_and_restore(mut new_database: impl FnMut() -> Database) {
    let cluster = Cluster::on(new_database());
    let agents = [brisk(&cluster).start(), brisk(&cluster).start()];
    let (long, mut client) = (long_name(), agents[0].client());
    let ids = ["short", &long];
    client.create_topic(TOPIC, 1);
    client.create_topic("doomed", 1);
    client.produce("doomed", 0, Batch::of(["gone"])).unwrap();
    Member::modern(&mut client, "members").commit(&mut client, 0).unwrap();
    (0..2).for_each(|offset| advance(&cluster, &agents[0], &ids, offset));
    assert!(cluster.number("SELECT count(*) FROM virga.long_state") > 0);

    purge_topic(&mut client, "doomed");
    eventually("the records are merged, and the deleted topic's are dropped", || {
        cluster.sql("SELECT count(DISTINCT topic), bool_and(segment IS NOT NULL) FROM virga.extents") == "1|t"
    });
    assert_holds(&agents[1], &ids, 2);
    Report::of(doctor(&cluster)).passes(&["checkpoint", "pairing"]);
    await_backup(&cluster);
    agents.into_iter().for_each(Agent::kill);

    let restored = Cluster { database: new_database(), bucket: cluster.bucket };
    restored.restore().run().success();
    let agent = brisk(&restored).start();
    assert_holds(&agent, &ids, 2);
    assert_eq!(committed(&mut agent.client(), "members"), Ok(vec![at(TOPIC, 0)]));
    advance(&restored, &agent, &ids, 2);
    verify(&restored).success();
}

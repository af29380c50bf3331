//! URLs with several hosts, on a primary with a synchronous standby.

use std::net::SocketAddr;

use super::{assert_refused, assert_serves, await_listeners};
use crate::support::{Agent, Batch, Cluster, Database, Launch, PrivatePostgres, eventually, free_address};

struct Pair {
    cluster: Cluster,
    copy: Database,
    primary: PrivatePostgres,
    _standby: PrivatePostgres,
}

impl Pair {
    fn new() -> Self {
        let primary = PrivatePostgres::new(&[]);
        let cluster = Cluster::on(primary.database());
        let standby = primary.standby();
        cluster.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
        cluster.sql("SELECT pg_reload_conf()");
        cluster.await_standby("sync");
        Self { copy: cluster.database.on(&standby), cluster, primary, _standby: standby }
    }

    fn launch(&self, hosts: &[SocketAddr]) -> Launch {
        let database = &self.cluster.database;
        let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
        let url = database.url().as_str().replace(&database.address().to_string(), &hosts.join(","));
        self.cluster.launch().flag("--metadata", url).flag("--upkeep-interval", "200ms")
    }

    /// Promotes the standby, and checks that all kinds of connection move to it and that nothing is lost.
    fn assert_followed(&mut self, agents: &[Agent; 2], mishap: impl FnOnce(&mut PrivatePostgres)) {
        let [writer, reader] = agents;
        writer.client().create_topic("t", 1);
        let producer = writer.client().init_producer();
        assert_eq!(writer.client().produce("t", 0, Batch::of(["before"]).producer(producer, 0, 0)), Ok(0));

        mishap(&mut self.primary);
        assert_eq!(self.copy.sql("SELECT pg_promote()"), "t");
        let promoted = self.copy.sql("SELECT virga.now_ms()");
        let after = || Batch::of(["after"]).producer(producer, 0, 1);
        eventually("writes resume", || writer.client().produce("t", 0, after()) == Ok(1));

        let head = self.copy.sql("SELECT number FROM virga.head");
        let holds = |query: String| self.copy.sql(&query) == "t";
        eventually("both beat", || holds(format!("SELECT count(*) = 2 FROM virga.agents WHERE seen > {promoted}")));
        eventually("a checkpoint is written", || holds(format!("SELECT through >= {head} FROM virga.checkpoint")));
        await_listeners(&self.copy, 2);
        assert_eq!(reader.client().fetch_values("t", 0), ["before", "after"]);
        assert_serves(reader, writer);
        assert!(agents.iter().all(|agent| !agent.log().contains("writes may be lost")));
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn agents_find_the_primary_and_follow_when_it_crashes() {
    let mut pair = Pair::new();
    let (primary, standby, absent) = (pair.cluster.database.address(), pair.copy.address(), free_address());
    assert_refused(
        pair.launch(&[absent, standby]),
        &[&format!("at {absent}: "), "refused", &format!("at {standby}: the database is a read-only standby")],
    );

    let silent = pair.cluster.postgres_proxy();
    silent.black_hole();
    let agents = [pair.launch(&[silent.address, standby, primary]).start(), pair.launch(&[primary, standby]).start()];
    pair.assert_followed(&agents, PrivatePostgres::crash);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn agents_leave_a_deposed_primary_that_still_runs() {
    let mut pair = Pair::new();
    let launch = pair.launch(&[pair.cluster.database.address(), pair.copy.address()]);
    pair.assert_followed(&[launch.clone().start(), launch.start()], |_| {});
}

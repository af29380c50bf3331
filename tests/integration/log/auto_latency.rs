//! Which clusters have `virga.latency=auto`: new ones, and upgraded ones whose operator asks for it.

use std::thread;

use super::paths::path_of;
use super::{TOPIC, with_topic, without_upkeep};
use crate::support::{Agent, Batch, Client, Cluster, Dev, Launch, eventually, request};

/// The path of a small write to [`TOPIC`].
fn path(agent: &Agent) -> String {
    let mut client = agent.client();
    client.client_id = crate::support::unique("probe");
    client.produce(TOPIC, 0, Batch::of(["small"])).unwrap();
    path_of(agent, &client)
}

/// Sets the cluster's default, and gives the message of a refusal.
fn set_default(client: &mut Client, value: &str, validate_only: bool) -> Option<String> {
    let alter = request!(IncrementalAlterConfigsRequest { validate_only: validate_only, resources: [
        { resource_type: 4_i8, configs: [{ name: "virga.latency", value: value }] }
    ] });
    let altered = client.call(1, &alter).responses.remove(0);
    (altered.error_code != 0).then(|| altered.error_message.unwrap().to_string())
}

fn at_format_1(launch: Launch) -> Launch {
    launch.with_default_latency().env("VIRGA_PRETEND", "FoundedAtFormat1")
}

#[test]
fn a_new_folder_has_it_until_one_setting_turns_it_off() {
    let dev = Dev::new();
    let agent = dev.launch().with_default_latency().start();
    let mut client = with_topic(&agent, 1);
    assert_eq!(path(&agent), "inline light");
    assert_eq!(set_default(&mut client, "normal", false), None);
    assert_eq!(path(&agent), "object topic");
    agent.kill();
    assert_eq!(path(&dev.launch().with_default_latency().start()), "object topic");
}

#[test]
fn an_old_folder_is_raised_and_keeps_writing_objects() {
    let dev = Dev::new();
    with_topic(&at_format_1(dev.launch()).start(), 1);
    let agent = dev.launch().with_default_latency().start();
    assert_eq!(path(&agent), "object topic");
    assert_eq!(set_default(&mut agent.client(), "auto", false), None);
    assert_eq!(path(&agent), "inline light");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_upgraded_cluster_needs_the_raise_and_then_its_operators_word() {
    let cluster = Cluster::new();
    with_topic(&at_format_1(without_upkeep(&cluster)).start(), 1);
    let agent = without_upkeep(&cluster).with_default_latency().start();
    let (client, head) = (&mut agent.client(), || cluster.number("SELECT number FROM virga.head"));
    assert_eq!(path(&agent), "object topic");

    let before = head();
    let create = request!(CreateTopicsRequest { topics: [
        { name: "new", num_partitions: 1, replication_factor: 1_i16, configs: [{ name: "virga.latency", value: "auto" }] }
    ] });
    let not_created = client.call(7, &create).topics.remove(0).error_message.map(|message| message.to_string());
    for refusal in [set_default(client, "auto", true), set_default(client, "auto", false), not_created] {
        assert!(refusal.as_ref().is_some_and(|message| message.ends_with("run `virga format --raise`")), "{refusal:?}");
    }
    assert_eq!(head(), before);

    let raise = Launch::new(&["format", "--raise"]).flag("--metadata", cluster.database.url());
    eventually("the format is raised", || raise.clone().run().status.success());
    assert_eq!(path(&agent), "object topic");
    assert_eq!(set_default(client, "auto", false), None);
    assert_eq!(path(&agent), "inline light");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn first_agents_that_race_agree() {
    let cluster = Cluster::new();
    let launches = ["auto", "normal", "auto"].map(|it| without_upkeep(&cluster).flag("--initial-latency", it));
    let agents = thread::scope(|scope| launches.map(|it| scope.spawn(|| it.start())).map(|it| it.join().unwrap()));
    with_topic(&agents[0], 1);
    let paths = agents.each_ref().map(path);
    assert!(paths.iter().all(|path| *path == paths[0]), "{paths:?}");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_next_agent_finishes_what_the_first_left_undone_and_no_more() {
    let cluster = Cluster::new();
    // An agent takes its node id last, so without any the cluster is as if its first agent had died before that.
    let after_death = |agent: Agent| {
        agent.kill();
        cluster.sql("DELETE FROM virga.nodes");
        without_upkeep(&cluster).with_default_latency().start()
    };
    let agent = after_death(at_format_1(without_upkeep(&cluster)).start());
    let mut client = with_topic(&agent, 1);
    assert_eq!(path(&agent), "inline light");
    assert_eq!(set_default(&mut client, "normal", false), None);
    assert_eq!(path(&after_death(agent)), "object topic");
}

//! Configs, ACLs, quotas, users and schemas.

use serde_json::json;

use super::*;
use crate::console::browser::play;
use crate::support::login::SHA_256;
use crate::support::{Batch, MockRegistry, java, run, tool};

fn own_configs(agent: &Agent, topic: &str) -> Vec<String> {
    let request = request!(DescribeConfigsRequest {
        resources: [{ resource_type: 2_i8, resource_name: topic, configuration_keys: null }]
    });
    let configs = agent.client().call(4, &request).results.remove(0).configs.into_iter();
    configs.filter(|it| it.config_source == 1).map(|it| format!("{}={}", it.name, it.value.unwrap())).collect()
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn an_estate_moves_with_its_rules_and_its_users_log_in_with_their_old_passwords() {
    let (kafka, registry) = (&Estate::shared().kafka, MockRegistry::start());
    registry.fill(10);
    let mut old = kafka.client();
    old.create_topic_with("estate.orders", 1, &[("segment.ms", "60000"), ("cleanup.policy", "compact")]);
    old.create_topic("estate.taken", 1);
    old.create_user("estate-ann", "her old password");
    old.create_acls(&["allow User:estate-ann read topic estate.*", "allow User:estate-bob write topic estate.orders"]);
    let quotas = request!(AlterClientQuotasRequest {
        entries: [{
            entity: [{ entity_type: "user", entity_name: "estate-ann" }],
            ops: [{ key: "producer_byte_rate", value: 2048.0 }, { key: "request_percentage", value: 50.0 }]
        }]
    });
    assert_eq!(old.call(1, &quotas).entries[0].error_code, 0);

    let (dev, source) =
        (Dev::new(), Source::new(kafka.address, &format!("acks=all\nschema.registry.url={}", registry.url())));
    let agent = source.given_to(dev.launch()).flag("--upkeep-interval", "300ms").start();
    agent.client().create_topic("estate.taken", 1);
    agent.client().produce("estate.taken", 0, Batch::of(["mine"])).unwrap();
    let problems = [
        "topics: estate.taken: a topic of this name exists here",
        "users: estate-ann: has no password here",
        "users: estate-bob: has no password here",
        "quotas: user=estate-ann: Virga has no such quota as request_percentage=50",
        "no effect: acks",
    ];
    eventually("the check names all problems", || {
        let exit = import(&agent, r"check old --topics estate\..*");
        exit.status.code() == Some(1) && problems.iter().all(|problem| exit.stdout.contains(problem))
    });
    assert_eq!((Api::of(&agent).get("status")["topics"].clone(), agent.get("/subjects").1), (json!(1), "[]".into()));

    import(&agent, r"start old --topics estate\..*").success();
    await_status(&agent, "/found/users", "estate-ann");
    let configs = ["cleanup.policy=compact", "retention.ms=3600000000", "segment.ms=60000"];
    assert_eq!(own_configs(&agent, "estate.orders"), configs);
    assert_eq!(agent.client().fetch_values("estate.taken", 0), ["mine"]);
    assert_eq!(
        (status(&agent)["found"]["schemas"]["count"].clone(), agent.status("/schemas/ids/1010")),
        (json!(10), 200)
    );
    let quotas = agent.client().call(1, &request!(DescribeClientQuotasRequest {})).entries.unwrap();
    assert_eq!(Vec::from_iter(quotas.iter().flat_map(|it| &it.values).map(|it| it.value)), [2048.0]);
    assert!(import(&agent, "status old").success().contains(problems[0]));

    // Kafka's own tool gives out what it has stored of the passwords.
    let log = kafka.folder().join("data/__cluster_metadata-0/00000000000000000000.log");
    let mut tool = java(&[tool("kafka/libs/*")]);
    let dump =
        run(tool.args(["org.apache.kafka.tools.DumpLogSegments", "--cluster-metadata-decoder", "--files"]).arg(log))
            .success();
    let mut lines = Vec::from_iter(dump.lines().filter(|line| line.contains("SCRAM_CREDENTIAL")));
    lines.extend([r#"{"name": "estate-bob", "password": "his"}"#, r#"{"name": "root", "password": "r"}"#]);
    let damaged =
        r#"{"name": "x", "config": {"SCRAM-SHA-256": "salt=AA==,stored_key=AA==,server_key=AA==,iterations=4096"}}"#;
    assert_exit(virga(&agent, "user import").run_on([&lines[..], &[damaged]].concat().join("\n")), 1, "each key 32");
    assert_eq!(Api::of(&agent).get("users")["users"], json!([]));
    virga(&agent, "user import").run_on(lines.join("\n")).success();
    agent.terminate();

    let secure = source.given_to(dev.launch()).with_acls().flag("--super-users", "User:root;User:ANONYMOUS");
    let agent = secure.flag("--http-security-protocol", "PLAINTEXT").flag("--upkeep-interval", "300ms").start();
    agent.client().log_in_by(SHA_256, "estate-ann", "her old password").unwrap();
    let may_see = |user, password, topic| agent.client_as(user, password).list_offset(topic, 0, LATEST).error_code == 0;
    assert!(may_see("estate-bob", "his", "estate.orders") && !may_see("estate-bob", "his", "estate.taken"));

    // A right that is revoked on the source goes, and one that was given here stays.
    agent.client_as("root", "r").create_acls(&["allow User:estate-bob read topic estate.taken"]);
    assert_eq!(old.delete_acls("User:estate-bob"), 1);
    let change = request!(IncrementalAlterConfigsRequest {
        resources: [{ resource_type: 2_i8, resource_name: "estate.orders", configs: [{ name: "segment.ms", value: "70000" }] }]
    });
    assert_eq!(old.call(1, &change).responses[0].error_code, 0);
    eventually("the right is revoked", || !may_see("estate-bob", "his", "estate.orders"));
    assert!(may_see("estate-bob", "his", "estate.taken") && may_see("estate-ann", "her old password", "estate.orders"));
    eventually("the config follows", || Api::of(&agent).get("topics/estate.orders").to_string().contains("70000"));
}

#[test]
fn the_topics_count_together_against_the_limit_on_configs() {
    let (source, long) = (Dev::new().start(), ["0:1"; 7500].join(","));
    for topic in ["a", "b", "c"] {
        source.client().create_topic_with(topic, 1, &[("leader.replication.throttled.replicas", long.as_str())]);
    }
    let agent = Source::new(source.kafka, "").dev();
    virga(&agent, "limit set config-bytes 64KiB").run().success();
    let problem = "c: the cluster would hold more configs than it may";
    let check = import(&agent, "check old");
    assert!(check.stdout.contains(problem), "{check:?}");
    import(&agent, "start old").success();
    await_status(&agent, "/found/topics", problem);
    assert_eq!(status(&agent)["copies"], 2);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn the_console_shows_progress_and_what_is_not_copied() {
    let source = Dev::new().start();
    let mut old = source.client();
    ["orders", "taken"].into_iter().for_each(|topic| old.create_topic(topic, 1));
    old.produce("orders", 0, Batch::of([[0; 4096]])).unwrap();
    let agent = Source::new(source.kafka, "").dev();
    agent.client().create_topic("taken", 1);
    play("imports.js", &agent, &[]);
}

#[test]
fn it_takes_rights_on_the_cluster_and_a_source_that_the_agent_was_given() {
    let agent = Source::new(free_address(), "").given_to(Dev::new().launch()).with_acls().start();
    agent.admin().create_user("ann", "hers");
    agent.admin().create_acls(&["allow User:ann describe cluster"]);
    let as_ann = |line: &str| virga(&agent, &format!("import {line} --user ann")).env("VIRGA_PASSWORD", "hers").run();
    assert!(as_ann("status old").success().contains("not-started"));
    assert_exit(as_ann("status other"), 3, "--source other=FILE");
    for verb in ["check", "start", "promote", "stop"] {
        assert_exit(as_ann(&format!("{verb} old")), 4, "Alter");
    }
}

#[cfg(debug_assertions)]
#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_import_waits_for_the_format_to_be_raised() {
    let (cluster, source) = (crate::support::Cluster::new(), Source::new(free_address(), ""));
    let agent = source.given_to(cluster.launch()).env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    assert_exit(import(&agent, "start old"), 5, "virga format --raise");
}

//! Configs, names, permissions, the catalog's routes, and the life of a table.

use std::process::Command;

use super::*;
use crate::schemas::{Rest, schema};
use crate::storage::{delete_topic, purge_topic, topic_command};
use crate::support::{Dev, run};

fn listed(agent: &Agent, login: &str) -> Vec<Value> {
    let (_, body) = http::get_with(agent.http, "/iceberg/v1/namespaces/virga/tables", login);
    crate::api::each(&serde_json::from_str::<Value>(&body).unwrap()["identifiers"], "/name")
}

#[test]
fn the_readmes_commands_make_a_table() {
    let agent = Dev::new().start();
    let [commands, _] = readme(&agent);
    let shown = run(Command::new("bash").args(["-ec", &commands])).success();
    assert!(shown.starts_with("NAME") && shown.contains("greetings"), "{shown}");
    assert_eq!(Files::OnDisk.values(&agent, "greetings"), ["hello"]);
}

#[test]
fn bad_names_and_partitionings_are_refused_when_they_are_set() {
    let agent = Dev::new().start();
    agent.client().create_topic_with("Taken", 1, &ON);
    agent.client().create_topic("t", 1);
    let fields = json!([{"name": "price", "type": "double"}, {"name": "shop", "type": "string"}]);
    Rest::of(&agent)
        .register("t-value", &schema("AVRO", json!({"type": "record", "name": "R", "fields": fields})))
        .unwrap();
    for (name, value, why) in [
        ("virga.table.name", "a/b", "ASCII letters"),
        ("virga.table.name", "taken", "another topic's table"),
        ("virga.table.name", "t__rejected", "cannot end in"),
        ("virga.table.partition", "week(shop)", "must be none, or a list"),
        ("virga.table.partition", "shpo", "there is no column"),
        ("virga.table.partition", "day(price)", "cannot be partitioned by day"),
        ("virga.table.commit.ms", "0", "from 100"),
    ] {
        let (status, body) = try_configure(&agent, "t", json!({"virga.table": "true", name: value}));
        assert!(status == 422 && body.contains(why), "{value}: {status} {body}");
    }
    configure(&agent, "t", json!({"virga.table": "true", "virga.table.partition": "shop"}));
    await_caught_up(&agent, "t");
    let (status, body) = try_configure(&agent, "t", json!({"virga.table.schema": "none"}));
    assert!(status == 422 && body.contains("there is no column"), "{status} {body}");
    let exit = virga(&agent, "topic create taken --set virga.table=true").run();
    assert!(!exit.status.success() && exit.stderr.contains("virga.table.name"), "{exit:?}");
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_table_needs_format_2() {
    let cluster = Cluster::new();
    let agent = cluster.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    agent.client().create_topic("t", 1);
    let (_, body) = try_configure(&agent, "t", json!({"virga.table": "true"}));
    assert!(body.contains("virga format --raise"), "{body}");
}

#[test]
fn a_table_is_paused_renamed_rebuilt_and_deleted_with_its_topic() {
    let (dev, mut written) = (Dev::new(), Vec::new());
    let agent = hasty(dev.launch()).start();
    agent.client().create_topic_with(TOPIC, 1, &ON);
    write_next(&agent, &mut written);
    let first = Files::OnDisk.load(&agent, TOPIC).metadata["table-uuid"].clone();

    configure(&agent, TOPIC, json!({"virga.table": null, "virga.table.name": "renamed"}));
    write_next(&agent, &mut written);
    let tidied = || agent.metric("virga_table_commits_total", &[("outcome", "tidied")]);
    let before = tidied();
    eventually("the agent has seen to it again", || tidied() > before + 1.0);
    assert_eq!(
        (listed(&agent, ""), Files::OnDisk.values(&agent, "renamed")),
        (vec![json!("renamed")], vec!["0".into()])
    );
    turn_on(&agent, TOPIC);
    let resumed = Files::OnDisk.load(&agent, "renamed");
    assert!(resumed.values() == written && resumed.metadata["table-uuid"] == first);

    virga(&agent, "table delete renamed").run().success();
    let rebuilt = Files::OnDisk.load(&agent, "renamed");
    assert!(rebuilt.values() == written && rebuilt.metadata["table-uuid"] != first);
    let are_gone = |table: &Table| table.files.iter().all(|url| Files::OnDisk.read(url).is_none());
    eventually("the first table's files are gone", || are_gone(&resumed));

    purge_topic(&mut agent.client(), TOPIC);
    assert_eq!(virga(&agent, "table describe renamed").run().status.code(), Some(3));
    agent.client().create_topic_with(TOPIC, 1, &ON);
    agent.client().produce(TOPIC, 0, Batch::of(["anew"])).unwrap();
    eventually("the second table's files are gone", || are_gone(&rebuilt));
    assert_eq!(Files::OnDisk.values(&agent, TOPIC), ["anew"]);
}

#[test]
fn a_table_comes_back_with_its_topic_and_goes_when_that_is_purged() {
    let agent = hasty(Dev::new().launch()).start();
    let mut client = agent.client();
    let [kept, witness] = [TOPIC, "witness"].map(|topic| {
        client.create_topic_with(topic, 1, &ON);
        client.produce(topic, 0, Batch::of(["before"])).unwrap();
        Files::OnDisk.load(&agent, topic)
    });
    let are_gone = |table: &Table| table.files.iter().all(|url| Files::OnDisk.read(url).is_none());
    delete_topic(&mut client, TOPIC);
    purge_topic(&mut client, "witness");
    assert!(Files::OnDisk.try_load(&agent, TOPIC).is_none());
    eventually("the files of purged topics have been deleted", || are_gone(&witness));

    topic_command(&agent, &format!("undelete {TOPIC} --as back")).success();
    client.produce("back", 0, Batch::of(["after"])).unwrap();
    let resumed = Files::OnDisk.load(&agent, "back");
    assert!(resumed.values() == ["before", "after"] && resumed.metadata["table-uuid"] == kept.metadata["table-uuid"]);
    delete_topic(&mut client, "back");
    topic_command(&agent, "delete back --purge").success();
    eventually("its files are gone", || are_gone(&resumed));
}

#[test]
fn the_catalog_obeys_logins_and_the_topics_acls_and_changes_nothing() {
    let agent = Dev::new().launch().with_acls().start();
    let (mut admin, ann) = (agent.admin(), http::basic("ann", "hers"));
    admin.create_user("ann", "hers");
    ["hidden", "read", "seen"].into_iter().for_each(|topic| admin.create_topic_with(topic, 1, &ON));
    admin.create_acls(&["allow User:ann read topic read", "allow User:ann describe topic seen"]);
    eventually("both tables are listed, and no other", || listed(&agent, &ann) == ["read", "seen"]);

    let send = |method, path: &str| {
        let (status, _, body) = http::send(agent.http, method, path, &ann, "");
        (status, serde_json::from_str::<Value>(&body).unwrap())
    };
    for (method, path, status, kind) in [
        ("GET", "virga/tables/read", 200, None),
        ("GET", "virga/tables/seen", 403, Some("ForbiddenException")),
        ("GET", "virga/tables/hidden", 404, Some("NoSuchTableException")),
        ("GET", "virga/tables/read__rejected", 404, Some("NoSuchTableException")),
        ("GET", "virga%1Fread/tables/snapshots", 404, Some("NoSuchTableException")),
        ("GET", "other", 404, Some("NoSuchNamespaceException")),
        ("DELETE", "virga/tables/read", 403, Some("ForbiddenException")),
        ("POST", "virga/tables", 403, Some("ForbiddenException")),
    ] {
        let answer = send(method, &format!("/iceberg/v1/namespaces/{path}"));
        assert_eq!((answer.0, answer.1["error"]["type"].as_str()), (status, kind), "{method} {path}");
    }
    assert_eq!(send("GET", "/iceberg/v1/namespaces?parent=virga").1, json!({"namespaces": []}));
    assert_eq!(agent.status("/iceberg/v1/config"), 401);
    assert_eq!(
        ["read", "seen"].map(|name| send("GET", &format!("/virga/v1/tables/{name}")).1["columns"].is_array()),
        [true, false]
    );
    assert_eq!(send("DELETE", "/virga/v1/tables/read").0, 403);
}

#[test]
#[ignore = "needs Chromium; run tests/run"]
fn the_console_shows_a_table_with_a_query_to_copy() {
    let agent = Dev::new().start();
    let body = schema("JSON", json!({"properties": {"<img src=x onerror=alert(1)>": {"type": "string"}}}));
    Rest::of(&agent).register("orders-value", &body).unwrap();
    agent.client().create_topic_with("orders", 1, &[ON[0], ON[1], ("virga.table.schema", "latest")]);
    agent.client().produce("orders", 0, Batch::of(["{}", "no JSON"])).unwrap();
    crate::console::browser::play("tables.js", &agent, &[]);
}

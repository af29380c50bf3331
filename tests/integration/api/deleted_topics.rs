//! Deleted topics: listing, undeleting and purging them, protection, their bound, and who may do what.

use kafka_protocol::ResponseError::{InvalidRequest, TopicDeletionDisabled};
use serde_json::{Value, json};

use super::{Api, each};
use crate::storage::delete_topic;
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Batch, Cluster, Dev, Launch, eventually, request};

fn deleted(api: &Api, field: &str) -> Vec<Value> {
    each(&api.get("deleted-topics")["topics"], field)
}

/// The path of the first one.
fn first(api: &Api) -> String {
    format!("deleted-topics/{}", deleted(api, "/id")[0].as_str().unwrap())
}

#[test]
fn topics_of_one_name_are_listed_newest_first_and_told_apart_by_id() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    for (name, partitions) in [("t", 1), ("t-2", 4), ("t", 2), ("t", 3)] {
        client.create_topic(name, partitions);
        client.produce(name, 0, Batch::of([partitions.to_string()])).unwrap();
        api.send(&format!("DELETE topics/{name}"), "").unwrap();
    }
    let newest = api.get("deleted-topics")["topics"][0].take();
    assert_eq!(newest["bytes"], Batch::of(["3"]).encode().0.len());
    assert_eq!(newest["expires_at"].as_i64().unwrap() - newest["deleted_at"].as_i64().unwrap(), 86_400_000);
    let page = api.get("deleted-topics?limit=2");
    let rest = api.get(&format!("deleted-topics?after={}", page["next"].as_str().unwrap()));
    assert_eq!([&page, &rest].map(|it| each(&it["topics"], "/partitions")), [[3, 2], [1, 4]]);
    assert_eq!(each(&api.get("deleted-topics?search=2")["topics"], "/name"), ["t-2"]);
    let status = api.get("status");
    assert_eq!(["topics", "partitions", "bytes"].map(|field| &status[field]), [0; 3]);

    let path = first(&api);
    api.send(&format!("POST {path}/undelete"), "").unwrap();
    assert_eq!((&api.get("topics/t")["id"], client.fetch_values("t", 0)), (&newest["id"], vec!["3".into()]));
    assert_eq!([format!("POST {path}/undelete"), format!("DELETE {path}")].map(|it| api.status(&it, "{}")), [404; 2]);

    let undelete = format!("POST {}/undelete", first(&api));
    for (name, status) in [("t", 409), ("a/b", 422), ("__consumer_offsets", 422), ("older", 200)] {
        assert_eq!(api.status(&undelete, json!({"name": name})), status, "{name}");
    }
    assert_eq!(client.fetch_values("older", 0), ["2"]);
    api.send(&format!("DELETE {}", first(&api)), "").unwrap();
    let other_id = format!("DELETE topics/older?purge=true&id={}", newest["id"].as_str().unwrap());
    for (line, status) in [
        ("DELETE deleted-topics/t-2", 422),
        ("DELETE topics/older?purg=true", 400),
        (&other_id, 404),
        ("DELETE topics/older?purge=true", 200),
    ] {
        assert_eq!(api.status(line, ""), status, "{line}");
    }
    assert_eq!(deleted(&api, "/name"), ["t-2"]);
}

#[test]
fn a_protected_topic_is_deleted_by_nobody() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[("virga.delete.protected", "true")]);
    for (version, error) in [(1, InvalidRequest), (3, TopicDeletionDisabled), (5, TopicDeletionDisabled)] {
        let refused = client.call(version, &request!(DeleteTopicsRequest { topic_names: ["t"] })).responses.remove(0);
        assert_eq!(refused.error_code, error.code());
        assert!(version < 5 || refused.error_message.unwrap().contains("virga.delete.protected=false"));
    }
    for line in ["DELETE topics/t", "DELETE topics/t?purge=true"] {
        let (status, body) = api.send(line, "").unwrap_err();
        assert!(status == 409 && body.to_string().contains("virga.delete.protected=false"), "{body}");
    }
    api.send("PATCH topics/t/configs", json!({"virga.delete.protected": "false"})).unwrap();
    delete_topic(&mut client, "t");
}

#[test]
fn replacing_all_configs_keeps_the_protection_and_the_way_back_unless_it_names_them() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic_with("t", 1, &[("virga.delete.protected", "true")]);
    for (kind, resource, name, value, deletion) in [
        (4_i8, "", "log.retention.ms", "700000", 409),
        (2, "t", "retention.ms", "700000", 409),
        (2, "t", "virga.delete.protected", "false", 200),
    ] {
        let replace = request!(AlterConfigsRequest {
            resources: [{ resource_type: kind, resource_name: resource, configs: [{ name: name, value: value }] }]
        });
        assert_eq!(client.call(2, &replace).responses[0].error_code, 0);
        assert_eq!(api.status("DELETE topics/t", ""), deletion, "after replacing all with {name}");
    }
    assert_eq!(deleted(&api, "/name"), ["t"]);
}

#[test]
fn creating_and_deleting_in_a_loop_meets_no_limit_and_what_it_pushes_out_is_logged() {
    let agent = Dev::new().start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    api.send("PUT limits/partitions", json!({"limit": 10})).unwrap();
    let mut live_briefly = |name: &str, partitions, is_written: bool| {
        client.create_topic(name, partitions);
        if is_written {
            client.produce(name, 0, Batch::of([name])).unwrap();
        }
        delete_topic(&mut client, name);
    };
    live_briefly("precious", 4, true);
    (0..20).for_each(|_| live_briefly("empty", 3, false));
    live_briefly("wide", 10, false);
    assert_eq!(deleted(&api, "/name"), ["empty", "empty", "precious"]);
    ["a", "b", "c"].into_iter().for_each(|name| live_briefly(name, 5, true));
    assert_eq!(deleted(&api, "/name"), ["b", "c"]);

    let is_early = |event: &Value| event["message"] == "purged a deleted topic early, for lack of room";
    eventually("each is in the audit log", || agent.events().into_iter().filter(is_early).count() == 23);
    assert!(agent.log().contains("some are purged early"));
    client.create_topic("full", 6);
    assert_eq!(api.status(&format!("POST {}/undelete", first(&api)), "{}"), 409);
}

#[test]
fn undeleting_under_another_name_takes_what_copying_would() {
    let agent = Dev::new().launch().with_acls().start();
    let (admin, ann) = (Api::as_user(&agent, ADMIN, ADMIN_PASSWORD), Api::as_user(&agent, "ann", "her secret"));
    let mut client = agent.admin();
    client.create_user("ann", "her secret");
    let allow = |acls: &[&str]| {
        agent.admin().delete_acls("User:ann");
        acls.iter().for_each(|acl| agent.admin().create_acls(&[format!("allow User:ann {acl}")]));
    };
    let mut doom = || {
        client.create_topic("secret", 1);
        delete_topic(&mut client, "secret");
        first(&admin)
    };
    let path = doom();
    allow(&["all topic mine"]);
    assert_eq!(deleted(&ann, "/name"), [""; 0]);
    for line in [format!("POST {path}/undelete"), format!("DELETE {path}")] {
        let (status, body) = ann.send(&line, json!({"name": "mine"})).unwrap_err();
        assert!(status == 404 && !body.to_string().contains("secret"), "{body}");
    }
    assert_eq!(ann.status("DELETE topics/secret?purge=true", ""), 403);
    allow(&["describe topic secret"]);
    assert_eq!((deleted(&ann, "/name"), ann.status(&format!("DELETE {path}"), "")), (vec![json!("secret")], 403));
    allow(&["delete topic secret"]);
    ann.send(&format!("DELETE {path}"), "").unwrap();

    let copying = ["read topic secret", "describe-configs topic secret", "create topic mine", "write topic mine"];
    for (name, needs) in [("mine", &copying[..]), ("secret", &["create topic secret"])] {
        let (line, needs) = (format!("POST {}/undelete", doom()), [needs, &["delete topic secret"]].concat());
        for lacking in &needs {
            allow(&Vec::from_iter(needs.iter().copied().filter(|acl| acl != lacking).chain(["describe topic secret"])));
            assert_eq!(ann.status(&line, json!({"name": name})), 403, "without {lacking}");
        }
        allow(&needs);
        ann.send(&line, json!({"name": name})).unwrap();
    }
    allow(&["create topic secret", "delete topic secret"]);
    delete_topic(&mut client, "secret");
    let (line, body) = (format!("POST {}/undelete", first(&admin)), json!({"configs": {"retention.ms": "1"}}));
    assert_eq!(ann.status(&line, body), 403, "setting configs takes AlterConfigs");

    let changes = agent.events().into_iter().filter(|event| event["audit"] == "change" && event["user"] == "ann");
    let changes = Value::from_iter(changes);
    assert_eq!(each(&changes, "/message"), ["purged a deleted topic", "undeleted a topic", "undeleted a topic"]);
    assert!(changes[1]["subject"].as_str().is_some_and(|it| it.starts_with("secret (") && it.ends_with(") as mine")));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn an_upgraded_cluster_keeps_nothing_until_it_is_raised_and_its_operator_opts_in() {
    let cluster = Cluster::new();
    let agent = cluster.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start();
    let (api, mut client) = (Api::of(&agent), agent.client());
    client.create_topic("t", 1);
    let undelete = format!("POST deleted-topics/{}/undelete", api.get("topics/t")["id"].as_str().unwrap());
    for (line, body) in [
        ("PATCH topics/t/configs", json!({"virga.undelete.ms": "1000"})),
        ("PATCH topics/t/configs", json!({"virga.delete.protected": "true"})),
        (&undelete, json!({})),
    ] {
        assert!(api.send(line, body).unwrap_err().1.to_string().contains("virga format --raise"), "{line}");
    }
    api.send("DELETE topics/t?purge=true", "").unwrap();
    let mut kept_after_deletion = || {
        client.create_topic("t", 1);
        delete_topic(&mut client, "t");
        deleted(&api, "/name").len()
    };
    assert_eq!(kept_after_deletion(), 0);
    let raise = Launch::new(&["format", "--raise"]).flag("--metadata", cluster.database.url());
    eventually("the format is raised", || raise.clone().run().status.success());
    assert_eq!(kept_after_deletion(), 0);
    let opt_in = request!(IncrementalAlterConfigsRequest { resources: [
        { resource_type: 4_i8, configs: [{ name: "virga.undelete.ms", value: "86400000" }] }
    ] });
    assert_eq!(agent.client().call(1, &opt_in).responses[0].error_code, 0);
    assert_eq!(kept_after_deletion(), 1);
}

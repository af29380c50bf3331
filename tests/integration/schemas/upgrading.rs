//! What format 1 stored keeps its ids, and what its agents could not read waits for the raise.
#![cfg(debug_assertions)]

use super::*;
use crate::support::{Cluster, Launch};

fn proto(rest: &str) -> Value {
    schema("PROTOBUF", format!("syntax = 'proto3'; {rest}"))
}

/// Subjects, queries and bodies that format 1 takes.
fn of_format_1() -> [(&'static str, &'static str, Value); 7] {
    let unsorted = "message M { int32 b = 2; map<string, M> m = 3; int32 a = 1; enum E { X = 0; Z = 2; Y = 1; } }";
    let hidden = "package org.confluent.depot; import 'confluent/meta.proto';
        message M { int32 a = 1 [(.confluent.field_meta) = { doc: 'd' }]; }";
    [
        ("avro", "", record("R", &["a"])),
        ("json", "", schema("JSON", json!({"type": "string"}))),
        ("unsorted", "", proto(unsorted)),
        ("normalized", "?normalize=true", proto("message N { int32 a = 1; int32 b = 2; }")),
        ("hidden", "", proto(hidden)),
        (":.staging:a", "", record("Staged", &[])),
        (":.staging:b", "", referring(schema("AVRO", json!(["null", "R"])), "R", "avro")),
    ]
}

#[track_caller]
fn assert_ids(agent: &Agent) {
    let rest = Rest::of(agent);
    for ((subject, query, body), id) in of_format_1().into_iter().zip(1..) {
        assert_eq!(rest.post(&format!("/subjects/{subject}/versions{query}"), &body).unwrap()["id"], id, "{subject}");
        let by_id =
            ["", subject].map(|it| rest.get(&format!("/schemas/ids/{id}?subject={it}")).unwrap()["schema"].take());
        let stored = rest.get(&format!("/subjects/{subject}/versions/latest")).unwrap();
        assert_eq!((&stored["version"], [&by_id[0], &by_id[1]]), (&json!(1), [&stored["schema"]; 2]));
    }
}

fn upgrade(cluster: &Cluster, founder: Agent) {
    assert_ids(&founder);
    founder.kill();
    cluster.sql("DELETE FROM virga.agents");
    let agent = cluster.start();
    let rest = Rest::of(&agent);
    assert_ids(&agent);
    let guid = rest.get("/schemas/ids/1").unwrap()["guid"].take();
    assert_eq!(rest.get(&format!("/schemas/guids/{}/ids", guid.as_str().unwrap())).unwrap()[0]["id"], 1);
    assert_eq!(rest.post("/subjects/unsorted/versions?normalize=true", &of_format_1()[2].2).unwrap()["id"], 3);

    rest.put("/mode/odd", json!({"mode": "IMPORT"})).unwrap();
    let modern = [
        ("options", proto("message M { int32 a = 1 [(unknown) = 1]; }")),
        ("built-in", proto("import 'google/type/month.proto';")),
        ("edition", schema("PROTOBUF", "edition = '2023'; message M { int32 a = 1; }")),
        ("contract", with(record("R", &[]), "metadata", json!({"properties": {"a": "b"}}))),
        ("odd", with(record("a-b.R", &[]), "id", 99)),
    ];
    let grouped = || rest.put("/config/s", json!({"compatibilityGroup": "major"}));
    let refusals = modern.iter().map(|(subject, body)| rest.register(subject, body).unwrap_err());
    for (code, message) in refusals.chain([grouped().unwrap_err()]) {
        assert!(code == 42205 && message.contains("virga format --raise"), "{message}");
    }
    Launch::new(&["format", "--raise"]).flag("--metadata", cluster.database.url()).run().success();
    assert_eq!(modern.map(|(subject, body)| rest.register(subject, &body)), [8, 9, 10, 11, 99].map(Ok));
    grouped().unwrap();
    assert_ids(&agent);
    // The context that format 1 filled goes on sharing the default context's ids.
    assert_eq!([":.staging:c", ":.new:c"].map(|subject| rest.register(subject, &record("C", &[]))), [Ok(100), Ok(1)]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn what_format_1_cannot_read_waits_for_the_raise() {
    let cluster = Cluster::new();
    upgrade(&cluster, cluster.launch().env("VIRGA_PRETEND", "FoundedAtFormat1").start());
}

mod long {
    use super::*;
    use crate::support::released;

    #[test]
    #[ignore = "needs the last release; run tests/run --long"]
    fn schemas_that_the_release_stored_keep_their_ids() {
        let cluster = Cluster::new();
        upgrade(&cluster, released(cluster.launch()).start());
    }
}

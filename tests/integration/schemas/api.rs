//! The REST API's paths and error codes.

use super::*;
use crate::support::Dev;

#[test]
fn schemas_are_registered_found_and_kept() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    let (wide, narrow) = (record("R", &["a", "b"]), record("R", &["a"]));
    let odd = "a/b c?é%2F😀";
    assert_eq!([rest.register("s", &wide), rest.register("s", &narrow), rest.register(odd, &wide)], [1, 2, 1].map(Ok));
    let spaced = wide["schema"].as_str().unwrap().replace(',', " ,\n\t");
    assert_eq!(rest.register("s", &json!({"schema": spaced})), Ok(1));
    agent.kill();

    let agent = dev.start();
    let rest = Rest::of(&agent);
    let guid = rest.get("/schemas/ids/2").unwrap()["guid"].take();
    let second = json!({"subject": "s", "version": 2, "id": 2, "guid": guid, "schema": narrow["schema"]});
    let parsed: Value = serde_json::from_str(narrow["schema"].as_str().unwrap()).unwrap();
    for (path, expected) in [
        ("/subjects", json!([odd, "s"])),
        ("/subjects?subjectPrefix=a%2Fb", json!([odd])),
        ("/subjects?offset=1&limit=-1", json!(["s"])),
        ("/subjects?offset=none&limit=all", json!([odd, "s"])),
        ("/subjects/s/versions", json!([1, 2])),
        (&format!("/subjects/{}/versions", escaped(odd)), json!([1])),
        ("/subjects/s/versions/2", second.clone()),
        ("/subjects/s/versions/latest", second.clone()),
        ("/subjects/s/versions/-1/schema", parsed.clone()),
        ("/schemas?subjectPrefix=s&latestOnly=true", json!([second])),
        ("/schemas/ids/2", json!({"guid": guid, "schema": narrow["schema"]})),
        (&format!("/schemas/guids/{}", guid.as_str().unwrap()), json!({"guid": guid, "schema": narrow["schema"]})),
        ("/schemas/ids/2/schema", parsed),
        ("/schemas/ids/1/subjects", json!([odd, "s"])),
        ("/schemas/ids/1/versions?limit=1", json!([{"subject": odd, "version": 1}])),
        ("/schemas/types", json!(["JSON", "PROTOBUF", "AVRO"])),
    ] {
        assert_eq!(rest.get(path), Ok(expected), "{path}");
    }
    assert_eq!(rest.post("/subjects/s", &narrow), Ok(second));
    for (path, expected) in [
        ("/subjects/t/versions", 40401),
        ("/subjects/t/versions/1", 40401),
        ("/subjects/s/versions/3", 40402),
        ("/subjects/s/versions/0", 42202),
        ("/subjects/a%00/versions", 42208),
        ("/subjects/%FF/versions", 400),
        ("/schemas/ids/3", 40403),
        ("/schemas/guids/7d444840-9dc0-11d1-b245-5ffdce74fad2", 40403),
        ("/schemas/guids/x", 40403),
        ("/schemas/ids/99999999999", 40403),
    ] {
        assert_eq!(code(rest.get(path)), expected, "{path}");
    }
    assert_eq!(
        [rest.post("/subjects/t", &wide), rest.post("/subjects/s", &record("Q", &[]))].map(code),
        [40401, 40403]
    );
}

#[test]
fn deleting_takes_two_steps_spares_what_is_referred_to_and_frees_no_id() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    let holder = schema("AVRO", json!({"type": "array", "items": "Part"}));
    assert_eq!(code(rest.register("whole", &holder)), 42201);
    let holder = referring(holder, "Part", "part");
    assert_eq!(code(rest.register("whole", &holder)), 42201);
    assert_eq!([rest.register("part", &record("Part", &[])), rest.register("whole", &holder)], [Ok(1), Ok(2)]);
    assert_eq!(rest.get("/schemas/ids/2").unwrap()["references"], holder["references"]);
    assert_eq!(rest.get("/subjects/part/versions/1/referencedby"), Ok(json!([2])));

    assert_eq!(code(rest.delete("/subjects/part")), 42206);
    assert_eq!(code(rest.delete("/subjects/whole?permanent=true")), 40405);
    assert_eq!(code(rest.delete("/subjects/whole/versions/1?permanent=true")), 40407);
    assert_eq!(rest.delete("/subjects/whole/versions/latest"), Ok(json!(1)));
    assert_eq!([rest.delete("/subjects/whole/versions/1"), rest.delete("/subjects/whole")].map(code), [40406, 40404]);
    assert_eq!(rest.get("/subjects"), Ok(json!(["part"])));
    assert_eq!(rest.get("/subjects?deletedOnly=true"), Ok(json!(["whole"])));
    assert_eq!(rest.get("/subjects/whole/versions/1?deleted=true").unwrap()["id"], 2);
    assert_eq!(rest.post("/subjects/whole?deleted=true", &holder).unwrap()["version"], 1);
    assert!(rest.get("/schemas/ids/2").is_ok(), "old records can still be read");
    assert_eq!(rest.register("whole", &holder), Ok(2));
    assert_eq!(rest.delete("/subjects/whole"), Ok(json!([2])));

    assert_eq!(rest.delete("/subjects/part"), Ok(json!([1])));
    assert_eq!(code(rest.register("other", &holder)), 42201);
    assert_eq!(code(rest.delete("/subjects/part?permanent=true")), 42206);
    assert_eq!(rest.delete("/subjects/whole?permanent=true"), Ok(json!([1, 2])));
    assert_eq!(rest.delete("/subjects/part/versions/1?permanent=true"), Ok(json!(1)));
    assert_eq!([rest.get("/schemas/ids/1"), rest.get("/schemas/ids/2")].map(code), [40403; 2]);
    assert_eq!(rest.register("part", &record("Part", &[])), Ok(3));
}

#[test]
fn a_subjects_settings_hide_the_global_ones() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    let level = |level| Ok(json!({"compatibilityLevel": level}));
    assert_eq!(rest.get("/config"), level("BACKWARD"));
    assert_eq!(rest.put("/config", json!({"compatibility": "none"})), Ok(json!({"compatibility": "NONE"})));
    assert_eq!([rest.get("/config/s"), rest.get("/mode/s")].map(code), [40408, 40409]);
    assert_eq!(rest.get("/config/s?defaultToGlobal=true"), level("NONE"));
    assert_eq!(code(rest.put("/config/s", json!({"compatibility": "SIDEWAYS"}))), 42203);
    assert_eq!(code(rest.put("/config/s", json!({"alias": "t"}))), 42205);
    rest.set_level("s", "FULL");
    rest.register("s", &record("A", &[])).unwrap();
    assert_eq!(code(rest.register("s", &record("B", &[]))), 409);
    assert_eq!(rest.delete("/config/s"), level("FULL"));
    rest.register("s", &record("B", &[])).unwrap();

    rest.put("/config/n", json!({"normalize": true})).unwrap();
    rest.register("n", &schema("AVRO", r#"{"type": "int"}"#)).unwrap();
    rest.post("/subjects/m/versions?normalize=true", &schema("AVRO", r#"{"type": "long"}"#)).unwrap();
    assert_eq!(["n", "m"].map(|it| rest.get(&format!("/subjects/{it}/versions/1/schema")).unwrap()), ["int", "long"]);

    assert_eq!(code(rest.put("/mode", json!({"mode": "ASLEEP"}))), 42204);
    rest.put("/mode", json!({"mode": "READONLY"})).unwrap();
    assert_eq!(rest.register("s", &record("A", &[])), Ok(1));
    assert_eq!([code(rest.register("s", &record("C", &[]))), code(rest.delete("/subjects/s"))], [42205; 2]);
    rest.put("/mode/s", json!({"mode": "READWRITE"})).unwrap();
    rest.register("s", &record("C", &[])).unwrap();
    rest.put("/mode", json!({"mode": "READONLY_OVERRIDE"})).unwrap();
    assert_eq!(code(rest.register("s", &record("D", &[]))), 42205);
    assert_eq!(rest.delete("/mode/s"), Ok(json!({"mode": "READWRITE"})));
}

#[test]
fn an_import_keeps_ids_and_versions_and_never_gives_one_a_second_meaning() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    let import =
        |subject, body, id: i64, version: i64| rest.register(subject, &with(with(body, "id", id), "version", version));
    rest.register("old", &record("Old", &[])).unwrap();
    assert_eq!(code(import("s", record("A", &[]), 70, 1)), 42205);
    assert_eq!(code(rest.put("/mode", json!({"mode": "IMPORT"}))), 42205);
    rest.put("/mode?force=true", json!({"mode": "IMPORT"})).unwrap();

    let flawed = json!({"type": "record", "name": "B", "fields": [{"name": "a", "type": "int", "default": null}]});
    assert_eq!(import("s", record("A", &[]), 70, 4), Ok(70));
    assert_eq!(import("s", record("A", &[]), 70, 4), Ok(70));
    assert_eq!(import("s", schema("AVRO", &flawed), 60, 2), Ok(60));
    assert_eq!(import("t", record("A", &[]), i32::MAX.into(), 1), Ok(i32::MAX.into()));
    assert_eq!([import("s", record("C", &[]), 1, 5), import("s", record("C", &[]), 80, 4)].map(code), [42205; 2]);
    assert_eq!(code(rest.register("s", &record("C", &[]))), 42205);

    rest.put("/mode", json!({"mode": "READWRITE"})).unwrap();
    assert_eq!(rest.register("s", &schema("AVRO", &flawed)), Ok(60));
    assert_eq!(rest.register("t", &record("A", &[])), Ok(i32::MAX.into()));
    assert_eq!(rest.register("u", &record("C", &[])), Ok(71));
    assert_eq!(rest.get("/subjects/s/versions"), Ok(json!([2, 4])));
}

#[test]
fn slashes_around_a_path_do_not_matter_and_errors_begin_as_confluents_do() {
    let agent = Dev::new().start();
    let rest = Rest::of(&agent);
    let (old, new) = (record("R", &[]), record("R", &["a"]));
    assert_eq!(rest.post("/subjects/s/versions/", &old).unwrap()["id"], 1);
    assert_eq!(
        rest.post("/compatibility/subjects/s/versions/?verbose=false", &new),
        Ok(json!({"is_compatible": false}))
    );
    for path in ["/subjects", "/subjects/s/versions/1", "/schemas/ids/1/schema", "/schemas/types", "/mode", "/contexts"]
    {
        assert_eq!(rest.get(&format!("/{path}/")).unwrap(), rest.get(path).unwrap(), "{path}");
    }
    for (answer, opening) in [
        (rest.post("/subjects/s/versions", &new), "Schema being registered is incompatible with an earlier schema"),
        (rest.get("/subjects/s/versions/x"), "The specified version 'x' is not a valid version id"),
        (rest.put("/config", json!({"compatibility": "UP"})), "Invalid compatibility level"),
        (rest.put("/mode", json!({"mode": "UP"})), "Invalid mode"),
        (rest.get("/schemas/ids/9"), "Schema 9 not found"),
        (rest.get("/config/s"), "Subject 's' does not have subject-level compatibility configured"),
        (rest.delete("/subjects/s?permanent=true"), "Subject 's' was not deleted first"),
    ] {
        let (_, message) = answer.unwrap_err();
        assert!(message.starts_with(opening), "{message}");
    }
}

#[test]
fn normalizing_sorts_protobuf_fields() {
    let agent = Dev::new().start();
    let rest = Rest::of(&agent);
    let [sorted, other, third] = [
        "int32 a = 1; int32 b = 2; int32 c = 3;",
        "int32 b = 2; int32 a = 1; int32 c = 3;",
        "int32 c = 3; int32 b = 2; int32 a = 1;",
    ]
    .map(|fields| schema("PROTOBUF", format!("syntax = 'proto3'; message M {{ {fields} }}")));
    let normalized = |body| rest.post("/subjects/s/versions?normalize=true", body).unwrap()["id"].take();
    assert_eq!([&other, &third, &sorted].map(normalized), [1, 1, 1]);
    assert_eq!(rest.post("/subjects/s", &third).unwrap()["id"], 1);
    assert_eq!([&sorted, &other].map(|body| rest.register("t", body)), [Ok(1), Ok(2)]);
}

#[test]
fn names_that_avro_forbids_can_be_imported_and_referred_to_but_not_registered() {
    let agent = Dev::new().start();
    let rest = Rest::of(&agent);
    let odd = record("depot-north.events.Stock", &["in-stock"]);
    assert_eq!(code(rest.register("s", &odd)), 42201);
    rest.put("/mode/s", json!({"mode": "IMPORT"})).unwrap();
    assert_eq!(rest.register("s", &with(odd.clone(), "id", 7)), Ok(7));
    rest.delete("/mode/s").unwrap();
    assert_eq!(rest.register("s", &odd), Ok(7));
    let holder = schema("AVRO", json!({"type": "array", "items": "depot-north.events.Stock"}));
    assert_eq!(rest.register("t", &referring(holder, "depot-north.events.Stock", "s")), Ok(8));
}

//! Contexts: groups of subjects with ids and settings of their own.

use super::*;
use crate::support::Dev;

#[test]
fn a_context_has_its_own_ids_references_and_lists() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    let (plain, staged) = (record("Plain", &[]), record("Staged", &[]));
    let holder =
        |name: &str, subject| referring(schema("AVRO", json!({"type": "array", "items": name})), name, subject);
    assert_eq!([rest.register("s", &plain), rest.register(":.staging:s", &staged)], [Ok(1), Ok(1)]);
    assert_eq!(rest.post("/contexts/.staging/subjects/t/versions", &holder("Staged", "s")).unwrap()["id"], 2);
    assert_eq!(rest.register(":.staging:u", &holder("Plain", ":.:s")), Ok(3));
    assert_eq!([rest.register(":.staging:v", &plain), rest.register(":.:s", &plain)], [Ok(4), Ok(1)]);
    assert_eq!(code(rest.register(":.staging:", &plain)), 42208);
    agent.kill();

    let agent = dev.start();
    let rest = Rest::of(&agent);
    for (path, expected) in [
        ("/schemas/ids/1", &plain),
        ("/schemas/ids/1?subject=s", &plain),
        ("/schemas/ids/1?subject=unknown", &plain),
        ("/schemas/ids/1?subject=:.staging:", &staged),
        ("/contexts/.staging/schemas/ids/1?subject=s", &staged),
        ("/schemas/ids/4?subject=v", &plain),
        ("/contexts/staging/subjects/s/versions/1", &staged),
    ] {
        assert_eq!(rest.get(path).unwrap()["schema"], expected["schema"], "{path}");
    }
    let guid = rest.get("/schemas/ids/1").unwrap()["guid"].take();
    for (path, expected) in [
        ("/contexts", json!([".", ".staging"])),
        ("/subjects?limit=1", json!([":.staging:s"])),
        ("/subjects?subjectPrefix=:.:", json!(["s"])),
        ("/subjects?subjectPrefix=:*:s", json!([":.staging:s", "s"])),
        ("/contexts/.staging/subjects?offset=3", json!([":.staging:v"])),
        ("/schemas/ids/1/subjects", json!(["s"])),
        ("/subjects/:.staging:s/versions/1/referencedby", json!([2])),
        (
            &format!("/schemas/guids/{}/ids", guid.as_str().unwrap()),
            json!([{"context": ".", "id": 1}, {"context": ".staging", "id": 4}]),
        ),
    ] {
        assert_eq!(rest.get(path), Ok(expected), "{path}");
    }
    assert_eq!([rest.get("/schemas/ids/2"), rest.delete("/subjects/s")].map(code), [40403, 42206]);

    for subject in ["t", "u", "s", "v"] {
        for query in ["", "?permanent=true"] {
            rest.delete(&format!("/subjects/:.staging:{subject}{query}")).unwrap();
        }
    }
    assert_eq!(rest.get("/schemas/ids/1").unwrap()["schema"], plain["schema"]);
    assert_eq!([rest.register(":.staging:s", &staged), rest.register("w", &staged)], [Ok(5), Ok(2)]);
}

#[test]
fn a_contexts_settings_lie_between_a_subjects_and_the_global_ones() {
    let agent = Dev::new().start();
    let rest = Rest::of(&agent);
    rest.register("s", &record("A", &[])).unwrap();
    rest.put("/config", json!({"compatibility": "FULL", "normalize": true})).unwrap();
    rest.put("/contexts/.old/config", json!({"compatibility": "NONE"})).unwrap();
    let in_force = |subject: &str| rest.get(&format!("/config/{subject}?defaultToGlobal=true")).unwrap();
    assert_eq!(in_force(":.old:s"), json!({"compatibilityLevel": "NONE", "normalize": true}));
    assert_eq!(in_force("s")["compatibilityLevel"], "FULL");

    rest.put("/mode/:.old:", json!({"mode": "IMPORT"})).unwrap();
    let guid = "7d444840-9dc0-11d1-b245-5ffdce74fad2";
    assert_eq!(rest.register(":.old:s", &with(with(record("B", &[]), "id", 1), "guid", guid)), Ok(1));
    assert_eq!(rest.get(&format!("/schemas/guids/{guid}")).unwrap()["schema"], record("B", &[])["schema"]);
    assert_eq!(rest.register("t", &record("B", &[])), Ok(2));
    assert_eq!(rest.delete("/mode/:.old:"), Ok(json!({"mode": "IMPORT"})));
}

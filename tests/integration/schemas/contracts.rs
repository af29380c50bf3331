//! Metadata and rule sets.

use super::*;
use crate::support::Dev;

fn properties(properties: Value) -> Value {
    json!({"properties": properties})
}

#[test]
fn a_contract_is_stored_returned_and_handed_on() {
    let dev = Dev::new();
    let agent = dev.start();
    let rest = Rest::of(&agent);
    let (wide, narrow) = (record("R", &["a", "b"]), record("R", &["a"]));
    let metadata = json!({"tags": {"R.a": ["PII"]}, "properties": {"owner": "ann"}, "sensitive": ["owner"]});
    let rule = json!({"name": "hide", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT", "tags": ["PII"]});
    let rules = json!({"domainRules": [rule]});
    let ruled = with(with(wide.clone(), "metadata", metadata.clone()), "ruleSet", rules.clone());
    assert_eq!([&wide, &ruled, &ruled, &wide].map(|body| rest.register("s", body)), [1, 2, 2, 1].map(Ok));
    let respelled = json!({"migrationRules": null, "domainRules": [with(with(rule, "disabled", false), "doc", ())]});
    assert_eq!(rest.register("t", &with(ruled, "ruleSet", respelled)), Ok(2));
    let inherited = rest.post("/subjects/s/versions", &narrow).unwrap();
    assert_eq!([&inherited["id"], &inherited["metadata"], &inherited["ruleSet"]], [&json!(3), &metadata, &rules]);
    assert_eq!((rest.register("s", &narrow), rest.post("/subjects/s", &narrow)), (Ok(3), Ok(inherited.clone())));
    // With no schema, the latest one gets the contract. An empty member is not handed on.
    assert_eq!(rest.register("s", &json!({"metadata": properties(json!({"owner": "bob"})), "ruleSet": {}})), Ok(4));
    agent.kill();

    let agent = dev.start();
    let rest = Rest::of(&agent);
    let found = [1, 2, 4].map(|id| rest.get(&format!("/schemas/ids/{id}")).unwrap());
    assert_eq!(found.each_ref().map(|it| &it["ruleSet"]), [&Value::Null, &rules, &Value::Null]);
    assert_eq!(found[2]["schema"], narrow["schema"]);
    for schema in found {
        assert_eq!(rest.get(&format!("/schemas/guids/{}", schema["guid"].as_str().unwrap())), Ok(schema));
    }
    assert_eq!(rest.get("/subjects/s/metadata?key=owner&value=ann"), Ok(inherited));
    assert_eq!(code(rest.get("/subjects/s/metadata?key=owner&value=ann&key=team&value=x")), 40403);
    let huge = with(wide, "metadata", properties(json!({"a": "a".repeat(200_000)})));
    assert!(rest.register("s", &huge).unwrap_err().1.contains("more than 131072 bytes"));
}

#[test]
fn confluent_version_counts_along() {
    let agent = Dev::new().start();
    let rest = Rest::of(&agent);
    let bare = record("R", &["a"]);
    let numbered = |number| with(bare.clone(), "metadata", properties(json!({"confluent:version": number})));
    let bodies = [numbered("1"), numbered("1"), bare.clone(), numbered("2"), numbered("2"), record("R", &[])];
    assert_eq!(bodies.map(|body| rest.register("s", &body)), [1, 1, 1, 2, 2, 3].map(Ok));
    assert_eq!(rest.get("/schemas/ids/3").unwrap()["metadata"], properties(json!({"confluent:version": "3"})));
}

#[test]
fn a_config_adds_to_contracts_and_groups_versions() {
    let agent = Dev::new().start();
    let rest = Rest::of(&agent);
    let config = json!({
        "compatibilityGroup": "major",
        "defaultMetadata": properties(json!({"major": "1", "team": "x"})),
        "overrideMetadata": properties(json!({"team": "y"})),
        "defaultRuleSet": {"domainRules": [{"name": "a", "expr": "default"}, {"name": "b"}]},
    });
    assert_eq!(rest.put("/config/s", config.clone()), Ok(config.clone()));
    assert_eq!(rest.get("/config/s"), Ok(with(config, "compatibilityLevel", "BACKWARD")));
    let own = json!({"name": "a", "expr": "own"});
    let first = rest.post("/subjects/s/versions", &with(record("A", &[]), "ruleSet", json!({"domainRules": [own]})));
    let first = first.unwrap();
    assert_eq!(first["metadata"], properties(json!({"major": "1", "team": "y"})));
    assert_eq!(first["ruleSet"], json!({"domainRules": [{"name": "b"}, own]}));
    assert_eq!(
        [rest.register("s", &record("A", &[])).unwrap() as u64, code(rest.register("s", &record("B", &[])))],
        [1, 409]
    );
    assert_eq!(rest.register("s", &with(record("B", &[]), "metadata", properties(json!({"major": 2})))), Ok(2));
}

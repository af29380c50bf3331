//! The registry obeys the HTTP port's logins, and the ACLs of topics.

use super::*;
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Dev, http};

const PASSWORD: &str = "a user's secret";

fn logged_in(agent: &Agent, user: &str, password: &str) -> Rest {
    let rest = Rest::of(agent);
    Rest { headers: rest.headers + &http::basic(user, password), ..rest }
}

#[test]
fn each_request_needs_a_login_and_its_own_permission() {
    let dev = Dev::new();
    let agent = dev.launch().with_acls().start();
    agent.admin().create_user("ann", PASSWORD);
    let (admin, ann) = (logged_in(&agent, ADMIN, ADMIN_PASSWORD), logged_in(&agent, "ann", PASSWORD));
    let body = record("R", &["a"]);
    assert_eq!([admin.register("t-value", &body), admin.register("secret-key", &record("S", &[]))], [Ok(1), Ok(2)]);

    let (level, mode) = (json!({"compatibility": "NONE"}), |mode| json!({"mode": mode}));
    let (none, later) = (Value::Null, record("R", &[]));
    // Each permission in turn, with the requests that it opens.
    let stages = [
        (
            "read topic t",
            vec![
                ("GET", "/subjects/t-value/versions", none.clone()),
                ("GET", "/subjects/t-value/versions/1", none.clone()),
                ("GET", "/subjects/t-value/versions/1/schema", none.clone()),
                ("GET", "/subjects/t-value/versions/1/referencedby", none.clone()),
                ("GET", "/schemas/ids/1", none.clone()),
                ("GET", "/schemas/ids/1/schema", none.clone()),
                ("GET", "/schemas/ids/1/subjects", none.clone()),
                ("GET", "/schemas/ids/1/versions", none.clone()),
                ("GET", "/config/t-value?defaultToGlobal=true", none.clone()),
                ("GET", "/mode/t-key?defaultToGlobal=true", none.clone()),
                ("POST", "/subjects/t-value", body.clone()),
                ("POST", "/compatibility/subjects/t-value/versions", later.clone()),
            ],
        ),
        ("write topic t", vec![("POST", "/subjects/t-value/versions", later)]),
        (
            "alter-configs topic t",
            vec![
                ("PUT", "/config/t-value", level.clone()),
                ("DELETE", "/config/t-value", none.clone()),
                ("PUT", "/mode/t-value", mode("READWRITE")),
                ("DELETE", "/mode/t-value", none.clone()),
            ],
        ),
        (
            "delete topic t",
            vec![
                ("DELETE", "/subjects/t-value/versions/2", none.clone()),
                ("DELETE", "/subjects/t-value", none.clone()),
            ],
        ),
        ("describe-configs cluster", vec![("GET", "/config", none.clone()), ("GET", "/mode", none.clone())]),
        (
            "alter-configs cluster",
            vec![
                ("PUT", "/config", level),
                ("DELETE", "/config", none),
                ("PUT", "/mode", mode("READWRITE")),
                ("PUT", "/mode/t-key", mode("IMPORT")),
                ("POST", "/subjects/t-key/versions", json!({"schema": "\"int\"", "id": 70})),
            ],
        ),
    ];
    for (stage, (permission, opened)) in stages.iter().enumerate() {
        for (method, path, body) in stages[stage..].iter().flat_map(|(_, requests)| requests) {
            assert_eq!(code(ann.send(method, path, &body.to_string())), 40301, "{method} {path} at stage {stage}");
        }
        agent.admin().create_acls(&[format!("allow User:ann {permission}")]);
        for (method, path, body) in opened {
            assert_eq!(code(Rest::of(&agent).send(method, path, &body.to_string())), 401, "{method} {path}");
            ann.send(method, path, &body.to_string()).unwrap();
        }
    }
    assert_eq!(code(logged_in(&agent, "ann", "wrong").get("/subjects")), 401);

    // Nothing gives away another topic's subject or schema.
    admin.register("secret-value", &body).unwrap();
    assert_eq!(ann.get("/subjects?deleted=true"), Ok(json!(["t-key", "t-value"])));
    assert_eq!(ann.get("/schemas/ids/1/subjects?deleted=true"), Ok(json!(["t-value"])));
    assert_eq!(Vec::from_iter(ann.get("/schemas").unwrap().as_array().unwrap().iter().map(|it| &it["id"])), [70]);
    let (denied, message) = ann.get("/schemas/ids/2").unwrap_err();
    assert!(denied == 40301 && !message.contains("secret"), "{message}");
    assert_eq!(code(ann.register("t-value", &referring(schema("AVRO", "\"S\""), "S", "secret-key"))), 40301);

    let audited = Vec::from_iter(agent.events().into_iter().filter(|event| event["user"] == "ann"));
    for action in ["registered a schema", "deleted a subject", "changed a schema config", "changed a schema mode"] {
        assert!(audited.iter().any(|event| event["message"] == action), "{action}: {audited:?}");
    }
}

#[test]
fn a_subjects_context_is_part_of_the_name_that_acls_go_by() {
    let agent = Dev::new().launch().with_acls().start();
    let [ann, bob] = ["ann", "bob"].map(|user| {
        agent.admin().create_user(user, PASSWORD);
        logged_in(&agent, user, PASSWORD)
    });
    agent.admin().create_acls(&["allow User:ann all topic t", "allow User:bob all topic :.staging:*"]);
    let (plain, staged, part) = ("t-value", ":.staging:t-value", record("R", &[]));
    assert_eq!([ann.register(plain, &part), bob.register(staged, &part)], [Ok(1), Ok(1)]);
    assert_eq!([ann.register(staged, &part), bob.register(plain, &part)].map(code), [40301; 2]);
    assert_eq!(code(ann.delete("/contexts/.staging/subjects/t-value")), 40301);
    assert_eq!([ann.get("/subjects"), bob.get("/subjects")], [Ok(json!([plain])), Ok(json!([staged]))]);

    // A reference without a context is to the context of the schema that has it.
    let holder = |subject| referring(schema("AVRO", json!(["null", "R"])), "R", subject);
    assert_eq!(bob.register(":.staging:u", &holder(plain)), Ok(2));
    assert_eq!(code(bob.register(":.staging:v", &holder(":.:t-value"))), 40301);
}

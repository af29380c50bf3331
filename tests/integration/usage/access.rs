//! Usage shows only what the caller's ACLs allow.

use serde_json::{Value, json};

use super::{counted, number, row};
use crate::api::{Api, each};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Batch, Cluster, eventually_some, http};

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_caller_sees_the_topics_that_it_may_describe_and_its_own_clients() {
    let cluster = Cluster::new();
    let [used, asked] = [(); 2].map(|()| cluster.launch().with_acls().start());
    let mut admin = used.admin();
    admin.client_id = "payroll".into();
    for topic in ["orders", "salaries"] {
        admin.create_topic(topic, 1);
        admin.produce(topic, 0, Batch::of(["one"])).unwrap();
    }
    ["ann", "monitor"].into_iter().for_each(|user| admin.create_user(user, "secret"));
    admin.create_acls(&[
        "allow User:ann write topic orders",
        "allow User:monitor describe cluster",
        "allow User:monitor describe topic orders",
    ]);
    let mut ann = used.client_as("ann", "secret");
    ann.client_id = "shop".into();
    eventually_some("her ACL applies", || ann.produce("orders", 0, Batch::of(["two"])).ok());
    ann.produce("salaries", 0, Batch::of(["denied"])).unwrap_err();
    let get = |user: &str, route: &str| -> Value {
        let api = Api::as_user(&asked, user, if user == ADMIN { ADMIN_PASSWORD } else { "secret" });
        eventually_some("both agents answer", || {
            api.send(&format!("GET {route}"), "")
                .ok()
                .filter(|it| it["missing_agents"] == 0 && it["topics"] != json!([]))
        })
    };

    let all = get(ADMIN, "usage?window=hour");
    assert_eq!(each(&all["topics"], "/name"), ["orders", "salaries"]);
    assert!(counted(&all, row(&all, "users", "ann"), "errors") >= 1);
    assert!(!all.to_string().contains("ANONYMOUS"), "requests before a login were counted: {all}");

    let hers = get("ann", "usage?window=hour");
    assert_eq!(["topics", "users", "clients"].map(|list| each(&hers[list], "/name")), [["orders"], ["ann"], ["shop"]]);
    assert_eq!(counted(&hers, row(&hers, "topics", "orders"), "produced_records"), 2);
    assert!(["total", "bill", "unlisted"].iter().all(|field| hers[field].is_null()) && hers["agents"] == json!([]));
    let connections = get("ann", "connections");
    assert_eq!(
        (each(&connections["connections"], "/client_id"), &connections["total"]),
        (vec![json!("shop")], &json!(1))
    );
    for (user, found) in [(ADMIN, 1), ("ann", 0)] {
        for route in ["connections?search=PAYROLL", "connections?client_id=payroll"] {
            assert_eq!(get(user, route)["total"], found, "{user}: {route}");
        }
    }
    assert_eq!(Api::as_user(&asked, "ann", "secret").send("GET usage/history", "").unwrap_err().0, 403);

    let monitors = get("monitor", "usage?window=hour");
    assert_eq!(counted(&monitors, &monitors["unlisted"]["topics"], "produced_records"), 1);
    assert!(number(&monitors["bill"]["dollars"]) > 0.0 && !monitors.to_string().contains("salaries"));
    for (user, password, sees_salaries) in [("monitor", "secret", false), (ADMIN, ADMIN_PASSWORD, true)] {
        for route in ["/metrics", "/virga/v1/metrics"] {
            let (_, page) = http::get_with(used.http, route, &http::basic(user, password));
            assert_eq!((page.contains("orders"), page.contains("salaries")), (true, sees_salaries), "{user}: {route}");
        }
    }

    // She logs in to the HTTP port without the SASL that the Kafka port asks for.
    Api::as_user(&asked, "ann", "secret").send("POST topics/orders/records", json!({"records": [{}]})).unwrap();
    let hers = get("ann", "usage?window=hour");
    assert_eq!(counted(&hers, row(&hers, "clients", "virga-http"), "produced_records"), 1);
    assert_eq!(counted(&hers, row(&hers, "users", "ann"), "produced_records"), 2);
}

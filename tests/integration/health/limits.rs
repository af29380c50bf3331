//! Every cluster-wide limit is measured against the point at which it first refuses.

use super::*;
use crate::support::http::{basic, get_with, send, sum_metric};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Dev, Launch};
use crate::transactions::producer::{Producer, TransactionVersion};

fn usage(agent: &Agent, limit: &str) -> [f64; 2] {
    ["virga_limit_used", "virga_limit_allowed"].map(|name| agent.metric(name, &[("limit", limit)]))
}

#[test]
fn transactional_ids_are_warned_of_before_and_when_they_are_refused() {
    const LIMIT: &str = "transaction-bytes";
    let agent = Dev::new().start();
    let url = format!("http://{}", agent.http);
    Launch::new(&["limit", "set", LIMIT, "65536"]).env("VIRGA_URL", url).run().success();
    let client = &mut agent.client();
    let mut init = |number: usize| {
        Producer::with_timeout(client, &format!("{number:0>500}"), TransactionVersion::V2, 1000).is_ok()
    };
    let lines = |phrase: &str| agent.log().lines().filter(|line| line.contains(phrase) && line.contains(LIMIT)).count();

    // An id takes its name and 128 bytes, so these fill nine tenths.
    assert!((0..47).all(&mut init));
    eventually("it warns", || lines("near a limit") > 0);
    assert_eq!(lines("has reached a limit"), 0);
    let refused = (47..).find(|number| !init(*number)).unwrap();
    eventually("it says so", || lines("has reached a limit") > 0);
    let [used, allowed] = usage(&agent, LIMIT);
    assert!(allowed == 32768.0 && (allowed..allowed + used / refused as f64).contains(&used), "{used} {allowed}");
    assert_eq!([lines("near a limit"), lines("has reached a limit")], [1, 1]);
}

#[test]
fn the_fixed_limits_are_measured_too() {
    let agent = Dev::new().launch().with_acls().start();
    let mut admin = agent.admin();
    admin.create_user("ann", "hers");
    admin.create_topic(TOPIC, 3);
    admin.create_acls(&["allow User:ann read topic t"]);
    let login = basic(ADMIN, ADMIN_PASSWORD);
    let headers = format!("{login}Content-Type: application/json\r\n");
    assert_eq!(send(agent.http, "POST", "/subjects/s/versions", &headers, r#"{"schema": "\"int\""}"#).0, 200);

    let used = |limit: &str| {
        let page = get_with(agent.http, "/metrics", &login).1;
        sum_metric(&page, "virga_limit_used", &[("limit", limit)]).unwrap()
    };
    eventually("all are counted", || {
        ["users", "access-rules", "schemas", "partitions"].map(used) == [2.0, 1.0, 1.0, 3.0]
    });
    assert!(used("schema-bytes") > 0.0);
}

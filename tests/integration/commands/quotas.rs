//! `virga quota`.

use super::{assert_exit, json, virga, words};
use crate::support::{Dev, request};

#[test]
fn quotas_are_set_listed_and_deleted_as_kafkas_tools_see_them() {
    let agent = Dev::new().start();
    let virga = |line: &str| virga(&agent, &format!("quota {line}"));
    virga("set user=CN=ann,O=shop default-client-id --producer-byte-rate 1MiB").run().success();
    virga("set default-client-id user=CN=ann,O=shop --consumer-byte-rate 2048").run().success();
    virga("set ip=10.0.0.1 --connection-creation-rate 5").run().success();
    let listed = words(&virga("list").run().success());
    assert_eq!(listed[1..], ["user=CN=ann,O=shop default-client-id 1.0 MiB 2.0 KiB -", "ip=10.0.0.1 - - 5"]);

    for (line, code, why) in [
        ("set ann --producer-byte-rate 1", 2, "user=NAME"),
        ("set user=ann", 2, "--producer-byte-rate"),
        ("set user=ann user=bob --producer-byte-rate 1", 1, "one user"),
        ("set user=ann --producer-byte-rate 0", 1, "positive whole number"),
        ("set user=ann --connection-creation-rate 1", 1, "an ip has connection_creation_rate"),
        ("set ip=nowhere --connection-creation-rate 1", 1, "an IP address"),
        ("delete user=ann", 3, "no such quota"),
        ("delete ip=10.0.0.1 --only producer_byte_rate", 3, "no such quota"),
    ] {
        assert_exit(virga(line).run(), code, why);
    }

    virga("delete ip=10.0.0.1").run().success();
    virga("delete user=CN=ann,O=shop default-client-id --only producer_byte_rate").run().success();
    let left = json!({"entity": {"user": "CN=ann,O=shop", "client-id": null}, "rates": {"consumer_byte_rate": 2048}});
    assert_eq!(json(virga("list")), json!([left]));
    let entries = agent.client().call(1, &request!(DescribeClientQuotasRequest { strict: false })).entries.unwrap();
    let rates = entries.iter().flat_map(|entry| &entry.values).map(|it| (it.key.as_str(), it.value));
    assert_eq!(Vec::from_iter(rates), [("consumer_byte_rate", 2048.0)]);
}

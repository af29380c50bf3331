//! A change that changes nothing succeeds, and leaves no line in the audit log and no entry in the journal.

use crate::groups::{commit, commit_request, patiently};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Agent, Batch, Client, Dev, eventually, http, request};

fn send(agent: &Agent, line: &str) -> String {
    let mut parts = line.splitn(3, ' ');
    let [method, path, body] = [(); 3].map(|()| parts.next().unwrap_or_default());
    let headers = http::basic(ADMIN, ADMIN_PASSWORD) + "Content-Type: application/json\r\n";
    let (status, _, answer) = http::send(agent.http, method, path, &headers, body);
    assert!(status < 300, "{line}: {answer}");
    answer
}

/// The first call changes something, and the same call again does not.
#[track_caller]
fn assert_done_once(agent: &Agent, what: &str, mut change: impl FnMut()) {
    let lines = || agent.events().iter().filter(|event| event["audit"] == "change").count();
    let entries = || http::sum_metric(&send(agent, "GET /metrics"), "virga_journal_appends_total", &[]).unwrap();
    let before = lines();
    change();
    assert_eq!(lines(), before + 1, "{what}");
    // The agent may append an entry of its own at any time, but not at every attempt.
    eventually(&format!("{what} appends nothing when it is repeated"), || {
        let before = entries();
        change();
        entries() == before
    });
    assert_eq!(lines(), before + 1, "{what} again");
}

#[test]
fn a_repeated_change_is_neither_logged_nor_appended() {
    let agent = Dev::new().launch().with_acls().start();
    let mut admin = agent.admin();
    admin.create_topic("t", 1);
    admin.produce("t", 0, Batch::of(["a", "b", "c"])).unwrap();
    patiently(|| commit(&mut admin, &commit_request("g", "t", 1))).unwrap();

    for line in [
        r#"PATCH /virga/v1/topics/t/configs {"retention.ms": "600000", "segment.ms": null}"#,
        r#"PUT /virga/v1/limits/partitions {"limit": 5000}"#,
        r#"POST /virga/v1/groups/g/reset {"to": "latest"}"#,
        r#"PATCH /virga/v1/roles/r {"grant": [{"operation": "read", "resource": "topic", "name": "t"}]}"#,
        r#"POST /subjects/s/versions {"schema": "\"int\""}"#,
        r#"PUT /config {"compatibility": "FULL"}"#,
        "DELETE /config",
        r#"PUT /mode/s {"mode": "READONLY"}"#,
    ] {
        assert_done_once(&agent, line, || drop(send(&agent, line)));
    }

    type Change = fn(&mut Client);
    let requests: [(&str, Change); 6] = [
        ("AlterConfigs", |client| {
            let configs = request!(AlterConfigsRequest {
                resources: [{ resource_type: 4, resource_name: "", configs: [{ name: "log.retention.ms", value: "700000" }] }]
            });
            assert_eq!(client.call(2, &configs).responses[0].error_code, 0);
        }),
        ("DeleteRecords to an offset", |client| assert_eq!(client.delete_records("t", 1), 1)),
        ("DeleteRecords to the end", |client| assert_eq!(client.delete_records("t", -1), 3)),
        ("OffsetDelete", |client| {
            let delete = request!(OffsetDeleteRequest { group_id: "g", topics: [{ name: "t", partitions: [{ partition_index: 0 }] }] });
            assert_eq!(client.call(0, &delete).error_code, 0);
        }),
        ("AlterUserScramCredentials", |client| client.create_user("ann", "her secret")),
        ("CreateAcls", |client| client.create_acls(&["allow User:ann read topic t"])),
    ];
    for (what, request) in requests {
        assert_done_once(&agent, what, || request(&mut admin));
    }
}

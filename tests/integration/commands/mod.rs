//! The admin commands.

mod groups;
mod mistakes;
mod quotas;
mod records;
mod schemas;
mod undelete;

use std::process::Command;

use serde_json::{Value, json};

use crate::api::{HOSTILE, each};
use crate::groups::member::Member;
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Agent, Dev, Exit, Launch, free_address, run};

pub fn virga(agent: &Agent, line: &str) -> Launch {
    Launch::new(&Vec::from_iter(line.split(' '))).env("VIRGA_URL", format!("http://{}", agent.http))
}

#[track_caller]
pub fn json(launch: Launch) -> Value {
    serde_json::from_str(&launch.arg("--json").run().success()).unwrap()
}

#[track_caller]
pub fn assert_exit(exit: Exit, code: i32, why: &str) {
    assert!(exit.status.code() == Some(code) && exit.stderr.contains(why), "{exit:?}");
}

/// Without the padding.
fn words(table: &str) -> Vec<String> {
    table.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[test]
fn the_manuals_example_runs_as_written() {
    let agent = Dev::new().start();
    let script = include_str!("../../../docs/cli.md").split("```").nth(1).unwrap().strip_prefix("sh").unwrap();
    let script = format!("virga() {{ '{}' \"$@\"; }}{script}", env!("CARGO_BIN_EXE_virga"));
    let mut shell = Command::new("bash");
    let shown = run(shell.args(["-ec", &script]).env("VIRGA_URL", format!("http://{}", agent.http))).success();
    assert!(shown.starts_with("tea\n"), "{shown}");
    for line in ["lag records 2", "topics 1", "partitions 3", "groups 1"] {
        assert!(words(&shown).contains(&line.into()), "{line} is not in {shown}");
    }
    assert!(shown.contains(&agent.kafka.to_string()), "{shown}");
}

#[test]
fn a_topic_is_created_changed_and_deleted() {
    let agent = Dev::new().start();
    let virga = |line| virga(&agent, line);
    virga("topic create t --partitions 2 --set retention.ms=60000 --set cleanup.policy=compact,delete").run().success();
    virga("topic grow t --partitions 3").run().success();
    virga("topic configure t --unset cleanup.policy --set max.message.bytes=100").run().success();
    assert_eq!(words(&virga("topic list").run().success()), ["NAME PARTITIONS RECORDS BYTES", "t 3 0 0 B"]);
    let described = words(&virga("topic describe t").run().success());
    let set = Vec::from_iter(described.iter().filter(|line| line.ends_with(" topic")));
    assert_eq!(set, ["max.message.bytes 100 topic", "retention.ms 60000 topic"]);

    assert_exit(virga("topic create t").run(), 5, "exists");
    assert_exit(virga("topic configure t --set retention.ms=soon").run(), 1, "retention.ms");
    assert_exit(virga("topic configure t --set retention.ms").run(), 2, "NAME=VALUE");
    assert_exit(virga("topic delete ..").run(), 1, "a name cannot be");
    virga("topic delete t").run().success();
    assert_exit(virga("topic describe t").run(), 3, "does not exist");
    assert_exit(virga("topic list").flag("--url", format!("http://{}", free_address())).run(), 6, "cannot reach");
    assert_eq!(json(virga("topic list")), json!([]));
}

#[test]
fn a_list_has_all_its_pages() {
    let names = Vec::from_iter((0..1001).map(|number| format!("t{number:04}")));
    let agent = Dev::new().launch().flag("--create-topic", names.join(",")).start();
    assert_eq!(each(&json(virga(&agent, "topic list")), "/name"), names);
    assert_eq!(each(&json(virga(&agent, "topic list t100")), "/name"), ["t1000"]);
}

#[test]
fn a_group_is_reset_unless_it_has_members_and_its_name_stays_text() {
    let agent = Dev::new().start();
    agent.client().create_topic("orders", 1);
    virga(&agent, "produce orders").run_on("a\nb\nc\n").success();
    let reset = |to: &str| virga(&agent, &format!("group reset --topic orders --to {to}")).arg(HOSTILE);
    for (to, offset) in [("latest", 3), ("1h", 0), ("2999-01-01T00:00:00Z", 3), ("1", 1), ("earliest --dry-run", 0)] {
        assert_eq!(each(&json(reset(to)), "/offset"), [offset], "{to}");
    }
    assert_exit(reset("yesterday").run(), 2, "write a time in UTC");
    assert_eq!(json(virga(&agent, "group describe").arg(HOSTILE))["lag_records"], 2);
    let listed = virga(&agent, "group list").run().success();
    assert!(listed.lines().count() == 2 && listed.contains(r"\n\u{1b}[2J\u{9b}\u{202e}"), "{listed}");

    Member::modern(&mut agent.client(), "busy");
    assert_exit(virga(&agent, "group delete busy").run(), 5, "members");
    virga(&agent, "group delete").arg(HOSTILE).run().success();
    assert_eq!(each(&json(virga(&agent, "group list")), "/name"), ["busy"]);
}

#[test]
fn a_user_may_do_what_an_acl_allows() {
    let agent = Dev::new().launch().with_acls().start();
    let by = |user, password, line| virga(&agent, line).flag("--user", user).env("VIRGA_PASSWORD", password);
    let (admin, ann) = (|line| by(ADMIN, ADMIN_PASSWORD, line), |line| by("ann", "her secret", line));
    assert_exit(ann("topic create ann-1").run(), 4, "login is missing or wrong");
    admin("user set ann").run_on("\u{feff}her secret\r\n").success();
    assert!(each(&json(admin("user list")), "/name").contains(&"ann".into()));
    assert_exit(ann("topic create ann-1").run(), 4, "");

    admin("acl add User:ann --operation create --topic ann- --prefixed").run().success();
    ann("topic create ann-1").run().success();
    assert_eq!(
        words(&admin("acl list --topic ann-1").run().success())[1],
        "User:ann allow create topic prefixed ann- *"
    );
    assert_eq!(json(admin("acl list User:bob")), json!([]));
    assert_exit(admin("acl remove User:ann --operation create --topic ann-").run(), 3, "no such ACL");
    admin("acl remove User:ann --operation create --topic ann- --prefixed").run().success();
    assert_exit(ann("topic create ann-2").run(), 4, "");
    admin("user delete ann").run().success();
    assert_exit(ann("topic list").run(), 4, "login is missing or wrong");
}

#[test]
fn bash_completes_a_command() {
    let script = Launch::new(&["completions", "bash"]).run().success();
    let ask = r#"COMP_WORDS=(virga group res) COMP_CWORD=2; _virga virga res group; echo "${COMPREPLY[@]}""#;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{script}\n{ask}")).unwrap();
    assert_eq!(run(Command::new("bash").arg(file.path())).success(), "reset\n");
}

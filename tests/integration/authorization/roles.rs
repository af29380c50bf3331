use std::fs;

use kafka_protocol::ResponseError::TopicAuthorizationFailed;

use super::{PASSWORD, new_user, write};
use crate::support::certificates::Authority;
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Agent, Dev, Exit, Launch, free_address};

fn command(agent: &Agent, line: &str) -> Launch {
    let words = Vec::from_iter(["role"].into_iter().chain(line.split(' ')));
    Launch::new(&words).flag("--url", format!("http://{}", agent.http))
}

fn role_as(agent: &Agent, user: &str, password: &str, line: &str) -> Exit {
    command(agent, line).flag("--user", user).env("VIRGA_PASSWORD", password).run()
}

fn role(agent: &Agent, line: &str) -> Exit {
    role_as(agent, ADMIN, ADMIN_PASSWORD, line)
}

#[test]
fn a_role_gives_its_members_its_permissions_until_either_is_taken_back() {
    let agent = Dev::new().launch().with_acls().start();
    let (mut admin, mut ann) = (agent.admin(), new_user(&agent, "ann"));
    admin.create_topic("pay-in", 1);
    admin.create_topic("pay-roll", 1);
    let mut after = |line| {
        role(&agent, line).success();
        ["pay-in", "pay-roll"].map(|topic| write(&mut ann, topic) != Err(TopicAuthorizationFailed))
    };
    assert_eq!(after("grant payer --operation write,read --topic pay- --prefixed"), [false, false]);
    assert_eq!(after("bind payer User:ann Group:finance"), [true, true]);
    assert_eq!(after("grant payer --operation write --topic pay-roll --deny"), [true, false]);
    assert_eq!(
        role(&agent, "list").success(),
        r#"payer
  Allow Read on Topic Prefixed "pay-" from *
  Allow Write on Topic Prefixed "pay-" from *
  Deny Write on Topic Literal "pay-roll" from *
  Bound to Group:finance
  Bound to User:ann
"#
    );
    assert_eq!(after("revoke payer --operation write --topic pay-roll --deny"), [true, true]);
    assert_eq!(after("unbind payer User:ann"), [false, false]);
    assert_eq!(after("bind payer User:*"), [true, true]);
    assert_eq!(after("delete payer"), [false, false]);
    assert_eq!(after("grant payer --operation write --topic *"), [false, false]);
    assert_eq!(admin.delete_acls("Role:payer"), 1);
    assert_eq!(role(&agent, "list").success(), "");
}

#[test]
fn managing_roles_takes_a_login_and_permission_on_the_cluster() {
    let agent = Dev::new().launch().with_acls().start();
    new_user(&agent, "ann");
    role(&agent, "grant auditor --operation describe --cluster").success();
    command(&agent, "list").run().assert_fails("login is missing or wrong");
    role_as(&agent, "ann", "a guess", "list").assert_fails("login is missing or wrong");
    role_as(&agent, "ann", PASSWORD, "list").assert_fails("takes Describe on the cluster");
    role(&agent, "bind auditor User:ann").success();
    assert!(role_as(&agent, "ann", PASSWORD, "list").success().contains("Bound to User:ann"));
    for line in ["grant auditor --operation all --cluster", "unbind auditor User:ann", "delete auditor"] {
        role_as(&agent, "ann", PASSWORD, line).assert_fails("takes Alter on the cluster");
    }
}

#[test]
fn the_command_checks_the_agents_certificate_and_can_show_its_own() {
    let (authority, another) = (Authority::new(), Authority::new());
    let launch = Dev::new().launch().with_tls("SSL", &authority.issue("agent")).without("--http-security-protocol");
    let launch = launch.flag("--tls-client-ca", authority.file().display());
    let agent = launch.arg("--authorization").flag("--super-users", "User:CN=root").start();
    let (root, both) = (authority.issue("root"), tempfile::NamedTempFile::new().unwrap());
    fs::write(&both, [root.certificate, root.key].map(|file| fs::read(file).unwrap()).concat()).unwrap();

    let list = command(&agent, "list").flag("--url", format!("https://{}", agent.http));
    let trusting = |authority: &Authority| list.clone().flag("--ca-file", authority.file().display());
    trusting(&authority).run().assert_fails("login is missing or wrong");
    trusting(&another).flag("--certificate-file", both.path().display()).run().assert_fails("certificate");
    trusting(&authority).flag("--certificate-file", both.path().display()).run().success();
}

#[test]
fn a_mistake_is_explained_and_changes_nothing() {
    let agent = Dev::new().launch().with_acls().start();
    role(&agent, "grant reader --operation read --topic t").success();
    let before = role(&agent, "list").success();
    for (line, why) in [
        ("bind raeder User:ann", "no such role"),
        ("delete raeder", "no such role"),
        ("bind reader User:ann bob", "User:NAME or Group:NAME"),
        ("bind reader Role:reader", "User:NAME or Group:NAME"),
        ("unbind reader User:ann", "no such member"),
        ("revoke reader --operation read --topic t --topic u", "no such permission"),
        ("grant a/b --operation read --topic t", "a role's name"),
        ("grant reader --operation read --topic t --host 10.0.0.0/99", "a host is"),
        ("grant reader --operation read", "--topic"),
    ] {
        role(&agent, line).assert_fails(why);
    }
    assert_eq!(role(&agent, "list").success(), before);
    command(&agent, "list").flag("--url", agent.http).run().assert_fails("write --url as");
    let open = Dev::new().launch().flag("--http", free_address()).start();
    let list = command(&open, "list");
    list.clone().run().assert_fails("--authorization");
    open.kill();
    list.run().assert_fails("cannot reach");
}

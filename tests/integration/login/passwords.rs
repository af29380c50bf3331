//! Users with passwords: PLAIN, SCRAM, and Basic on the HTTP port.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::ResponseError::SaslAuthenticationFailed;

use crate::support::http::{basic, get_with};
use crate::support::login::{ADMIN, ADMIN_PASSWORD, SHA_256, SHA_512, Scram};
use crate::support::{Client, Cluster, Dev, eventually, free_address, request};

#[test]
fn the_first_user_logs_in_by_every_mechanism() {
    let agent = Dev::new().launch().with_logins().start();
    assert!(agent.admin().is_served());
    for scram in [SHA_256, SHA_512] {
        let mut client = agent.client();
        assert_eq!(client.log_in_by(scram, ADMIN, ADMIN_PASSWORD).unwrap().session_lifetime_ms, 0);
        assert!(client.is_served());
    }
}

#[test]
fn a_restart_leaves_the_first_users_new_password_alone() {
    let dev = Dev::new();
    let file = dev.path().join("password");
    fs::write(&file, "from a file\n").unwrap();
    let launch =
        dev.launch().with_logins().without("VIRGA_FIRST_PASSWORD").flag("--first-password-file", file.display());
    let agent = launch.clone().start();
    agent.client_as(ADMIN, "from a file").create_user(ADMIN, "changed");
    agent.kill();
    let agent = launch.start();
    agent.client_as(ADMIN, "changed");
    assert_eq!(agent.client().log_in(ADMIN, "from a file"), Err(SaslAuthenticationFailed));
}

#[test]
fn a_first_user_needs_a_password() {
    let launch = Dev::new().launch().with_logins();
    for (launch, complaint) in [
        (launch.clone().without("VIRGA_FIRST_PASSWORD"), "--first-user needs a password"),
        (launch.clone().env("VIRGA_FIRST_PASSWORD", "\n"), "is empty"),
        (launch.flag("--first-password-file", "missing"), "cannot read --first-password-file"),
    ] {
        let exit = launch.run();
        assert!(!exit.status.success() && exit.stderr.contains(complaint), "{}", exit.stderr);
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_change_of_users_holds_on_another_agent_at_once() {
    let cluster = Cluster::new();
    let [one, other] = [(); 2].map(|()| cluster.launch().with_logins().start());
    let (user, mut admin) = ("a,b=ü", one.admin());
    admin.create_user(user, "first");
    other.client().log_in_by(SHA_256, user, "first").unwrap();
    let over_http = |password| get_with(other.http, "/metrics", &basic(user, password)).0;
    assert_eq!(over_http("first"), 200);
    admin.create_user(user, "second");
    other.client_as(user, "second");
    assert_eq!((over_http("first"), over_http("second")), (401, 200));
    admin.create_user(user, "third");
    // The HTTP port asks the database nothing about a password that it knows, so here only the journal tells it.
    eventually("the old password is refused", || over_http("second") == 401);
    other.client_as(user, "third");
    admin.call(
        0,
        &request!(AlterUserScramCredentialsRequest { deletions: [{ name: user, mechanism: SHA_256.number }] }),
    );
    assert_eq!(other.client().log_in(user, "third"), Err(SaslAuthenticationFailed));
    let listed = other.admin().call(0, &request!(DescribeUserScramCredentialsRequest { users: null })).results;
    assert_eq!(Vec::from_iter(listed.iter().map(|result| result.user.as_str())), [ADMIN]);
}

#[test]
fn after_the_first_version_of_the_handshake_messages_come_bare() {
    let agent = Dev::new().launch().with_logins().start();
    let mut client = agent.client();
    assert_eq!(client.call(0, &request!(SaslHandshakeRequest { mechanism: SHA_512.name })).error_code, 0);
    let mut say = |message: &str| {
        client.send_bytes(&[&(message.len() as u32).to_be_bytes(), message.as_bytes()].concat()).unwrap();
        client.receive_frame().unwrap()
    };
    let opening = Scram::opening(ADMIN);
    let (proof, expected) = SHA_512.prove(ADMIN_PASSWORD, &opening, &say(&opening));
    assert_eq!(say(&proof), expected);
    assert!(client.is_served());
}

#[test]
fn a_session_ends_unless_the_same_user_logs_in_again() {
    let agent = Dev::new().launch().with_logins().flag("--session-lifetime", "10s").start();
    let [mut idle, mut renewed, mut changed] = [(); 3].map(|()| agent.admin());
    agent.admin().create_user("ann", "hers");
    sleep(Duration::from_secs(10));
    assert!(!idle.is_served());
    assert_eq!(renewed.log_in(ADMIN, ADMIN_PASSWORD).unwrap().session_lifetime_ms, 10_000);
    assert!(renewed.is_served());
    assert_eq!(changed.log_in("ann", "hers"), Err(SaslAuthenticationFailed));
    assert!(changed.is_closed());
}

#[test]
fn each_listener_has_its_protocol() {
    let (open, unmarked) = (free_address(), free_address());
    let listeners = format!("open=PLAINTEXT://{open},unmarked={unmarked}");
    let agent = Dev::new().launch().with_logins().flag("--listener", listeners).start();
    let served = [agent.kafka, open, unmarked].map(|address| Client::connect(address).is_served());
    assert_eq!(served, [false, true, false]);
}

#[test]
fn the_http_port_asks_for_a_login_except_for_health_checks() {
    let launch = Dev::new().launch().with_logins();
    let agent = launch.clone().start();
    assert_eq!(["/healthz", "/readyz", "/metrics", "/other"].map(|path| agent.status(path)), [200, 200, 401, 401]);
    for (header, status) in [
        (basic(ADMIN, ADMIN_PASSWORD), 200),
        (basic(ADMIN, ""), 401),
        ("Authorization: Basic !\r\n".into(), 401),
        ("Authorization: Digest x\r\n".into(), 401),
    ] {
        assert_eq!(get_with(agent.http, "/metrics", &header).0, status, "{header}");
    }
    agent.kill();
    assert_eq!(launch.flag("--http-security-protocol", "PLAINTEXT").start().status("/metrics"), 200);
}

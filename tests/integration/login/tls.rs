//! TLS, and logging in by certificate.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use rcgen::DnType::{self, CommonName, CountryName, OrganizationName, OrganizationalUnitName};
use rcgen::date_time_ymd;

use super::user_of;
use crate::support::certificates::{Authority, Identity, described};
use crate::support::http::basic;
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{
    Agent, Batch, Cluster, Dev, Launch, PATIENCE, eventually, free_address, produce_request, request,
};

fn launch(authority: &Authority, protocol: &str) -> Launch {
    Dev::new().launch().with_tls(protocol, &authority.issue("agent"))
}

fn checking_clients(authority: &Authority) -> Launch {
    launch(authority, "SSL").flag("--tls-client-ca", authority.file().display())
}

pub fn https(
    agent: &Agent,
    authority: &Authority,
    identity: Option<&Identity>,
    path: &str,
    headers: &str,
) -> Option<u16> {
    let socket = TcpStream::connect(agent.http).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let (mut stream, mut response) =
        (rustls::StreamOwned::new(authority.session(agent.http, identity), socket), String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n{headers}\r\n").ok()?;
    stream.read_to_string(&mut response).ok()?;
    response.split(' ').nth(1)?.parse().ok()
}

#[test]
fn large_pipelined_writes_and_their_reads_pass() {
    let authority = Authority::new();
    let agent = launch(&authority, "SSL").start();
    let mut client = authority.client(agent.kafka, None);
    assert_eq!(user_of(&agent, &mut client), "ANONYMOUS");
    client.create_topic("t", 1);
    let values = Vec::from_iter((0..20).map(|number| format!("{number:>9}").repeat(1 + number * 5000)));
    let sent =
        Vec::from_iter(values.iter().map(|value| client.send(9, &produce_request("t", [(0, Batch::of([value]))]))));
    sent.into_iter().for_each(|pending| _ = client.receive(pending));
    assert!(client.fetch_values("t", 0) == values);
}

#[test]
fn a_client_without_tls_or_without_haste_is_dropped() {
    let authority = Authority::new();
    let agent = launch(&authority, "SSL").flag("--login-timeout", "2s").start();
    let mut plain = agent.client();
    plain.send(0, &request!(ApiVersionsRequest {}));
    eventually("it is counted", || agent.metric("virga_connections_dropped_total", &[("reason", "tls")]) == 1.0);
    assert!(agent.client().is_closed());
}

#[test]
fn a_certificates_subject_is_spelled_as_in_kafka() {
    let authority = Authority::new();
    let agent = checking_clients(&authority).start();
    let email = DnType::CustomDnType(vec![1, 2, 840, 113_549, 1, 9, 1]);
    for (subject, user) in [
        (&[(CountryName, "DE"), (OrganizationName, "Größe"), (CommonName, "ann")][..], "CN=ann,O=Größe,C=DE"),
        (&[(CommonName, " ann,OU=it+#;<\"\\> ")], r#"CN=\ ann\,OU\=it\+\#\;\<\"\\\>\ "#),
        (&[(email, "a@b"), (CommonName, "ann")], "CN=ann,1.2.840.113549.1.9.1=#0c03614062"),
    ] {
        assert_eq!(
            user_of(&agent, &mut authority.client(agent.kafka, Some(&authority.sign(described(subject))))),
            user
        );
    }
}

#[test]
fn only_a_trusted_current_certificate_that_a_rule_names_is_let_in() {
    let (authority, another) = (Authority::new(), Authority::new());
    let launch = checking_clients(&authority).flag("--tls-principal-rules", "RULE:^CN=(.*),OU=Apps$/$1/L");
    let agent = launch.without("--http-security-protocol").start();
    let app = || described(&[(OrganizationalUnitName, "Apps"), (CommonName, "Billing")]);
    let mut expired = app();
    expired.not_after = date_time_ymd(2001, 1, 1);

    let good = authority.sign(app());
    assert_eq!(user_of(&agent, &mut authority.client(agent.kafka, Some(&good))), "billing");
    assert_eq!(https(&agent, &authority, Some(&good), "/metrics", ""), Some(200));
    assert_eq!(https(&agent, &authority, None, "/healthz", ""), Some(200));
    for (identity, status) in [
        (None, Some(401)),
        (Some(authority.issue("no rule")), Some(401)),
        (Some(another.sign(app())), None),
        (Some(authority.sign(expired)), None),
    ] {
        assert!(!authority.client(agent.kafka, identity.as_ref()).is_served());
        assert_eq!(https(&agent, &authority, identity.as_ref(), "/metrics", ""), status);
    }
    eventually("each certificate is in the audit log", || agent.log().matches("refused a certificate").count() == 7);
}

#[test]
fn with_sasl_a_certificate_is_neither_needed_nor_enough() {
    let authority = Authority::new();
    let launch = checking_clients(&authority).with_logins().flag("--security-protocol", "SASL_SSL");
    let (agent, ann) = (launch.without("--http-security-protocol").start(), authority.issue("ann"));
    assert!(!authority.client(agent.kafka, Some(&ann)).is_served());
    assert_eq!(https(&agent, &authority, Some(&ann), "/metrics", ""), Some(401));
    let mut client = authority.client(agent.kafka, None);
    client.log_in(ADMIN, ADMIN_PASSWORD).unwrap();
    assert_eq!(user_of(&agent, &mut client), ADMIN);
    assert_eq!(https(&agent, &authority, None, "/metrics", &basic(ADMIN, ADMIN_PASSWORD)), Some(200));
}

#[test]
fn certificates_are_replaced_without_a_restart() {
    let (old, new) = (Authority::new(), Authority::new());
    let own = old.issue("agent");
    let agent = Dev::new().launch().with_tls("SSL", &own).flag("--tls-client-ca", old.file().display()).start();
    let (old_ann, new_ann) = (old.issue("ann"), new.issue("ann"));
    let mut connected = old.client(agent.kafka, Some(&old_ann));
    assert!(connected.is_served());

    let mut renewal = described(&[(CommonName, "agent")]);
    renewal.not_after = date_time_ymd(2100, 1, 1);
    let renewed = new.sign(renewal);
    fs::copy(&renewed.certificate, &own.certificate).unwrap();
    eventually("the agent sees that the key does not match", || agent.log().contains("cannot use --tls-key"));
    assert!(old.client(agent.kafka, Some(&old_ann)).is_served());

    fs::copy(&renewed.key, &own.key).unwrap();
    fs::copy(new.file(), old.file()).unwrap();
    eventually("the new ones are in use", || new.client(agent.kafka, Some(&new_ann)).is_served());
    assert!(!new.client(agent.kafka, Some(&old_ann)).is_served());
    assert!(connected.is_served());
    let expiry = || agent.metric("virga_certificate_expiry_timestamp_seconds", &[]);
    eventually("the new expiry is reported", || expiry() == 4_102_444_800.0);
}

#[test]
fn unusable_certificates_stop_the_start_and_no_key_is_quoted() {
    let authority = Authority::new();
    let (launch, other) = (launch(&authority, "SSL"), authority.issue("other"));
    let key = fs::read_to_string(&other.key).unwrap();
    let listener = format!("secure=SASL_SSL://{}", free_address());
    for (launch, complaint) in [
        (Dev::new().launch().flag("--listener", listener), "SASL_SSL needs --tls-cert"),
        (launch.clone().flag("--tls-key", other.key.display()), "cannot use --tls-key"),
        (launch.clone().flag("--tls-key", other.certificate.display()), "--tls-key holds no"),
        (launch.clone().flag("--tls-cert", other.key.display()), "--tls-cert does not hold"),
        (launch.clone().flag("--tls-client-ca", other.key.display()), "--tls-client-ca does not hold"),
        (launch.clone().without("--tls-key").env("VIRGA_TLS_KEY", &key), "cannot read --tls-key"),
        (launch.flag("--tls-principal-rules", "RULE:(/x/"), "--tls-principal-rules"),
    ] {
        let exit = launch.run();
        assert!(!exit.status.success() && exit.stderr.contains(complaint), "{}", exit.stderr);
        assert!(!exit.stderr.contains(key.lines().nth(1).unwrap()));
    }
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn agents_with_and_without_tls_pass_group_requests_to_each_other() {
    let (authority, cluster) = (Authority::new(), Cluster::new());
    let (secure, plain) = (cluster.launch().with_tls("SSL", &authority.issue("agent")).start(), cluster.start());
    let mut clients = [authority.client(secure.kafka, None), plain.client()];
    clients[0].create_topic("t", 1);
    let (mut group, forwarded) = (0, |agent: &Agent| agent.metric("virga_group_requests_forwarded_total", &[]));
    eventually("both have forwarded", || {
        // Whoever is asked first owns the group.
        clients.reverse();
        group += 1;
        let commit = request!(OffsetCommitRequest { group_id: group.to_string(), topics: [{ name: "t", partitions: [{ committed_offset: 1 }] }] });
        for client in &mut clients {
            eventually("the commit succeeds", || client.call(8, &commit).topics[0].partitions[0].error_code == 0);
        }
        forwarded(&secure) > 0.0 && forwarded(&plain) > 0.0
    });
}

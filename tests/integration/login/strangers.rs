//! What a client that cannot log in is told, and what it can make an agent do.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use kafka_protocol::ResponseError::{SaslAuthenticationFailed, UnsupportedSaslMechanism};

use crate::support::http::{basic, get_with};
use crate::support::login::{ADMIN, ADMIN_PASSWORD, SHA_256, SHA_512, Scram};
use crate::support::{Agent, Dev, Launch, eventually, request};

const DELAY: Duration = Duration::from_secs(1);

fn start() -> Agent {
    Dev::new().launch().with_logins().flag("--http-security-protocol", "PLAINTEXT").start()
}

#[track_caller]
fn slowly<T>(work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let outcome = work();
    assert!(started.elapsed() >= DELAY);
    outcome
}

#[test]
fn refusals_are_slow_and_alike() {
    let agent = start();
    let as_another = format!("nobody\0{ADMIN}\0{ADMIN_PASSWORD}");
    let refusals = ["\0admin\0wrong", "\0nobody\0wrong", "\0admin\0", "", &as_another].map(|message| {
        let mut client = agent.client();
        client.handshake("PLAIN").unwrap();
        let refusal = slowly(|| client.authenticate(message.into()));
        assert!(client.is_closed());
        refusal
    });
    assert_eq!(refusals[0].error_code, SaslAuthenticationFailed.code());
    assert!(refusals.iter().all(|refusal| *refusal == refusals[0]));
    for user in [ADMIN, "nobody"] {
        assert_eq!(slowly(|| agent.client().log_in_by(SHA_256, user, "wrong")), Err(SaslAuthenticationFailed));
    }
    slowly(|| agent.admin());
    assert_eq!(agent.metric("virga_refused_logins_total", &[("mechanism", "PLAIN")]), 5.0);
}

#[test]
fn a_challenge_does_not_show_whether_its_user_exists() {
    let dev = Dev::new();
    let salt_and_count = |agent: &Agent, user| {
        let mut client = agent.client();
        client.handshake(SHA_512.name).unwrap();
        let challenge = String::from_utf8(client.authenticate(Scram::opening(user)).auth_bytes.into()).unwrap();
        let (salt, count) = challenge.split_once(",s=").unwrap().1.split_once(",i=").unwrap();
        (BASE64_STANDARD.decode(salt).unwrap(), count.to_owned())
    };
    let agent = dev.launch().with_logins().start();
    let [real, unknown, another] = [ADMIN, "nobody", "nobody else"].map(|user| salt_and_count(&agent, user));
    assert_ne!(unknown, another);
    for (salt, count) in [&real, &unknown] {
        assert!((20..=26).contains(&salt.len()) && salt.iter().all(u8::is_ascii_alphanumeric) && count == "4096");
    }
    agent.kill();
    assert_eq!(salt_and_count(&dev.launch().with_logins().start(), "nobody"), unknown);
}

#[test]
fn before_a_login_only_small_requests_for_it_are_served() {
    let agent = start();
    let mut client = agent.client();
    assert_eq!(client.call(0, &request!(ApiVersionsRequest {})).error_code, 0);
    assert!(!client.is_served());

    let mut halfway = agent.client();
    halfway.handshake(SHA_256.name).unwrap();
    assert_eq!(halfway.authenticate(Scram::opening(ADMIN)).error_code, 0);
    assert!(!halfway.is_served());

    let mut unoffered = agent.client();
    assert_eq!(unoffered.handshake("ANONYMOUS"), Err(UnsupportedSaslMechanism));
    assert!(unoffered.is_closed());

    for version in [0, 1] {
        let mut large = agent.client();
        large.call(version, &request!(SaslHandshakeRequest { mechanism: "PLAIN" }));
        let frame = large.frame(2, &request!(SaslAuthenticateRequest { auth_bytes: vec![b'x'; 64 * 1024] }));
        large.send_bytes(&frame[..100]).unwrap();
        assert!(large.is_closed());
    }
    let dropped = |reason| agent.metric("virga_connections_dropped_total", &[("reason", reason)]);
    assert_eq!((dropped("not_logged_in"), dropped("size")), (2.0, 2.0));
}

#[test]
fn asking_for_versions_buys_no_time() {
    let agent = Dev::new().launch().with_logins().flag("--login-timeout", "1s").start();
    let (mut silent, mut busy) = (agent.client(), agent.client());
    eventually("the connection is closed", || busy.try_call(0, &request!(ApiVersionsRequest {})).is_err());
    assert!(silent.is_closed());
}

#[test]
fn no_password_is_shown_or_stored() {
    let (dev, secrets) = (Dev::new(), [ADMIN_PASSWORD, "a near miss", "typed as a name"]);
    let agent = dev.launch().with_logins().flag("--log-level", "debug").start();
    agent.admin().create_user("ann", secrets[1]);
    agent.client().log_in(ADMIN, secrets[1]).unwrap_err();
    assert_eq!(get_with(agent.http, "/metrics", &basic(secrets[2], ADMIN_PASSWORD)).0, 401);
    let (_, metrics) = get_with(agent.http, "/metrics", &basic(ADMIN, ADMIN_PASSWORD));
    let refusals = agent.events().into_iter().filter(|event| event["message"] == "refused a login");
    assert_eq!(
        Vec::from_iter(refusals.map(|event| event["user"].as_str().map(String::from))),
        [Some(ADMIN.into()), None]
    );

    let help = Launch::new(&["dev", "--help"]).env("VIRGA_FIRST_PASSWORD", ADMIN_PASSWORD).run().stdout;
    let files = std::fs::read_dir(dev.path()).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let stored = String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned();
    assert!(stored.contains(SHA_256.name) && help.contains("--first-user") && metrics.contains("virga_logins"));
    for text in [agent.log(), metrics, help, stored] {
        assert!(!secrets.iter().any(|secret| text.contains(secret)));
    }
}

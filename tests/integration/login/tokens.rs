//! OAUTHBEARER, and Bearer on the HTTP port.

use std::thread;
use std::time::Instant;

use aws_lc_rs::hmac;
use kafka_protocol::ResponseError::{self, SaslAuthenticationFailed, UnsupportedSaslMechanism};
use kafka_protocol::messages::SaslAuthenticateResponse;
use serde_json::{Value, json};

use super::issuer::{Issuer, Key, claims, encode, now, unsigned};
use super::user_of;
use crate::support::certificates::Authority;
use crate::support::http::{basic, get_with};
use crate::support::login::{ADMIN, ADMIN_PASSWORD, verdict};
use crate::support::{Agent, Client, Dev, Launch, eventually, request};

fn launch(issuer: &Issuer) -> Launch {
    issuer.trusted_by(Dev::new().launch().with_logins().flag("--log-level", "debug"))
}

fn log_in(client: &mut Client, token: &str) -> Result<SaslAuthenticateResponse, ResponseError> {
    client.handshake("OAUTHBEARER")?;
    verdict(client.authenticate(format!("n,,\x01auth=Bearer {token}\x01other=ignored\x01\x01")))
}

fn accepts(agent: &Agent, key: &Key) -> bool {
    log_in(&mut agent.client(), &key.sign(&claims("ann"))).is_ok()
}

fn with(name: &str, value: Value) -> Value {
    let mut claims = claims("ann");
    claims[name] = value;
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

#[test]
fn a_token_names_a_user_and_groups_on_both_ports() {
    let key = Key::new();
    let issuer = Issuer::start(&[json!({ "kty": "of the future" }), key.public()]);
    let agent = launch(&issuer).flag("--sasl-mechanisms", "OAUTHBEARER").start();
    let (mut client, token) = (agent.client(), key.sign(&with("groups", json!(["sales", "it"]))));
    assert!((3_400_000..=3_600_000).contains(&log_in(&mut client, &token).unwrap().session_lifetime_ms));
    assert_eq!(user_of(&agent, &mut client), "ann");
    assert!(agent.events().iter().any(|event| event["groups"] == r#"["sales", "it"]"#));

    let bearer = |token: &str| get_with(agent.http, "/metrics", &format!("Authorization: Bearer {token}\r\n")).0;
    assert_eq!((bearer(&token), bearer(&Key::new().sign(&claims("ann")))), (200, 401));
    assert_eq!(agent.client().log_in(ADMIN, ADMIN_PASSWORD), Err(UnsupportedSaslMechanism));
    assert_eq!(get_with(agent.http, "/metrics", &basic(ADMIN, ADMIN_PASSWORD)).0, 401);
}

#[test]
fn a_role_that_is_bound_to_a_group_goes_with_the_token() {
    let key = Key::new();
    let issuer = Issuer::start(&[key.public()]);
    let agent = launch(&issuer).arg("--authorization").flag("--super-users", "User:root").start();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, key.sign(&claims("root")) + "\n").unwrap();
    for line in ["role grant seller --operation create --topic sales", "role bind seller Group:sales"] {
        let command = Launch::new(&Vec::from_iter(line.split(' '))).flag("--url", format!("http://{}", agent.http));
        command.flag("--token-file", file.path().display()).run().success();
    }
    let mut client = agent.client();
    let mut create = |groups: Value| {
        log_in(&mut client, &key.sign(&with("groups", groups))).unwrap();
        let request = request!(CreateTopicsRequest {
            validate_only: true, topics: [{ name: "sales", num_partitions: 1, replication_factor: 1 }]
        });
        client.call(7, &request).topics[0].error_code
    };
    let denied = ResponseError::TopicAuthorizationFailed.code();
    assert_eq!([json!(["it"]), json!(["it", "sales"]), json!([])].map(&mut create), [denied, 0, denied]);
}

#[test]
fn bad_tokens_are_refused_and_never_logged() {
    let (key, secret) = (Key::new(), b"a published secret, which is none");
    let issuer = Issuer::start(&[key.public(), json!({ "kid": "shared", "kty": "oct", "k": encode(secret) })]);
    let agent = launch(&issuer).start();
    let mut forger = Key::new();
    forger.id = key.id.clone();
    let by_secret = unsigned(&json!({ "alg": "HS256", "kid": "shared" }), &claims("ann"));
    let signature = encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), by_secret.as_bytes()));
    let cases = [
        ("has expired", key.sign(&with("exp", json!(now() - 3600)))),
        ("has expired", key.sign(&with("exp", json!(now() - 1)))),
        ("lacks its expiry", key.sign(&with("exp", Value::Null))),
        ("lacks its expiry", key.sign(&with("iss", Value::Null))),
        ("names no audience", key.sign(&with("aud", Value::Null))),
        ("not valid yet", key.sign(&with("nbf", json!(now() + 3000)))),
        ("another issuer", key.sign(&with("iss", json!("another")))),
        ("another audience", key.sign(&with("aud", json!("others")))),
        ("names no user", key.sign(&with("sub", json!("")))),
        ("signature is wrong", forger.sign(&claims("ann"))),
        ("unsigned", unsigned(&json!({ "alg": "none" }), &claims("ann")) + "."),
        ("none of the issuer's keys", format!("{by_secret}.{signature}")),
    ];
    thread::scope(|scope| {
        for (why, token) in &cases {
            let mut client = agent.client();
            scope.spawn(move || assert_eq!(log_in(&mut client, token), Err(SaslAuthenticationFailed), "{why}"));
        }
    });
    let log = agent.log();
    for (why, token) in &cases {
        assert_eq!(log.matches(why).count(), cases.iter().filter(|case| case.0 == *why).count(), "{why}");
        assert!(token.split('.').all(|part| part.is_empty() || !log.contains(part)));
    }

    for (acting_as, outcome) in [("ann", 0), (ADMIN, SaslAuthenticationFailed.code())] {
        let mut client = agent.client();
        client.handshake("OAUTHBEARER").unwrap();
        let message = format!("n,a={acting_as},\x01auth=Bearer {}\x01\x01", key.sign(&claims("ann")));
        assert_eq!(client.authenticate(message).error_code, outcome);
    }
}

/// The claims are those of Amazon's guide to Cognito's access and ID tokens.
#[test]
fn a_token_without_aud_is_taken_only_where_another_claim_is_named_for_it() {
    let key = Key::new();
    let issuer = Issuer::start(&[key.public()]);
    let (cognito, usual) =
        (launch(&issuer).flag("--oauth-audience-claim", "client_id").start(), launch(&issuer).start());
    let cases = [
        (&cognito, Value::Null, json!("virga"), true),
        (&cognito, json!("virga"), json!("virga"), true),
        (&cognito, Value::Null, json!("another app"), false),
        (&cognito, Value::Null, Value::Null, false),
        (&cognito, json!("virga"), Value::Null, false),
        (&cognito, json!("another service"), json!("virga"), false),
        (&usual, Value::Null, json!("virga"), false),
        (&usual, json!(7), json!("virga"), false),
    ];
    thread::scope(|scope| {
        for (agent, audience, client_id, is_taken) in cases {
            let mut claims = with("aud", audience);
            claims["client_id"] = client_id;
            let (mut client, token) = (agent.client(), key.sign(&claims));
            scope.spawn(move || assert_eq!(log_in(&mut client, &token).is_ok(), is_taken, "{claims}"));
        }
    });
}

#[test]
fn a_session_ends_with_its_token_unless_a_new_one_follows() {
    let key = Key::new();
    let issuer = Issuer::start(&[key.public()]);
    let agent = launch(&issuer).start();
    let [mut renewed, mut lapsed] = [(); 2].map(|()| agent.client());
    for client in [&mut renewed, &mut lapsed] {
        log_in(client, &key.sign(&with("exp", json!(now() + 15)))).unwrap();
    }
    log_in(&mut renewed, &key.sign(&claims("ann"))).unwrap();
    eventually("the session ends", || !lapsed.is_served());
    assert!(renewed.is_served());
}

#[test]
fn a_new_key_is_trusted_at_once_but_strangers_cannot_flood_the_issuer() {
    let (old, new) = (Key::new(), Key::new());
    let issuer = Issuer::start(&[old.public()]);
    let started = Instant::now();
    let agent = launch(&issuer).start();
    assert!(accepts(&agent, &old));
    issuer.pages.lock().keys = json!({ "keys": [new.public()] });
    assert!(accepts(&agent, &new));
    thread::scope(|scope| (0..30).for_each(|_| _ = scope.spawn(|| assert!(!accepts(&agent, &old)))));
    assert!(issuer.pages.lock().key_reads as u64 <= 1 + started.elapsed().as_secs() / 2);
}

#[test]
fn keys_outlast_a_broken_issuer_but_not_their_withdrawal() {
    let key = Key::new();
    let issuer = Issuer::start(&[key.public()]);
    let agent = launch(&issuer).flag("--oauth-jwks-interval", "100ms").start();
    assert!(accepts(&agent, &key));
    issuer.pages.lock().keys = json!("out of order");
    eventually("the agent complains", || agent.log().contains("cannot read the keys"));
    assert!(accepts(&agent, &key));
    issuer.pages.lock().keys = json!({ "keys": [] });
    eventually("the key is withdrawn", || !accepts(&agent, &key));
}

#[test]
fn keys_come_from_a_file_or_from_an_issuer_whose_certificate_is_trusted() {
    let (key, authority, another) = (Key::new(), Authority::new(), Authority::new());
    let issuer = Issuer::over_tls(&[key.public()], &authority.issue("issuer"));
    for (trusted, is_accepted) in [(&authority, true), (&another, false)] {
        let agent = launch(&issuer).env("SSL_CERT_FILE", trusted.file().display()).start();
        assert_eq!(accepts(&agent, &key), is_accepted);
    }
    let file = authority.file().with_extension("json");
    std::fs::write(&file, json!({ "keys": [key.public()] }).to_string()).unwrap();
    assert!(accepts(&launch(&issuer).flag("--oauth-jwks", file.display()).start(), &key));
}

#[test]
fn settings_that_would_trust_too_much_stop_the_start() {
    let issuer = Issuer::start(&[]);
    for (launch, complaint) in [
        (launch(&issuer).without("--oauth-audience"), "--oauth-audience"),
        (launch(&issuer).without("--oauth-issuer"), "--oauth-issuer"),
        (launch(&issuer).flag("--oauth-jwks", issuer.url("keys").replace("http", "ftp")), "https://"),
        (Dev::new().launch().flag("--sasl-mechanisms", "OAUTHBEARER"), "needs --oauth-jwks"),
    ] {
        let exit = launch.run();
        assert!(!exit.status.success() && exit.stderr.contains(complaint), "{}", exit.stderr);
    }
}

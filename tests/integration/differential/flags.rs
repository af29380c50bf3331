//! An agent with flags describes the same broker configs as Apache Kafka with the settings of the same meaning.

use std::collections::BTreeMap;

use crate::support::{Client, Dev, Kafka, free_address, request};

/// A flag and its value, and Kafka's setting.
const SETTINGS: &[(&str, &str, &str)] = &[
    ("--auto-create-topics", "false", "auto.create.topics.enable=false"),
    ("--default-partitions", "7", "num.partitions=7"),
    ("--zone", "a", "broker.rack=a"),
    ("--group-initial-rebalance-delay", "2s", "group.initial.rebalance.delay.ms=2000"),
    ("--group-min-session-timeout", "7s", "group.min.session.timeout.ms=7000"),
    ("--group-max-session-timeout", "10m", "group.max.session.timeout.ms=600000"),
    ("--group-consumer-session-timeout", "50s", "group.consumer.session.timeout.ms=50000"),
    ("--group-consumer-heartbeat-interval", "6s", "group.consumer.heartbeat.interval.ms=6000"),
    ("--offsets-retention", "2h", "offsets.retention.minutes=120"),
    ("--transaction-max-timeout", "5m", "transaction.max.timeout.ms=300000"),
    ("--transactional-id-expiration", "1d", "transactional.id.expiration.ms=86400000"),
    ("--session-lifetime", "1h", "connections.max.reauth.ms=3600000"),
    ("--sasl-mechanisms", "SCRAM-SHA-256", "sasl.enabled.mechanisms=SCRAM-SHA-256"),
    ("--max-connections-per-ip", "500", "max.connections.per.ip=500"),
    ("--authorization", "true", "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("--tls-principal-rules", "RULE:^CN=(.*)$/$1/L", "ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/L"),
    ("--kerberos-rules", "RULE:[1:$1],DEFAULT", "sasl.kerberos.principal.to.local.rules=RULE:[1:$1],DEFAULT"),
    ("--oauth-jwks", "/keys.json", "sasl.oauthbearer.jwks.endpoint.url=file:/keys.json"),
    ("--oauth-jwks-interval", "2m", "sasl.oauthbearer.jwks.endpoint.refresh.ms=120000"),
    ("--oauth-issuer", "issuer", "sasl.oauthbearer.expected.issuer=issuer"),
    ("--oauth-audience", "a,b", "sasl.oauthbearer.expected.audience=a,b"),
    ("--oauth-user-claim", "name", "sasl.oauthbearer.sub.claim.name=name"),
];

/// Each config's value, source and type.
fn described(client: &mut Client) -> BTreeMap<String, (Option<String>, i8, i8)> {
    let describe = request!(DescribeConfigsRequest {
        resources: [{ resource_type: 4, resource_name: "1", configuration_keys: null }]
    });
    let configs = client.call(4, &describe).results.remove(0).configs.into_iter();
    configs
        .map(|it| (it.name.to_string(), (it.value.map(|it| it.to_string()), it.config_source, it.config_type)))
        .collect()
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn flags_are_described_as_kafkas_settings_are() {
    let settings = SETTINGS.iter().map(|(.., setting)| *setting).chain(["super.users=User:ANONYMOUS"]);
    let kafka = Kafka::start_with_logins(free_address(), &Vec::from_iter(settings));
    let logins = free_address();
    let launch = Dev::new().launch().flag("--super-users", "User:ANONYMOUS");
    let launch = launch.flag("--listener", format!("logins=SASL_PLAINTEXT://{logins}"));
    let virga = SETTINGS.iter().fold(launch, |launch, (flag, value, _)| launch.flag(flag, value)).start();

    let [expected, actual] = [kafka.client(), virga.client()].map(|mut client| described(&mut client));
    for (flag, _, setting) in SETTINGS {
        let (name, value) = setting.split_once('=').unwrap();
        assert_eq!(expected[name].0.as_deref(), Some(value), "{name}");
        assert_eq!(actual.get(name), expected.get(name), "{flag}");
    }
    let value = |name: &str| actual[name].0.clone().unwrap();
    assert_eq!(value("advertised.listeners"), format!("PLAINTEXT://{},LOGINS://{logins}", virga.kafka));
    assert_eq!(value("listener.security.protocol.map"), "PLAINTEXT:PLAINTEXT,LOGINS:SASL_PLAINTEXT");
}

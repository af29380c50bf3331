//! Every script at every version, with each request sent first by a user without any permission, and by one who may
//! only describe. `every_advertised_api_has_a_script` sees to it that no API is left out.

use kafka_protocol::messages::ApiKey;

use super::super::api_name;
use super::super::differences::Pattern;
use super::super::scripts::SCRIPTS;
use super::{Court, ONLOOKER, PASSWORD, await_acls, is_listed, log_in, try_all};

const STRANGER: &str = "stranger";

/// Each user here has sent these, to log in. Sending them again would end its login.
const LOGINS: [ApiKey; 2] = [ApiKey::SaslHandshake, ApiKey::SaslAuthenticate];

/// These need no permission. Kafka would throttle the repeats that several users send for one client instance.
const TELEMETRY: [ApiKey; 2] = [ApiKey::GetTelemetrySubscriptions, ApiKey::PushTelemetry];

/// Where Kafka and Virga both refuse, in other words. `docs/authorization.md` lists these.
const EXCUSED: &[Pattern] = &[
    // Kafka reads a batch's header before it looks at permissions.
    ["Produce", "magic 3|a length below the header's", "*.error_code", "CorruptMessage", "TopicAuthorizationFailed"],
    // Kafka refuses a null group id before it looks at permissions.
    ["ShareFetch|ShareAcknowledge", "no group id", "error_code", "InvalidRequest", "GroupAuthorizationFailed"],
    // The session is the super user's, and belongs to its connection.
    ["Fetch", "*", "error_code", "None|InvalidFetchSessionEpoch", "FetchSessionIdNotFound"],
    // Kafka fails while it words this denial, and closes the connection.
    ["DescribeUserScramCredentials", "all|an empty list", "", "closed", "present"],
    ["DescribeConfigs|DescribeProducers|ListOffsets", "a repeat", "* again]", "present", "absent"],
];

#[test]
#[ignore = "needs Apache Kafka, PostgreSQL and MinIO; run tests/run"]
fn every_request_is_denied_as_by_kafka() {
    let court = Court::open();
    for mut root in [court.kafka.client(), court.agents[0].client()] {
        root.create_user(STRANGER, PASSWORD);
    }
    let scripts = SCRIPTS.iter().filter(|(api, _)| !LOGINS.contains(api) && !TELEMETRY.contains(api));
    let plays =
        scripts.flat_map(|&(api, script)| court.advertised[&(api as i16)].clone().map(move |v| (api, v, script)));
    // Produce v0–2 are advertised and never served.
    let plays = Vec::from_iter(plays.filter(|&(api, version, _)| api != ApiKey::Produce || version >= 3));
    try_all(&plays, |&(api, version, script)| {
        let mismatches = court.hear(api, version, |stage, logins| {
            await_acls(stage, logins);
            stage.understudies = [STRANGER, ONLOOKER].map(|user| (user, log_in(logins, user))).into();
            script(stage);
        });
        // What differs for those who are allowed excuses nothing in a denial.
        let differs_anyway =
            |it: &super::Mismatch| (it.user != STRANGER || api == ApiKey::ApiVersions) && is_listed(it);
        let faults =
            mismatches.iter().filter(|it| !differs_anyway(it) && !EXCUSED.iter().any(|pattern| it.fits(pattern)));
        faults.map(|it| format!("{} v{version} as {}: {it}", api_name(api as i16), it.user)).collect()
    });
}

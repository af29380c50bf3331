//! AWS credentials that cannot be had, or renewed. Every provider is a mock on loopback, or a file.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tempfile::TempDir;

use super::credentials::drill;
use crate::database::assert_refused;
use crate::storage::idle;
use crate::support::{Batch, Cluster, Launch, Mock, eventually, provided};

/// What STS answers if a role's trust policy does not admit the service account.
const UNTRUSTED: &str = "<ErrorResponse><Error><Type>Sender</Type><Code>AccessDenied</Code>\
    <Message>Not authorized to perform sts:AssumeRoleWithWebIdentity</Message></Error></ErrorResponse>";

pub fn without_keys(launch: Launch) -> Launch {
    launch.without("AWS_ACCESS_KEY_ID").without("AWS_SECRET_ACCESS_KEY")
}

/// As EKS sets up a pod. STS is asked at `AWS_ENDPOINT_URL` too.
pub fn with_web_identity(launch: Launch, folder: &TempDir) -> Launch {
    let token = folder.path().join("token");
    fs::write(&token, "a-secret-token").unwrap();
    without_keys(launch)
        .env("AWS_ROLE_ARN", "arn:aws:iam::111122223333:role/virga")
        .env("AWS_WEB_IDENTITY_TOKEN_FILE", token.display())
}

#[test]
fn a_provider_that_fails_is_named_with_its_cause() {
    let (server, folder) = (Mock::answering(403, UNTRUSTED), TempDir::new().unwrap());
    let launch = without_keys(drill("s3://records")).env("AWS_ENDPOINT_URL", server.url());
    let pod = with_web_identity(launch.clone(), &folder);
    assert_refused(pod.clone(), &["AWS_ROLE_ARN", "AccessDenied", "sts:AssumeRoleWithWebIdentity"]);
    assert_refused(pod.clone().env("AWS_WEB_IDENTITY_TOKEN_FILE", "absent"), &["TOKEN_FILE failed", "No such file"]);
    assert_refused(pod.without("AWS_ROLE_ARN"), &["only one of", "AWS_ROLE_ARN"]);
    assert_refused(
        launch.clone().env("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.url()),
        &["container's role", "403"],
    );

    let profile = folder.path().join("config");
    fs::write(&profile, "[default]\ncredential_process = cat absent\n").unwrap();
    assert_refused(launch.clone().env("AWS_CONFIG_FILE", profile.display()), &["AWS profile", "absent"]);

    let instance = launch.arg("--instance-credentials").env("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url());
    assert_refused(instance, &["instance's role failed", "AWS_EC2_METADATA_DISABLED"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_failed_renewal_is_logged_once_and_fails_no_request() {
    let (cluster, folder) = (Cluster::new(), TempDir::new().unwrap());
    let (profile, file) = (folder.path().join("config"), folder.path().join("issued.json"));
    fs::write(&profile, format!("[default]\ncredential_process = cat {}\n", file.display())).unwrap();
    let issue = |seconds| {
        let expiry = humantime::format_rfc3339_seconds(SystemTime::now() + Duration::from_secs(seconds)).to_string();
        let (id, key) = (provided("AWS_ACCESS_KEY_ID"), provided("AWS_SECRET_ACCESS_KEY"));
        let issued = json!({ "Version": 1, "AccessKeyId": id, "SecretAccessKey": key, "Expiration": expiry });
        fs::write(&file, issued.to_string()).unwrap();
    };
    issue(280);
    let agent = idle(without_keys(cluster.launch())).env("AWS_CONFIG_FILE", profile.display()).start();
    let mut client = agent.client();
    client.create_topic("t", 1);
    let mut write_until = |message: &str| {
        eventually(message, || {
            client.produce("t", 0, Batch::of(["x"])).unwrap();
            agent.log().contains(message)
        });
    };

    fs::remove_file(&file).unwrap();
    write_until("issued.json: No such file");
    issue(3600);
    write_until("renewed the bucket's credentials");
    assert_eq!(agent.log().matches("cannot renew the bucket's credentials").count(), 1);
    assert_eq!(agent.metric("virga_bucket_errors_total", &[]), 0.0);
}

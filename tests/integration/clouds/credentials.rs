//! A metadata service is asked only on request. Mocks stand in for it and for the bucket, whatever the binary does.

use std::fs;

use tempfile::TempDir;

use crate::database::assert_refused;
use crate::support::{Launch, Mock};

const TOKEN: &str = r#"{"access_token": "from-the-instance", "expires_in": 3600, "expires_on": "4000000000"}"#;

/// The one command that opens a bucket without a database.
pub fn drill(bucket: &str) -> Launch {
    Launch::new(&["restore", "--drill", "--bucket", bucket])
}

fn azure(bucket: &Mock, instance: &Mock) -> Launch {
    drill("az://records")
        .env("AZURE_STORAGE_ACCOUNT_NAME", "virga")
        .env("AZURE_STORAGE_ENDPOINT", bucket.url())
        .env("IDENTITY_ENDPOINT", instance.url())
}

fn google(bucket: &Mock, instance: &Mock) -> Launch {
    drill("gs://records")
        .env("GOOGLE_BASE_URL", bucket.url())
        .env("GCE_METADATA_HOST", instance.address)
        .env("GCE_METADATA_IP", instance.address)
}

/// Runs a command against an empty bucket, which must be shown these credentials.
#[track_caller]
fn assert_presents(launch: Launch, bucket: &Mock, credentials: &str) {
    assert_refused(launch, &["holds no cluster"]);
    let last = bucket.requests().pop().unwrap();
    assert!(last.starts_with("GET /records/cluster") && last.contains(credentials), "{last}");
}

#[test]
fn azure_and_google_ask_the_instance_only_if_told_to() {
    for (launch, given) in
        [(azure as fn(&Mock, &Mock) -> Launch, "AZURE_STORAGE_TOKEN"), (google, "GOOGLE_BEARER_TOKEN")]
    {
        let (bucket, instance) = (Mock::answering(404, ""), Mock::answering(200, TOKEN));
        let launch = launch(&bucket, &instance);
        let incomplete = launch.clone().env("AZURE_CLIENT_ID", "half").env("AZURE_CREDENTIAL_TYPE", "auto");
        for lacking in [launch.clone(), incomplete] {
            assert_refused(lacking, &["found no", "--instance-credentials"]);
        }
        assert_eq!(bucket.requests(), [""; 0]);
        assert_presents(launch.clone().arg("--instance-credentials").env(given, "given"), &bucket, "Bearer given");
        assert_eq!(instance.requests(), [""; 0]);

        assert_presents(launch.arg("--instance-credentials"), &bucket, "Bearer from-the-instance");
    }
}

#[test]
fn settings_that_do_not_fit_are_explained() {
    let (bucket, instance) = (Mock::answering(404, ""), Mock::answering(400, "no identity"));
    for launch in [azure(&bucket, &instance), google(&bucket, &instance)] {
        assert_refused(launch.clone().flag("--sse", "kms"), &["--sse", "S3 only"]);
        assert_refused(launch.arg("--instance-credentials"), &["cannot get credentials", "no identity"]);
    }
    let with_signature = format!("{}/?sig=secret", bucket.url());
    assert_refused(azure(&bucket, &instance).env("AZURE_STORAGE_ENDPOINT", with_signature), &["not a plain URL"]);
    assert_refused(google(&bucket, &instance).env("GOOGLE_APPLICATION_CREDENTIALS", "absent.json"), &["GOOGLE_*"]);
    assert_eq!(bucket.requests(), [""; 0]);
}

#[test]
fn aws_profiles_and_container_roles_need_no_flag() {
    let (bucket, folder) = (Mock::answering(404, ""), TempDir::new().unwrap());
    let launch = drill("s3://records").env("AWS_ENDPOINT_URL", bucket.url());
    let launch = launch.without("AWS_ACCESS_KEY_ID").without("AWS_SECRET_ACCESS_KEY");
    assert_refused(launch.clone(), &["found no AWS credentials", "--instance-credentials"]);

    let file = folder.path().join("credentials");
    fs::write(&file, "[default]\naws_access_key_id = OFPROFILE\naws_secret_access_key = dummy\n").unwrap();
    assert_presents(launch.clone().env("AWS_SHARED_CREDENTIALS_FILE", file.display()), &bucket, "OFPROFILE");

    let role =
        r#"{"AccessKeyId": "OFTASK", "SecretAccessKey": "a", "Token": "b", "Expiration": "2099-01-01T00:00:00Z"}"#;
    let container = Mock::answering(200, role);
    assert_presents(launch.env("AWS_CONTAINER_CREDENTIALS_FULL_URI", container.url()), &bucket, "OFTASK");
}

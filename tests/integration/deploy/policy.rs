//! The IAM policy, enforced by MinIO.

use std::fs;
use std::process::Command;

use crate::support::{Batch, Cluster, Launch, provided, repository, run};

pub fn shipped_policy(cluster: &Cluster) -> String {
    let policy = fs::read_to_string(repository("deploy/aws/iam-policy.json")).unwrap();
    // MinIO knows only the stricter form of the condition.
    policy.replace("example-bucket", &cluster.bucket).replace("IfExists", "")
}

fn under_the_policy(cluster: &Cluster, prefix: &str) -> Launch {
    let launch = cluster.launch().without("--create-bucket");
    with_policy(launch.flag("--bucket", format!("s3://{}/{prefix}", cluster.bucket)), &shipped_policy(cluster))
}

/// Gives a command temporary credentials that allow what the policy allows, and no more.
pub fn with_policy(launch: Launch, policy: &str) -> Launch {
    credentials_under(policy).into_iter().fold(launch, |launch, (name, value)| launch.env(name, value))
}

/// Those credentials, by the names of their variables.
pub fn credentials_under(policy: &str) -> [(&'static str, String); 3] {
    let user = format!("{}:{}", provided("AWS_ACCESS_KEY_ID"), provided("AWS_SECRET_ACCESS_KEY"));
    let answer = run(Command::new("curl")
        .args(["--disable", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:sts"])
        .args(["--user", &user, "--data", "Action=AssumeRole&Version=2011-06-15"])
        .args(["--data-urlencode", &format!("Policy={policy}"), &provided("VIRGA_TEST_S3")]))
    .success();
    let field = |name: &str| answer.split(['<', '>']).skip_while(|part| *part != name).nth(1).unwrap();
    [
        ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
        ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
        ("AWS_SESSION_TOKEN", "SessionToken"),
    ]
    .map(|(variable, name)| (variable, field(name).to_owned()))
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn it_allows_a_cluster_under_its_prefix_and_nowhere_else() {
    let cluster = Cluster::new();
    let neighbour = format!("s3://{}/neighbour", cluster.bucket);
    drop(cluster.launch().flag("--bucket", neighbour).flag("--metadata-schema", "neighbour").start());

    let launch = under_the_policy(&cluster, "virga");
    let writer = launch.clone().start();
    writer.client().create_topic("t", 1);
    assert_eq!(writer.client().produce("t", 0, Batch::of(["hello"])), Ok(0));
    writer.kill();
    assert_eq!(launch.start().client().fetch_values("t", 0), ["hello"]);

    let refused = under_the_policy(&cluster, "neighbour").flag("--metadata-schema", "neighbour").run();
    assert!(!refused.status.success() && refused.stderr.contains("denied"), "{refused:?}");
}

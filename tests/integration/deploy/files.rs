//! Files that cannot be run here, checked by tools that need no engine, cluster or account.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Launch, repository, run_with_input, tool};

/// Runs an installed tool in the repository, with none of the user's settings or credentials.
#[track_caller]
pub fn offline(program: &str, arguments: &str, input: &str) -> String {
    let home = TempDir::new().unwrap();
    let mut command = Command::new(tool(program));
    command.args(arguments.split(' ')).current_dir(repository("")).env_clear().env("HOME", home.path());
    command
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("DOCKER_HOST", format!("unix://{}/none", home.path().display()));
    let exit = run_with_input(&mut command, input.as_bytes());
    assert!(exit.status.success(), "{exit:#?}");
    exit.stdout
}

#[test]
#[ignore = "needs hadolint; run tests/run"]
fn the_dockerfile_is_clean() {
    offline("deploy/bin/hadolint", "deploy/Dockerfile", "");
}

#[test]
#[ignore = "needs Docker Compose; run tests/run"]
fn compose_advertises_the_ports_that_it_publishes() {
    for (more, s3) in [("", "minio"), (" -f localstack/compose.localstack.yaml", "localstack")] {
        let arguments = format!("-f localstack/compose.yaml{more} config --format json");
        let project: Value = serde_json::from_str(&offline("containers/bin/docker-compose", &arguments, "")).unwrap();
        assert!(project["services"]["s3"]["image"].as_str().unwrap().contains(s3));
        for zone in ["a", "b", "c"] {
            let agent = &project["services"][format!("agent-{zone}")];
            let (settings, port) = (&agent["environment"], &agent["ports"][0]);
            let (inside, outside) = (&port["target"], port["published"].as_str().unwrap());
            assert_eq!(settings["VIRGA_ZONE"], zone);
            assert_eq!(settings["VIRGA_ADVERTISE"], format!("agent-{zone}:9092"));
            assert_eq!(settings["VIRGA_LISTENER"], format!("host=0.0.0.0:{inside}=127.0.0.1:{outside}"));
        }
    }
}

#[test]
#[ignore = "needs kustomize and kubernetes-validate; run tests/run"]
fn the_manifests_fit_the_schemas_and_give_each_zone_its_own_objects() {
    let manifests = offline("containers/bin/kustomize", "build deploy/kubernetes", "");
    let verdicts = offline("deploy/bin/kubernetes-validate", "--strict --kubernetes-version 1.33 -", &manifests);
    // An object for which there is no schema only earns a warning.
    assert_eq!(verdicts.matches(" passed for ").count(), manifests.split("\n---\n").count(), "{verdicts}");

    for zone in ["a", "b", "c"] {
        let label = format!("topology.kubernetes.io/zone: us-east-1{zone}");
        for (kind, tie) in [
            ("Deployment", format!("nodeSelector: {label}")),
            ("Service", format!("selector: app.kubernetes.io/name: virga {label}")),
            ("PodDisruptionBudget", format!("matchLabels: app.kubernetes.io/name: virga {label}")),
            ("HorizontalPodAutoscaler", format!("kind: Deployment name: virga-{zone}")),
        ] {
            let objects = manifests.split("\n---\n").filter(|object| object.contains(&format!("\nkind: {kind}\n")));
            let tied = objects.filter(|object| object.split_whitespace().collect::<Vec<_>>().join(" ").contains(&tie));
            assert_eq!(tied.count(), 1, "{kind} with {tie}");
        }
    }
}

#[test]
#[ignore = "needs botocore and parliament; run tests/run"]
fn the_task_definition_and_the_policy_are_valid() {
    offline("deploy/bin/python", "-B tests/tools/validate_aws.py deploy/aws", "");
}

#[test]
fn every_setting_exists() {
    let help = Launch::new(&["agent", "--help"]).run().success();
    let names = |text: &str, pattern: &str| -> BTreeSet<String> {
        Regex::new(pattern).unwrap().find_iter(text).map(|name| name.as_str().into()).collect()
    };
    let (variable, flag) = ("VIRGA_[A-Z][A-Z_]*", "--[a-z][a-z-]*");
    let mut known = &names(&help, variable) | &names(&help, flag);
    known.insert("VIRGA_TOOLS".into());

    let mut used = BTreeSet::new();
    let mut paths: Vec<PathBuf> = ["deploy", "localstack", "docs/deploying.md"].map(repository).into();
    while let Some(path) = paths.pop() {
        if path.is_file() {
            let text = fs::read_to_string(&path).unwrap().replace("\\\n", "");
            used.extend(names(&text, variable));
            used.extend(names(&text, r#"virga"? agent .*"#).iter().flat_map(|command| names(command, flag)));
        } else if !path.ends_with("services") {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        }
    }
    assert!(["VIRGA_PEER_LISTEN", "--zone"].iter().all(|name| used.contains(*name)), "{used:?}");
    assert_eq!(&used - &known, BTreeSet::new());
}

//! The Kubernetes manifests with their TLS component turned on.

use std::fs;
use std::process::Command;

use regex::Regex;
use tempfile::TempDir;

use super::files::offline;
use crate::login::tls::https;
use crate::support::certificates::Authority;
use crate::support::{Dev, repository, run};

#[test]
#[ignore = "needs kustomize and kubernetes-validate; run tests/run"]
fn an_agent_with_its_settings_answers_its_probes() {
    let copy = TempDir::new().unwrap();
    run(Command::new("cp").arg("-r").arg(repository("deploy/kubernetes/.")).arg(copy.path())).success();
    let file = copy.path().join("kustomization.yaml");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("# components:", "components:")).unwrap();
    let manifests = offline("containers/bin/kustomize", &format!("build {}", copy.path().display()), "");
    offline("deploy/bin/kubernetes-validate", "--strict --kubernetes-version 1.33 -", &manifests);

    let words = manifests.split_whitespace().collect::<Vec<_>>().join(" ");
    let found = |pattern: &str| {
        Vec::from_iter(Regex::new(pattern).unwrap().captures_iter(&words).map(|found| found[1].to_owned()))
    };
    // A certificate cannot name the pods' addresses, which nobody knows beforehand.
    assert_eq!(found(r"VIRGA_ADVERTISE value: (\S+)"), ["a", "b", "c"].map(|it| format!("virga-{it}.virga.svc:9092")));
    let paths = found(r"httpGet: path: (\S+) port: http scheme: HTTPS");
    assert_eq!((paths.len(), words.matches("httpGet:").count()), (9, 9));

    let authority = Authority::new();
    let identity = authority.issue("agent");
    let agent = Dev::new()
        .launch()
        .env("VIRGA_SECURITY_PROTOCOL", &found(r"VIRGA_SECURITY_PROTOCOL: (\S+)")[0])
        .env("VIRGA_TLS_CERT", identity.certificate.display())
        .env("VIRGA_TLS_KEY", identity.key.display())
        // The kubelet has no certificate to show.
        .env("VIRGA_TLS_CLIENT_CA", authority.file().display())
        .start();
    for path in paths {
        assert_eq!(https(&agent, &authority, None, &path, ""), Some(200), "{path}");
    }
}

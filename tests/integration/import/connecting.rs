//! Every way of reaching a source, and what is said when it fails.

use std::fs;
use std::process::Command;

use p12_keystore::{Certificate, KeyStore, KeyStoreEntry, PrivateKey, PrivateKeyChain};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;

use super::*;
use crate::schemas::{Rest, schema};
use crate::support::certificates::{Authority, Identity};
use crate::support::login::{ADMIN, ADMIN_PASSWORD};
use crate::support::{Batch, run};

/// Gives one agent a source for each file, and checks them all. With a cause, the check must fail for it.
#[track_caller]
fn check_all(cases: &[(String, Option<&str>)]) {
    let folder = TempDir::new().unwrap();
    let mut launch = Dev::new().launch();
    for (number, (text, _)) in cases.iter().enumerate() {
        let file = folder.path().join(number.to_string());
        fs::write(&file, text).unwrap();
        launch = launch.arg(&format!("--source=s{number}={}", file.display()));
    }
    let agent = launch.start();
    for (number, (text, cause)) in cases.iter().enumerate() {
        let exit = import(&agent, &format!("check s{number} --topics none --json"));
        match cause {
            Some(cause) => assert!(exit.status.code() == Some(1) && exit.stderr.contains(cause), "{text}: {exit:?}"),
            None => assert!(exit.stdout.contains("cluster_id"), "{text}: {exit:?}"),
        }
        assert!(!format!("{exit:?}{}", agent.log()).contains("secret"), "{exit:?}");
    }
}

fn sasl(address: SocketAddr, protocol: &str, mechanism: &str, (user, password): (&str, &str)) -> String {
    format!(
        "bootstrap.servers={address}\nsecurity.protocol={protocol}\nsasl.mechanism={mechanism}\n\
         sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required \\\n  \
         username=\"{user}\" password=\"{password}\";\n"
    )
}

#[test]
fn passwords_work_over_tls_and_each_mistake_names_its_cause() {
    let (authority, other) = (Authority::new(), Authority::new());
    let source = Dev::new().launch().with_logins().with_tls("SASL_SSL", &authority.issue("broker")).start();
    let trust = |authority: &Authority| {
        format!("ssl.truststore.type=PEM\nssl.truststore.location={}\n", authority.file().display())
    };
    let login = |mechanism, password| sasl(source.kafka, "SASL_SSL", mechanism, (ADMIN, password));
    let by_name = login("PLAIN", ADMIN_PASSWORD).replace("127.0.0.1", "localhost") + &trust(&authority);
    check_all(&[
        (login("PLAIN", ADMIN_PASSWORD) + &trust(&authority), None),
        (login("SCRAM-SHA-256", ADMIN_PASSWORD) + &trust(&authority), None),
        (
            login("SCRAM-SHA-512", ADMIN_PASSWORD).replace("servers=", &format!("servers={},", free_address()))
                + &trust(&authority),
            None,
        ),
        (by_name.clone() + "ssl.endpoint.identification.algorithm=", None),
        (by_name, Some("not valid for name")),
        (
            login("PLAIN", ADMIN_PASSWORD) + &trust(&other) + "ssl.endpoint.identification.algorithm=",
            Some("TLS handshake"),
        ),
        (login("SCRAM-SHA-512", "a wrong secret") + &trust(&authority), Some("refused the login")),
        (sasl(source.kafka, "SASL_PLAINTEXT", "PLAIN", (ADMIN, ADMIN_PASSWORD)), Some("security.protocol")),
        (
            format!("bootstrap.servers={}\nsecurity.protocol=SSL\n{}", source.kafka, trust(&authority)),
            Some("security.protocol"),
        ),
        (format!("bootstrap.servers={}", source.http), Some("security.protocol")),
        (format!("bootstrap.servers={}", free_address()), Some("cannot connect to")),
    ]);
}

#[test]
fn a_registry_is_read_over_tls_with_a_store_of_its_own() {
    let (authority, other, dev) = (Authority::new(), Authority::new(), Dev::new());
    let source = dev.start();
    assert_eq!(Rest::of(&source).register("s", &schema("AVRO", r#""int""#)), Ok(1));
    source.terminate();
    let source = dev.launch().with_tls("SSL", &authority.issue("broker")).without("--http-security-protocol").start();
    let trusting = |of_registry: &Authority| {
        let more = format!(
            "security.protocol=SSL\nssl.truststore.location={}\n\
             schema.registry.url=https://{}\nschema.registry.ssl.truststore.location={}\n",
            authority.file().display(),
            source.http,
            of_registry.file().display()
        );
        Source::new(source.kafka, &more).dev()
    };
    let check = import(&trusting(&other), "check old");
    assert!(check.stdout.contains("invalid peer certificate"), "{check:?}");
    let agent = trusting(&authority);
    import(&agent, "start old").success();
    eventually("the schema is here", || agent.status("/schemas/ids/1") == 200);
}

fn pkcs12(identity: &Identity, password: &str) -> Vec<u8> {
    let key = PrivateKey::from_der(PrivateKeyDer::from_pem_file(&identity.key).unwrap().secret_der()).unwrap();
    let certificate = Certificate::from_der(&CertificateDer::from_pem_file(&identity.certificate).unwrap()).unwrap();
    let mut store = KeyStore::new();
    store.add_entry("own", KeyStoreEntry::PrivateKeyChain(PrivateKeyChain::new(vec![1], key, [certificate])));
    store.writer(password).encryption_iterations(10).mac_iterations(10).write().unwrap()
}

#[test]
#[ignore = "needs a JDK; run tests/run"]
fn a_certificate_may_come_from_pkcs12_from_pem_files_or_from_the_properties() {
    let (authority, folder) = (Authority::new(), TempDir::new().unwrap());
    let launch = Dev::new().launch().with_tls("SSL", &authority.issue("broker"));
    let source = launch.flag("--tls-client-ca", authority.file().display()).start();
    let (own, [keys, trusted]) =
        (authority.issue("importer"), ["keys", "trusted"].map(|name| folder.path().join(name)));
    fs::write(&keys, pkcs12(&own, "a secret")).unwrap();
    let mut keytool = Command::new("keytool");
    keytool.args(["-importcert", "-noprompt", "-storetype", "PKCS12", "-storepass", "a secret", "-keystore"]);
    run(keytool.arg(&trusted).arg("-file").arg(authority.file())).success();

    let start = format!("bootstrap.servers={}\nsecurity.protocol=SSL\n", source.kafka);
    let trust = format!("{start}ssl.truststore.location={}\nssl.truststore.password=a secret\n", trusted.display());
    let stores = format!("{trust}ssl.keystore.location={}\nssl.keystore.password=a secret\n", keys.display());
    let [ca, certificate, key] = [authority.file(), own.certificate, own.key];
    let files = [("ca", &ca), ("certificate", &certificate), ("key", &key)];
    let files = files.map(|(name, file)| format!("ssl.{name}.location={}\n", file.display()));
    let inline =
        [("truststore.certificates", &ca), ("keystore.certificate.chain", &certificate), ("keystore.key", &key)];
    let inline = inline.map(|(name, file)| {
        format!("ssl.{name}={}\n", fs::read_to_string(file).unwrap().trim().replace('\n', " \\\n "))
    });
    check_all(&[
        (stores.clone(), None),
        (start.clone() + &files.concat(), None),
        (start + &inline.concat(), None),
        (trust, Some("wants a certificate")),
    ]);

    let mistaken = Source::new(source.kafka, &stores.replace("keystore.password=a", "keystore.password=no"));
    let exit = mistaken.given_to(Dev::new().launch()).run();
    assert!(
        exit.stderr.contains("the password for ssl.keystore.location is wrong") && !exit.stderr.contains("secret"),
        "{exit:?}"
    );
}

#[test]
#[ignore = "needs Apache Kafka; run tests/run"]
fn kafka_takes_a_scram_login_and_each_missing_right_is_named() {
    let Estate { kafka, logins } = Estate::shared();
    let mut old = kafka.client();
    old.create_topic("guarded", 1);
    old.await_leaders("guarded", 1);
    old.produce("guarded", 0, Batch::of(["a"])).unwrap();
    old.create_user("importer", "a secret");
    old.create_acls(&["allow User:importer describe topic guarded"]);
    let file = sasl(*logins, "SASL_PLAINTEXT", "SCRAM-SHA-256", ("importer", "a secret"));
    let agent = Source::new(logins, &file).dev();
    let await_problem = |problem| eventually(problem, || import(&agent, "check old").stdout.contains(problem));
    await_problem("topics: guarded: the source's user lacks DescribeConfigs on it");
    await_problem("groups may be hidden too: the source's user lacks Describe on the cluster");
    old.create_acls(&["allow User:importer describe-configs topic guarded"]);
    await_problem("guarded-0: the source's user lacks Read on the topic");

    import(&agent, "start old").success();
    await_status(&agent, "/failures", "cannot read guarded-0: the source's user lacks Read on the topic");
    eventually("the stall is reported", || agent.metric("virga_stalled_seconds", &[("duty", "import")]) > 0.0);
    old.create_acls(&["allow User:importer read topic guarded"]);
    assert_eq!(assert_same(&mut old, &mut agent.client(), "guarded", 0).len(), 1);
    eventually("the stall is over", || agent.metric("virga_stalled_seconds", &[("duty", "import")]) == 0.0);
    check_all(&[
        (file.replace("256", "512"), Some("but SCRAM-SHA-256")),
        (file.replace("a secret", "no secret"), Some("refused")),
    ]);
}

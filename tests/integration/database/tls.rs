//! TLS to PostgreSQL.

use std::fs;
use std::path::Path;

use super::{assert_refused, assert_serves};
use crate::support::{Cluster, PrivatePostgres, postgres_tool, run};

/// Makes `NAME.crt` and `NAME.key`.
fn certify(folder: &Path, name: &str, options: &str) {
    let request = format!(
        "req -x509 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} -out {name}.crt -keyout {name}.key"
    );
    let words = request.split_whitespace().chain(options.split_whitespace());
    run(postgres_tool("openssl").args(words).current_dir(folder)).success();
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn the_server_is_verified_as_sslmode_says() {
    let mut server = PrivatePostgres::new(&[]);
    let (cluster, folder) = (Cluster::on(server.database()), server.folder().to_owned());
    let launch = |host: &str, query: &str| {
        let mut url = cluster.database.url();
        url.set_host(Some(host)).unwrap();
        url.set_query(Some(&query.replace("cert=", &format!("cert={}/", folder.display()))));
        cluster.launch().flag("--metadata", url)
    };
    assert_refused(launch("localhost", "sslmode=require"), &["does not support TLS", "sslmode"]);

    certify(&folder, "ca", "");
    certify(&folder, "stranger", "");
    let leaf = "-addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
    certify(&folder, "server", &format!("-CA ca.crt -CAkey ca.key {leaf}"));
    // Whatever is served from here on came through TLS.
    fs::write(folder.join("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 scram-sha-256").unwrap();
    server.stop();
    server.start(&["ssl=on", "ssl_cert_file=../server.crt", "ssl_key_file=../server.key"]);

    let pem = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    let writer = launch("localhost", "sslmode=verify-full&sslrootcert=ca.crt").start();
    for reader in [
        launch("127.0.0.1", "sslmode=verify-ca&sslrootcert=ca.crt"),
        launch("127.0.0.1", "sslmode=require"),
        launch("localhost", "sslmode=verify-full").env("PGSSLROOTCERT", pem("ca.crt")),
    ] {
        assert_serves(&writer, &reader.start());
    }

    for wrong in [
        launch("localhost", "sslmode=verify-full&sslrootcert=stranger.crt"),
        launch("localhost", "sslmode=verify-full"),
        launch("localhost", "sslmode=require&sslrootcert=stranger.crt"),
        launch("localhost", "sslmode=require").env("PGSSLROOTCERT", pem("stranger.crt")),
        launch("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.crt"),
    ] {
        assert_refused(wrong, &["invalid peer certificate", "check sslmode and sslrootcert"]);
    }
    assert_refused(launch("localhost", "sslmode=disable"), &["no encryption", "sslmode"]);
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_version_1_certificate_is_named_with_the_way_round() {
    let mut server = PrivatePostgres::new(&[]);
    let cluster = Cluster::on(server.database());
    certify(server.folder(), "server", "-x509v1 -config /dev/null");
    server.stop();
    server.start(&["ssl=on", "ssl_cert_file=../server.crt", "ssl_key_file=../server.key"]);
    assert_refused(cluster.launch(), &["X.509 version 1", "version 3", "sslmode=disable"]);
    let agent = cluster.launch().flag("--metadata", format!("{}?sslmode=disable", cluster.database.url()));
    let agent = agent.env("PGCHANNELBINDING", "require").start();
    assert!(agent.log().contains("PGCHANNELBINDING has no effect"), "{}", agent.log());
}

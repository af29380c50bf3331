//! IAM tokens, against a mock of RDS's login and an independent signer.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::process::Command;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::{assert_refused, assert_serves};
use crate::support::certificates::Authority;
use crate::support::{Cluster, Launch, PrivatePostgres, eventually, run, tool};

const FLAG: &str = "--metadata-rds-iam";
const USER: &str = "an agent+1@example";

/// Prints the token for a port and a user, as of a given time.
const BOTOCORE: &str = "
import datetime, sys, botocore.auth, botocore.session
botocore.auth.get_current_datetime = lambda: datetime.datetime.strptime(sys.argv[3], '%Y%m%dT%H%M%SZ')
print(botocore.session.Session().create_client('rds').generate_db_auth_token('127.0.0.1', int(sys.argv[1]), sys.argv[2]))
";

type Tokens = Arc<Mutex<Vec<String>>>;

/// Like RDS, it takes TLS and then asks for a plain password. It notes that, and relays to a server that trusts all.
async fn log_in(mut client: TcpStream, tls: TlsAcceptor, server: SocketAddr, tokens: Tokens) -> io::Result<()> {
    const ASK_FOR_PLAIN_PASSWORD: &[u8] = b"R\0\0\0\x08\0\0\0\x03";
    client.set_nodelay(true)?;
    let _request_for_tls = message(&mut client).await?;
    client.write_all(b"S").await?;
    let mut client = tls.accept(client).await?;
    let startup = message(&mut client).await?;
    client.write_all(ASK_FOR_PLAIN_PASSWORD).await?;
    let _kind = client.read_u8().await?;
    let password = message(&mut client).await?;
    tokens.lock().push(String::from_utf8_lossy(&password).trim_end_matches('\0').into());

    let mut server = TcpStream::connect(server).await?;
    server.set_nodelay(true)?;
    server.write_u32(startup.len() as u32 + 4).await?;
    server.write_all(&startup).await?;
    copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn message(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let mut body = vec![0; from.read_u32().await? as usize - 4];
    from.read_exact(&mut body).await.map(|_| body)
}

fn parts(token: &str) -> (String, BTreeMap<String, String>) {
    let (place, query) = token.trim().split_once('?').unwrap();
    (place.into(), url::form_urlencoded::parse(query.as_bytes()).into_owned().collect())
}

#[test]
#[ignore = "needs PostgreSQL, MinIO and botocore; run tests/run"]
fn each_connect_signs_the_token_that_botocore_would() {
    let server = PrivatePostgres::new(&[]);
    let cluster = Cluster::on(server.database());
    cluster.sql(&format!("CREATE USER \"{USER}\" SUPERUSER"));
    std::fs::write(server.folder().join("data/pg_hba.conf"), "host all all 127.0.0.1/32 trust").unwrap();
    cluster.sql("SELECT pg_reload_conf()");

    let (runtime, tokens, authority) = (Runtime::new().unwrap(), Tokens::default(), Authority::new());
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let (port, noted, behind) = (listener.local_addr().unwrap().port(), tokens.clone(), cluster.database.address());
    let tls = TlsAcceptor::from(authority.issue("rds").server());
    runtime.spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(log_in(client, tls.clone(), behind, noted.clone()));
        }
    });
    let mut url: Url = format!("postgres://127.0.0.1:{port}{}", cluster.database.url().path()).parse().unwrap();
    url.set_username(USER).unwrap();
    let through_mock = |launch: Launch| launch.flag("--metadata", &url).arg(FLAG);

    let agent = through_mock(cluster.launch()).start();
    assert_serves(&agent, &agent);
    let signed_at = |token: &String| parts(token).1["X-Amz-Date"].clone();
    let first = signed_at(&tokens.lock()[0]);
    eventually("a later connect has a newer token", || {
        cluster.sql(&format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '{USER}'"));
        tokens.lock().iter().any(|token| signed_at(token) > first)
    });
    agent.kill();

    let temporary = [
        ("AWS_ACCESS_KEY_ID", "ASIAEXAMPLE"),
        ("AWS_SECRET_ACCESS_KEY", "dummy/secret"),
        ("AWS_SESSION_TOKEN", "a+b/c=="),
        ("AWS_REGION", "eu-west-1"),
        ("AWS_DEFAULT_REGION", "eu-west-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    let format = through_mock(Launch::new(&["format"]));
    temporary.iter().fold(format, |launch, (name, value)| launch.env(name, value)).run().success();
    let token = tokens.lock().iter().rfind(|token| token.contains("ASIAEXAMPLE")).unwrap().clone();
    let mut python = Command::new(tool("localstack/bin/python"));
    // Its native signer would take no notice of the time that is given.
    python.env_clear().env("BOTO_DISABLE_CRT", "true").envs(temporary).args([
        "-c",
        BOTOCORE,
        &port.to_string(),
        USER,
        &signed_at(&token),
    ]);
    assert_eq!(parts(&token), parts(&run(&mut python).success()));
}

#[test]
#[ignore = "needs PostgreSQL and MinIO; run tests/run"]
fn a_token_is_never_sent_without_tls() {
    let cluster = Cluster::new();
    let launch = || cluster.launch().arg(FLAG);
    assert_refused(launch(), &["does not support TLS"]);
    assert_refused(launch().env("PGSSLMODE", "disable"), &["needs TLS"]);
    assert_refused(launch().flag("--metadata-password-file", "file"), &["only one"]);
    assert_refused(launch().without("AWS_ACCESS_KEY_ID"), &["no AWS credentials", FLAG]);
}

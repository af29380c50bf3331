//! Servers that want the bucket in the host's name, or have a private certificate authority.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

use super::credentials::drill;
use super::renewal::with_web_identity;
use crate::database::assert_refused;
use crate::support::Mock;
use crate::support::certificates::Authority;

const ASSUMED: &str = "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
    <AccessKeyId>a</AccessKeyId><SecretAccessKey>b</SecretAccessKey><SessionToken>c</SessionToken>\
    <Expiration>2099-01-01T00:00:00Z</Expiration>\
    </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>";

/// The mock is named as the HTTP proxy, so it sees the whole URL and no name is looked up.
#[test]
fn the_bucket_is_named_in_the_host_on_request() {
    let proxy = Mock::answering(404, "");
    let launch =
        drill("s3://records/p").env("AWS_ENDPOINT_URL", "http://s3.localhost:1").env("HTTP_PROXY", proxy.url());
    for (style, url) in [("virtual", "records.s3.localhost:1/p/cluster"), ("path", "s3.localhost:1/records/p/cluster")]
    {
        assert_refused(launch.clone().flag("--s3-addressing", style), &["holds no cluster"]);
        let last = proxy.requests().pop().unwrap();
        assert!(last.starts_with(&format!("GET http://{url}")), "{last}");
    }
    assert_refused(launch.env("AWS_USE_FIPS_ENDPOINT", "yes"), &["AWS_USE_FIPS_ENDPOINT", "true or false"]);
}

/// Answers a POST as STS does, and anything else as an empty bucket does.
fn answer(socket: TcpStream, config: Arc<ServerConfig>) -> io::Result<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(config).unwrap(), socket));
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.read_exact(&mut vec![0; length.unwrap_or(0)])?;
    let (status, body) = if head.starts_with("POST ") { ("200 OK", ASSUMED) } else { ("404 Not Found", "") };
    write!(stream.get_mut(), "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}

#[test]
fn a_private_authority_is_trusted_for_the_bucket_and_for_sts() {
    let (authority, folder) = (Authority::new(), TempDir::new().unwrap());
    let (listener, config) = (TcpListener::bind("127.0.0.1:0").unwrap(), authority.issue("s3").server());
    let launch = drill("s3://records").env("AWS_ENDPOINT_URL", format!("https://{}", listener.local_addr().unwrap()));
    thread::spawn(move || listener.incoming().flatten().for_each(|socket| _ = answer(socket, config.clone())));
    let save = |name: &str, text: String| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let (other, pem) = (Authority::new(), fs::read_to_string(authority.file()).unwrap());
    let both = fs::read_to_string(other.file()).unwrap() + &pem;
    let bundle = save("from-windows.pem", format!("\u{feff}{}", both.replace('\n', "\r\n")));
    let profile = save("config", format!("[default]\nca_bundle = {bundle}\n"));

    let pod = with_web_identity(launch.clone(), &folder);
    assert_refused(pod.clone().env("AWS_CA_BUNDLE", &bundle), &["holds no cluster"]);
    assert_refused(pod.clone().env("AWS_CONFIG_FILE", profile), &["holds no cluster"]);
    assert_refused(pod, &["cannot get credentials", "certificate"]);
    assert_refused(launch.clone().env("AWS_CA_BUNDLE", other.file().display()), &["UnknownIssuer", "AWS_CA_BUNDLE"]);

    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for file in ["absent".into(), save("empty", String::new()), save("damaged", pem + damaged)] {
        assert_refused(launch.clone().env("AWS_CA_BUNDLE", file), &["AWS_CA_BUNDLE", "PEM file"]);
    }
}

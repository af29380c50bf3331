//! One connection to one broker of a source, with one request at a time. After an error it must be dropped.

use std::collections::BTreeMap;
use std::io;
use std::ops::RangeInclusive;

use anyhow::{Context, anyhow, bail, ensure};
use bytes::{BufMut, Bytes, BytesMut};
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ResponseHeader};
use kafka_protocol::protocol::{HeaderVersion, Request};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::pure::decode::decode;
use crate::pure::limits::{SOURCE_CALL, SOURCE_CONNECT, SOURCE_FRAME_BYTES};
use crate::pure::request;
use crate::runtime::budget::{Budget, Reservation};
use crate::services::import::Source;

/// The name by which the source's quotas and logs know an import.
const CLIENT_ID: &str = "virga-import";

/// A broker that wants TLS, a certificate or a login closes the connection by this request at the latest.
const FIRST_REQUESTS: i32 = 2;

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub struct Connection {
    pub address: String,
    stream: Box<dyn Stream>,
    versions: BTreeMap<i16, RangeInclusive<i16>>,
    correlation_id: i32,
}

impl Connection {
    pub async fn open(source: &Source, address: &str) -> anyhow::Result<Connection> {
        let stream = timeout(SOURCE_CONNECT, connect(source, address)).await;
        let stream = stream.map_err(|_| anyhow!("cannot connect to {address}: it does not answer"))??;
        let mut connection =
            Connection { address: address.into(), stream, versions: BTreeMap::new(), correlation_id: 0 };
        let offered = connection.call(0, &ApiVersionsRequest::default()).await?.api_keys;
        connection.versions = offered.iter().map(|it| (it.api_key, it.min_version..=it.max_version)).collect();
        if let Some(login) = &source.login {
            connection.sign_in(login).await?;
        }
        Ok(connection)
    }

    /// The newest of the `wanted` versions of a request that the broker has.
    pub fn version<R: Request>(&self, wanted: RangeInclusive<i16>) -> anyhow::Result<i16> {
        let offered = self.versions.get(&R::KEY);
        let version = wanted.rev().find(|version| offered.is_some_and(|offered| offered.contains(version)));
        version.with_context(|| format!("{} has no version of {} that Virga can use", self.address, name::<R>()))
    }

    pub async fn call<R: Request>(&mut self, version: i16, request: &R) -> anyhow::Result<R::Response> {
        Ok(self.call_within(&[], version, request).await?.0)
    }

    /// Reads the answer only once each of the `budgets` has room for it.
    pub async fn call_within<R: Request>(
        &mut self,
        budgets: &[Budget],
        version: i16,
        request: &R,
    ) -> anyhow::Result<(R::Response, Reservation)> {
        self.correlation_id = self.correlation_id.wrapping_add(1);
        let frame = request::frame(request, version, CLIENT_ID, self.correlation_id)?;
        let exchange = async {
            self.stream.write_all(&frame).await?;
            self.stream.flush().await?;
            self.stream.read_u32().await
        };
        let size = in_time(exchange).await.map_err(|error| self.broken(&error))? as usize;
        if size > SOURCE_FRAME_BYTES {
            bail!("{} does not answer in Kafka's protocol; check its port and security.protocol", self.address);
        }
        let mut memory = Reservation::default();
        for budget in budgets {
            memory.absorb(budget.reserve(size).await);
        }
        let mut answer = in_time(read(&mut self.stream, size)).await.map_err(|error| self.broken(&error))?;
        let header: Option<ResponseHeader> = decode(&mut answer, R::Response::header_version(version));
        ensure!(
            header.is_some_and(|header| header.correlation_id == self.correlation_id),
            "{} answered another request than the one that it was asked",
            self.address
        );
        let response = decode(&mut answer, version);
        let response = response
            .with_context(|| format!("the answer of {} to {} is malformed or too long", self.address, name::<R>()))?;
        Ok((response, memory))
    }

    fn broken(&self, error: &io::Error) -> anyhow::Error {
        let is_early = self.correlation_id <= FIRST_REQUESTS;
        let advice = if is_early { "; check security.protocol, and whether it wants a certificate" } else { "" };
        match error.kind() {
            io::ErrorKind::UnexpectedEof => anyhow!("{} closed the connection{advice}", self.address),
            _ => anyhow!("the connection to {} failed: {error}{advice}", self.address),
        }
    }
}

async fn connect(source: &Source, address: &str) -> anyhow::Result<Box<dyn Stream>> {
    let socket = TcpStream::connect(address).await.map_err(|error| anyhow!("cannot connect to {address}: {error}"))?;
    socket.set_nodelay(true)?;
    let Some(config) = &source.tls else { return Ok(Box::new(socket)) };
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned()).with_context(|| format!("no certificate can name {host:?}"))?;
    let stream = TlsConnector::from(config.clone()).connect(name, socket).await.map_err(|error| {
        anyhow!("the TLS handshake with {address} failed: {error}; check security.protocol and the ssl settings")
    })?;
    Ok(Box::new(stream))
}

async fn read(stream: &mut Box<dyn Stream>, size: usize) -> io::Result<Bytes> {
    let mut frame = BytesMut::with_capacity(size).limit(size);
    while frame.has_remaining_mut() {
        if stream.read_buf(&mut frame).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(frame.into_inner().freeze())
}

async fn in_time<T>(work: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    timeout(SOURCE_CALL, work).await.map_err(|_| io::Error::new(io::ErrorKind::TimedOut, "it does not answer"))?
}

fn name<R: Request>() -> String {
    ApiKey::try_from(R::KEY).map_or_else(|()| R::KEY.to_string(), |key| format!("{key:?}"))
}

//! Connecting to the addresses that live agents advertise, as a client or a peer would.

use anyhow::ensure;
use futures::future::{OptionFuture, join_all};
use futures::{StreamExt, stream};
use kafka_protocol::messages::MetadataRequest;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::pure::limits::{DOCTOR_PARALLEL_PROBES, DOCTOR_PROBE_TIMEOUT};
use crate::pure::request;
use crate::runtime::duties::Stall;
use crate::services::cluster::Heartbeat;

/// The oldest version of Metadata whose response has the cluster's id.
const METADATA_VERSION: i16 = 2;

/// What came of probing one agent's addresses.
pub struct AgentProbes {
    pub is_healthy: bool,
    /// `None` if its heartbeat does not say.
    pub stalls: Option<Vec<Stall>>,
    pub probes: Vec<Probe>,
}

pub struct Probe {
    /// `None` for the peer port.
    pub listener: Option<String>,
    pub address: String,
    pub answer: Answer,
}

pub enum Answer {
    /// It answered as a member of this cluster.
    Ours,
    /// It answered as a broker of another cluster.
    Stranger,
    /// It takes connections, and does not say who it is: it may want TLS or a login first.
    Open,
    Closed(String),
}

/// A registration that cannot be read gives no probes.
pub async fn probe_all(registrations: &[String], cluster: &str) -> Vec<AgentProbes> {
    let probe_agent = async |registration: &String| {
        let Ok(Heartbeat { registration, stalls }) = serde_json::from_str(registration) else {
            return AgentProbes { is_healthy: true, stalls: None, probes: Vec::new() };
        };
        let listeners = registration.endpoints.into_iter().map(|(name, endpoint)| (Some(name), endpoint.to_string()));
        let probes = listeners.chain(registration.peer.map(|peer| (None, peer))).map(async |(listener, address)| {
            let answer = probe(&address, listener.is_some().then_some(cluster)).await;
            Probe { listener, address, answer }
        });
        AgentProbes { is_healthy: registration.is_healthy, stalls, probes: join_all(probes).await }
    };
    stream::iter(registrations).map(probe_agent).buffered(DOCTOR_PARALLEL_PROBES).collect().await
}

/// A Kafka port is asked whether it belongs to `cluster`.
async fn probe(address: &str, cluster: Option<&str>) -> Answer {
    let mut socket = match timeout(DOCTOR_PROBE_TIMEOUT, TcpStream::connect(address)).await {
        Ok(Ok(socket)) => socket,
        Ok(Err(error)) => return Answer::Closed(error.to_string()),
        Err(_) => return Answer::Closed("no answer came in time".into()),
    };
    match OptionFuture::from(cluster.map(|_| timeout(DOCTOR_PROBE_TIMEOUT, cluster_id(&mut socket)))).await {
        Some(Ok(Ok(id))) if Some(&*id) == cluster => Answer::Ours,
        Some(Ok(Ok(_))) => Answer::Stranger,
        _ => Answer::Open,
    }
}

async fn cluster_id(socket: &mut TcpStream) -> anyhow::Result<String> {
    let correlation_id = rand::random();
    let no_topics = MetadataRequest::default().with_topics(Some(Vec::new()));
    socket.write_all(&request::frame(&no_topics, METADATA_VERSION, "virga-doctor", correlation_id)?).await?;

    // The response is read by hand. Any server may be at this address, and the library's decoder would allocate memory
    // for whatever count it claims.
    let (_size, echoed) = (socket.read_i32().await?, socket.read_i32().await?);
    ensure!(echoed == correlation_id, "not a Kafka broker");
    for _broker in 0..socket.read_i32().await? {
        let (_node, _host) = (socket.read_i32().await?, read_string(socket).await?);
        let (_port, _rack) = (socket.read_i32().await?, read_string(socket).await?);
    }
    read_string(socket).await
}

async fn read_string(socket: &mut TcpStream) -> anyhow::Result<String> {
    let mut bytes = vec![0; socket.read_i16().await?.try_into().unwrap_or(0)];
    socket.read_exact(&mut bytes).await?;
    Ok(String::from_utf8(bytes)?)
}

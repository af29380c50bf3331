//! Connecting to the addresses that live agents advertise, as a client or a peer would.

use anyhow::ensure;
use futures::future::{OptionFuture, join_all};
use futures::{StreamExt, stream};
use kafka_protocol::messages::{MetadataRequest, RequestHeader};
use kafka_protocol::protocol::{Encodable, HeaderVersion, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::pure::limits::{DOCTOR_KNOCK, DOCTOR_VISITS};
use crate::services::cluster::Card;

/// The first that has the cluster's id.
const METADATA_VERSION: i16 = 2;

/// What came of knocking at one agent's addresses.
pub struct Visit {
    pub is_fit: bool,
    pub doors: Vec<Door>,
}

pub struct Door {
    /// `None` for the peer port.
    pub listener: Option<String>,
    pub address: String,
    pub answer: Answer,
}

pub enum Answer {
    /// As a member of this cluster.
    Ours,
    /// As a broker of another.
    Stranger,
    /// It takes connections, and does not say who it is: it may want TLS or a login first.
    Open,
    Closed(String),
}

/// A card that cannot be read gives a visit without doors.
pub async fn visit_all(cards: &[String], cluster: &str) -> Vec<Visit> {
    let visit = async |card: &String| {
        let Ok(card) = serde_json::from_str::<Card>(card) else { return Visit { is_fit: true, doors: Vec::new() } };
        let listeners = card.endpoints.into_iter().map(|(name, endpoint)| (Some(name), endpoint.to_string()));
        let doors = listeners.chain(card.peer.map(|peer| (None, peer))).map(async |(listener, address)| {
            let answer = knock(&address, listener.is_some().then_some(cluster)).await;
            Door { listener, address, answer }
        });
        Visit { is_fit: card.is_fit, doors: join_all(doors).await }
    };
    stream::iter(cards).map(visit).buffered(DOCTOR_VISITS).collect().await
}

/// A Kafka port is asked whether it belongs to `cluster`.
async fn knock(address: &str, cluster: Option<&str>) -> Answer {
    let mut socket = match timeout(DOCTOR_KNOCK, TcpStream::connect(address)).await {
        Ok(Ok(socket)) => socket,
        Ok(Err(error)) => return Answer::Closed(error.to_string()),
        Err(_) => return Answer::Closed("no answer came in time".into()),
    };
    match OptionFuture::from(cluster.map(|_| timeout(DOCTOR_KNOCK, cluster_id(&mut socket)))).await {
        Some(Ok(Ok(id))) if Some(&*id) == cluster => Answer::Ours,
        Some(Ok(Ok(_))) => Answer::Stranger,
        _ => Answer::Open,
    }
}

async fn cluster_id(socket: &mut TcpStream) -> anyhow::Result<String> {
    let correlation_id = rand::random();
    let header = RequestHeader::default()
        .with_request_api_key(MetadataRequest::KEY)
        .with_request_api_version(METADATA_VERSION)
        .with_correlation_id(correlation_id)
        .with_client_id(Some("virga-doctor".into()));
    let mut request = Vec::new();
    header.encode(&mut request, MetadataRequest::header_version(METADATA_VERSION))?;
    MetadataRequest::default().with_topics(Some(Vec::new())).encode(&mut request, METADATA_VERSION)?;
    socket.write_all(&[&(request.len() as u32).to_be_bytes(), &request[..]].concat()).await?;

    // Anything may be listening, and the library's decoder would allocate for whatever count it claims.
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

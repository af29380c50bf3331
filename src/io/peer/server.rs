//! Serving other agents' calls.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::io::{BufReader, ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinSet;

use super::client::within;
use super::frame::{self, PeerFrame};
use super::{PeerCallKind, PeerError, PeerKey, Stream};
use crate::pure::{format, limits};

#[async_trait]
pub trait Handler: Send + Sync + 'static {
    /// `None` refuses the call.
    async fn handle(&self, kind: PeerCallKind, request: Bytes) -> Option<Bytes>;
}

/// Runs until it is dropped, which closes every connection.
pub async fn serve(listener: TcpListener, key: PeerKey, handler: Arc<dyn Handler>) -> Infallible {
    let strangers = Arc::new(Semaphore::new(limits::PEER_HANDSHAKES));
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, address)) => {
                if let Ok(admission) = strangers.clone().try_acquire_owned() {
                    connections.spawn(converse(stream, address, admission, key.clone(), handler.clone()));
                }
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a peer");
                tokio::time::sleep(limits::PEER_PING).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

async fn converse(
    stream: TcpStream,
    address: SocketAddr,
    admission: OwnedSemaphorePermit,
    key: PeerKey,
    handler: Arc<dyn Handler>,
) {
    let (reader, writer) = match within(limits::PEER_SILENCE, key.accept(stream)).await {
        Ok(stream) => tokio::io::split(stream),
        Err(error @ PeerError::Foreign) => return tracing::warn!(%address, %error, "refused a peer"),
        Err(error) => return tracing::debug!(%address, %error, "refused a connection to the peer port"),
    };
    drop(admission);
    let (responses, unsent) = mpsc::channel(limits::PEER_QUEUE);
    let Err(error) = tokio::select! {
        failure = receive(reader, handler, responses) => failure,
        failure = send(writer, unsent) => failure,
    };
    tracing::debug!(%address, %error, "a peer left");
}

async fn receive(
    reader: ReadHalf<Stream>,
    handler: Arc<dyn Handler>,
    responses: mpsc::Sender<PeerFrame>,
) -> Result<Infallible, PeerError> {
    let mut reader = BufReader::new(reader);
    let mut calls = JoinSet::new();
    loop {
        let PeerFrame { call, tag, payload } = within(limits::PEER_IDLE, PeerFrame::read(&mut reader)).await?;
        while calls.try_join_next().is_some() {}
        let at_once = match format::decode(&[tag]).ok() {
            Some(PeerCallKind::Ping) => Some(Bytes::new()),
            Some(kind) if calls.len() < limits::PEER_CALLS => {
                let (handler, responses) = (handler.clone(), responses.clone());
                calls.spawn(async move { responses.send(response(call, handler.handle(kind, payload).await)).await });
                continue;
            }
            Some(_) | None => None,
        };
        responses.send(response(call, at_once)).await.map_err(|_| PeerError::Lost)?;
    }
}

fn response(call: u64, payload: Option<Bytes>) -> PeerFrame {
    match payload.filter(|payload| frame::fits(payload)) {
        Some(payload) => PeerFrame { call, tag: frame::ANSWERED, payload },
        None => PeerFrame { call, tag: frame::REFUSED, payload: Bytes::new() },
    }
}

async fn send(mut writer: WriteHalf<Stream>, mut unsent: mpsc::Receiver<PeerFrame>) -> Result<Infallible, PeerError> {
    while let Some(frame) = unsent.recv().await {
        within(limits::PEER_IDLE, frame.write(&mut writer)).await?;
    }
    Err(PeerError::Lost)
}

//! Calling other agents, over one connection to each.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::{BufReader, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::frame::{self, PeerFrame};
use super::{PeerCallKind, PeerError, PeerKey, Stream};
use crate::pure::format::Version;
use crate::pure::limits;

pub struct Peers {
    key: PeerKey,
    /// Gives the cluster's format. Only calls of that format are made, since the other agent may know no newer one.
    format: Box<dyn Fn() -> Version + Send + Sync>,
    links: Mutex<HashMap<String, mpsc::Sender<PeerCall>>>,
}

struct PeerCall {
    kind: PeerCallKind,
    payload: Bytes,
    respond: oneshot::Sender<PeerFrame>,
}

/// The calls that were sent on a connection and not yet answered.
type Unanswered = Mutex<HashMap<u64, oneshot::Sender<PeerFrame>>>;

impl Peers {
    pub fn new(key: PeerKey, format: impl Fn() -> Version + Send + Sync + 'static) -> Peers {
        Peers { key, format: Box::new(format), links: Mutex::default() }
    }

    /// A call has no time limit of its own, since joining a group may take minutes. It fails if the peer stops
    /// answering pings.
    pub async fn call(&self, address: &str, kind: PeerCallKind, payload: Bytes) -> Result<Bytes, PeerError> {
        (self.format)().admits(&kind)?;
        if !frame::fits(&payload) {
            return Err(PeerError::Refused);
        }
        call(&self.link(address), kind, payload).await
    }

    fn link(&self, address: &str) -> mpsc::Sender<PeerCall> {
        let mut links = self.links.lock();
        if let Some(link) = links.get(address).filter(|link| !link.is_closed()) {
            return link.clone();
        }
        let (link, calls) = mpsc::channel(limits::PEER_QUEUE);
        links.retain(|_, link| !link.is_closed());
        links.insert(address.to_owned(), link.clone());
        let (key, address, own_end) = (self.key.clone(), address.to_owned(), link.downgrade());
        tokio::spawn(async move {
            match run(&key, &address, calls, own_end).await {
                Err(error @ (PeerError::Foreign | PeerError::NotAPeer)) => {
                    tracing::warn!(?address, %error, "refused to talk to a peer");
                }
                Err(error) => tracing::debug!(?address, %error, "lost a peer"),
            }
        });
        link
    }
}

async fn call(link: &mpsc::Sender<PeerCall>, kind: PeerCallKind, payload: Bytes) -> Result<Bytes, PeerError> {
    let (respond, response) = oneshot::channel();
    link.send(PeerCall { kind, payload, respond }).await.map_err(|_| PeerError::Lost)?;
    let frame = response.await.map_err(|_| PeerError::Lost)?;
    if frame.tag == frame::ANSWERED { Ok(frame.payload) } else { Err(PeerError::Refused) }
}

/// Connects, and carries calls until the connection fails. All unanswered calls then fail with it.
async fn run(
    key: &PeerKey,
    address: &str,
    calls: mpsc::Receiver<PeerCall>,
    own_end: mpsc::WeakSender<PeerCall>,
) -> Result<Infallible, PeerError> {
    let connect = async {
        let stream = TcpStream::connect(address).await?;
        // Closing this socket discards what it has not yet sent. Otherwise the kernel could deliver an offset commit
        // after we had given up on it, and it would overwrite the newer commits that the client has made since.
        stream.set_zero_linger()?;
        key.dial(stream).await
    };
    let (reader, writer) = tokio::io::split(within(limits::PEER_SILENCE, connect).await?);
    let unanswered = Unanswered::default();
    tokio::select! {
        failure = send(writer, calls, &unanswered) => failure,
        failure = receive(reader, &unanswered) => failure,
        failure = ping(own_end) => failure,
    }
}

async fn send(
    mut writer: WriteHalf<Stream>,
    mut calls: mpsc::Receiver<PeerCall>,
    unanswered: &Unanswered,
) -> Result<Infallible, PeerError> {
    let mut number = 0;
    while let Some(call) = calls.recv().await {
        number += 1;
        unanswered.lock().insert(number, call.respond);
        PeerFrame { call: number, tag: call.kind as u8, payload: call.payload }.write(&mut writer).await?;
    }
    Err(PeerError::Lost)
}

async fn receive(reader: ReadHalf<Stream>, unanswered: &Unanswered) -> Result<Infallible, PeerError> {
    let mut reader = BufReader::new(reader);
    loop {
        let frame = PeerFrame::read(&mut reader).await?;
        if let Some(respond) = unanswered.lock().remove(&frame.call) {
            respond.send(frame).ok();
        }
    }
}

/// Fails when the peer stops answering. One that is frozen or cut off never closes its socket, so only a ping can tell.
async fn ping(own_end: mpsc::WeakSender<PeerCall>) -> Result<Infallible, PeerError> {
    loop {
        sleep(limits::PEER_PING).await;
        let link = own_end.upgrade().ok_or(PeerError::Lost)?;
        within(limits::PEER_SILENCE, call(&link, PeerCallKind::Ping, Bytes::new())).await?;
    }
}

pub(super) async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, PeerError>>,
) -> Result<T, PeerError> {
    timeout(time, work).await.map_err(|_| PeerError::Silent)?
}

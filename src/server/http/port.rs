//! Accepts HTTP connections.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, OnceLock};

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream, copy, duplex, sink, split};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::io::tls::Demand;
use crate::pure::limits::{HTTP_LINGER, MAX_HTTP_CONNECTIONS, SMALL_FRAME};
use crate::services::login::Gate;

/// Closes the oldest connection to admit one too many. Refusing the newest would let idle ones lock out health checks.
pub struct Bounded {
    listener: TcpListener,
    gate: Gate,
    /// Oldest first. The server never gives a socket back, so each stays with a task that relays its bytes.
    relays: VecDeque<JoinHandle<()>>,
}

/// Who is at the other end of a connection.
#[derive(Clone, Debug)]
pub struct Visitor {
    pub address: SocketAddr,
    /// Of its certificate. The handshake sets it, before any request is read.
    pub subject: Arc<OnceLock<String>>,
}

impl Bounded {
    pub fn new(listener: TcpListener, gate: Gate) -> Bounded {
        Bounded { listener, gate, relays: VecDeque::new() }
    }
}

impl Connected<IncomingStream<'_, Bounded>> for Visitor {
    fn connect_info(stream: IncomingStream<'_, Bounded>) -> Visitor {
        stream.remote_addr().clone()
    }
}

impl Listener for Bounded {
    type Io = DuplexStream;
    type Addr = Visitor;

    async fn accept(&mut self) -> (DuplexStream, Visitor) {
        let (socket, address) = Listener::accept(&mut self.listener).await;
        self.relays.retain(|relay| !relay.is_finished());
        if self.relays.len() == MAX_HTTP_CONNECTIONS
            && let Some(oldest) = self.relays.pop_front()
        {
            oldest.abort();
        }
        _ = socket.set_nodelay(true);
        let ((ours, servers), visitor) = (duplex(SMALL_FRAME), Visitor { address, subject: Arc::default() });
        let relaying = relay(socket, ours, self.gate.clone(), visitor.clone());
        self.relays.push_back(tokio::spawn(async { _ = relaying.await }));
        (servers, visitor)
    }

    fn local_addr(&self) -> io::Result<Visitor> {
        Ok(Visitor { address: self.listener.local_addr()?, subject: Arc::default() })
    }
}

async fn relay(socket: TcpStream, server: DuplexStream, gate: Gate, visitor: Visitor) -> io::Result<()> {
    let Some(tls) = &gate.tls else { return copy_both_ways(socket, server).await };
    // Health checks come without a certificate.
    let demand = if gate.goes_by_certificate() { Demand::Optional } else { Demand::None };
    let (stream, subject) = tls.accept(socket, visitor.address, demand).await?;
    if let Some(subject) = subject {
        _ = visitor.subject.set(subject);
    }
    copy_both_ways(stream, server).await
}

/// The server may refuse a request and hang up before it has read the body. Its reply must still arrive.
async fn copy_both_ways(client: impl AsyncRead + AsyncWrite, server: DuplexStream) -> io::Result<()> {
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) = (split(client), split(server));
    let mut requests = pin!(async {
        _ = copy(&mut from_client, &mut to_server).await;
        _ = to_server.shutdown().await;
        _ = copy(&mut from_client, &mut sink()).await;
    });
    let mut replies = pin!(async {
        copy(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    });
    tokio::select! {
        () = &mut requests => return replies.await,
        sent = &mut replies => sent?,
    }
    _ = timeout(HTTP_LINGER, requests).await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_refused_client_that_falls_silent_gets_its_reply_and_is_let_go() {
        let ((mut client, outer), (inner, mut server)) = (duplex(64), duplex(64));
        server.write_all(b"refused").await.unwrap();
        drop(server);

        let start = Instant::now();
        timeout(2 * HTTP_LINGER, copy_both_ways(outer, inner)).await.unwrap().unwrap();
        assert_eq!(start.elapsed(), HTTP_LINGER);
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        assert_eq!(reply, "refused");
    }
}

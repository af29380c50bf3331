//! Accepts HTTP connections, and serves each with hyper.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, copy, sink};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::registry;
use crate::io::tls::Demand;
use crate::pure::limits::{HTTP_LINGER, IDLE_CONNECTION, MAX_HTTP_CONNECTIONS};
use crate::services::login::Gate;

/// Who is at the other end of a connection. Every request carries it as an extension.
#[derive(Clone, Debug)]
pub struct Visitor {
    pub address: SocketAddr,
    /// The subject of its certificate, if it showed one.
    pub subject: Option<Arc<str>>,
}

/// Serves for ever. At the limit, a new connection closes the oldest one. If the newest were refused instead, idle
/// connections could lock out health checks.
pub async fn serve(mut listener: TcpListener, gate: Gate, routes: Router) -> io::Result<()> {
    let mut oldest_first = VecDeque::<JoinHandle<_>>::new();
    loop {
        // Unlike Tokio's, this waits and tries again when the process has no file to spare.
        let (socket, address) = axum::serve::Listener::accept(&mut listener).await;
        oldest_first.retain(|connection| !connection.is_finished());
        if oldest_first.len() == MAX_HTTP_CONNECTIONS
            && let Some(oldest) = oldest_first.pop_front()
        {
            oldest.abort();
        }
        oldest_first.push_back(tokio::spawn(open(socket, address, gate.clone(), routes.clone())));
    }
}

async fn open(socket: TcpStream, address: SocketAddr, gate: Gate, routes: Router) {
    _ = socket.set_nodelay(true);
    let Some(tls) = &gate.tls else { return answer(socket, Visitor { address, subject: None }, routes).await };
    // Health checks come without a certificate.
    let demand = if gate.goes_by_certificate() { Demand::Optional } else { Demand::None };
    if let Ok(Ok((stream, subject))) = timeout(IDLE_CONNECTION, tls.accept(socket, address, demand)).await {
        answer(stream, Visitor { address, subject: subject.map(Arc::from) }, routes).await;
    }
}

/// Answers a connection's requests until either side closes it.
async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, visitor: Visitor, routes: Router) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(visitor.clone());
        registry::reroute(&mut request);
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    // The time runs between requests too. It is long, so that a balancer in front closes an idle connection first.
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_CONNECTION);
    // Otherwise hyper may copy an answer into its own buffer, where the memory budget does not count it.
    http.writev(true);
    _ = http.serve_connection(TokioIo::new(&mut stream), service).await;

    // A request can be refused before its body is read. Closing a socket that holds unread bytes resets the connection,
    // and the client may then lose the refusal. So the rest is read and discarded, for a limited time.
    let discard_the_rest = async {
        _ = stream.shutdown().await;
        copy(&mut stream, &mut sink()).await
    };
    _ = timeout(HTTP_LINGER, discard_the_rest).await;
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use axum::http::StatusCode;
    use axum::routing::post;
    use tokio::io::{AsyncReadExt, duplex};
    use tokio::time::Instant;

    use super::*;

    /// How long a client that sends this and falls silent is kept, and what it receives.
    async fn fate_of(request: &str) -> (Duration, String) {
        let (mut client, socket) = duplex(1024);
        client.write_all(request.as_bytes()).await.unwrap();
        let visitor = Visitor { address: ([127, 0, 0, 1], 1).into(), subject: None };
        let routes = Router::new().route("/", post(async || StatusCode::FORBIDDEN));
        let start = Instant::now();
        timeout(2 * IDLE_CONNECTION, answer(socket, visitor, routes)).await.unwrap();
        let mut reply = String::new();
        client.read_to_string(&mut reply).await.unwrap();
        (start.elapsed(), reply)
    }

    #[tokio::test(start_paused = true)]
    async fn a_refused_client_that_falls_silent_gets_its_reply_and_is_let_go() {
        let (kept, reply) = fate_of("POST / HTTP/1.1\r\nContent-Length: 100000\r\n\r\nthe start").await;
        assert_eq!(kept, HTTP_LINGER);
        assert!(reply.starts_with("HTTP/1.1 403"), "{reply}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_ends_its_headers_is_let_go() {
        let (kept, _) = fate_of("POST / HTTP/1.1\r\nContent-").await;
        assert_eq!(kept.as_secs(), (IDLE_CONNECTION + HTTP_LINGER).as_secs());
    }
}

//! One client's connection. Requests are answered in order.
//!
//! A write takes far longer here than on a disk, so Produce requests are read ahead and worked on together. Any other
//! request has the connection to itself, as in Kafka, and so sees the effects of all before it.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;

use tokio::io::AsyncRead;
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::disconnect::{DisconnectCheck, PeekingSocket};
use super::dispatch::Reply;
use super::fetch::Session;
use super::login::{self, Login};
use super::produce::AwaitedRetries;
use super::quota::Allowance;
use super::redirect::Advice;
use super::routes::Route;
use super::share::OwnSessions;
use super::telemetry::LastRequest;
use super::wire::transport::{self, Inlet, Outlet};
use super::wire::{Frame, Hangup, Head, Response};
use super::{Broker, Listener};
use crate::io::tls::Demand;
use crate::pure::acl::Caller;
use crate::pure::ids::EntryNumber;
use crate::pure::limits::{IDLE_CONNECTION, LINGER, LOGIN_FRAME, MAX_PIPELINED};
use crate::pure::usage;
use crate::runtime::budget::{Budget, Reservation};
use crate::services::clients::{Clients, Profile};
use crate::services::write::WriteOrder;

/// What a connection remembers between requests.
pub struct Connection {
    pub client: SocketAddr,
    pub caller: Arc<Caller>,
    pub profile: Profile,
    /// Whose usage its last request was.
    pub counted_as: usage::Client,
    pub login: Login,
    /// Whether files can go straight to its socket.
    pub has_sendfile: bool,
    pub listener: Arc<Listener>,
    pub advice: Advice,
    pub allowance: Allowance,
    pub was_warned_of_zone: bool,
    pub write_order: WriteOrder,
    pub awaited_retries: AwaitedRetries,
    pub disconnect_check: DisconnectCheck,
    /// The ledger's position when a transaction was last ended through this connection.
    pub last_end: EntryNumber,
    pub fetch_session: Option<Session>,
    pub share_sessions: OwnSessions,
    pub telemetry: Option<LastRequest>,
}

impl Connection {
    pub fn new(
        client: SocketAddr,
        caller: Arc<Caller>,
        listener: Arc<Listener>,
        allowance: Allowance,
        list: &Clients,
    ) -> Connection {
        Connection {
            client,
            profile: list.enter(client, caller.clone()),
            caller,
            counted_as: usage::Client::default(),
            login: if listener.gate.protocol.has_sasl() { Login::Awaited } else { Login::NotAsked },
            has_sendfile: false,
            listener,
            advice: Advice::fresh(),
            allowance,
            was_warned_of_zone: false,
            write_order: WriteOrder::default(),
            awaited_retries: AwaitedRetries::default(),
            disconnect_check: DisconnectCheck::default(),
            last_end: 0,
            fetch_session: None,
            share_sessions: OwnSessions::default(),
            telemetry: None,
        }
    }
}

/// A reply, and the memory and pipeline slot that its request keeps until the reply is sent.
type Queued = (Reply, Reservation);

pub async fn serve(broker: Arc<Broker>, listener: Arc<Listener>, socket: TcpStream, client: SocketAddr) {
    let mut allowance = match Allowance::admit(&broker, client.ip()) {
        Ok(allowance) => allowance,
        Err(reason) => return broker.metrics.connections_dropped.inc(reason),
    };
    allowance.unmuted().await;
    _ = socket.set_nodelay(true);
    let (mut reading, mut writing, caller) = match open(&broker, &listener, socket, client).await {
        Ok(opened) => opened,
        Err(hangup) => return report(&broker, client, &hangup),
    };
    broker.metrics.connections.inc();
    let outcome = {
        let (queue, replies) = mpsc::unbounded_channel();
        let mut connection = Connection::new(client, Arc::new(caller), listener, allowance, &broker.clients);
        connection.has_sendfile = writing.for_sendfile().is_some();
        let mut sending = pin!(send_replies(&broker, replies, &mut writing));
        tokio::select! {
            // Whatever ended the reading, the requests before it still get their answers.
            read = read_requests(&broker, connection, &mut reading, queue) => sending.await.and(read),
            Err(hangup) = &mut sending => Err(hangup),
        }
    };
    if let Err(hangup) = outcome {
        report(&broker, client, &hangup);
    }
    _ = timeout(LINGER, writing.shut_down()).await;
    _ = timeout(LINGER, tokio::io::copy_buf(&mut reading, &mut tokio::io::sink())).await;
    broker.metrics.connections.dec();
}

/// Shakes hands, if the listener has TLS. The caller is anonymous unless a certificate says otherwise.
async fn open(
    broker: &Broker,
    listener: &Listener,
    socket: TcpStream,
    client: SocketAddr,
) -> Result<(Inlet, Outlet, Caller), Hangup> {
    let ((reading, writing), subject) = match &listener.gate.tls {
        None => (transport::plain(socket), None),
        Some(tls) => {
            let demand = if listener.gate.goes_by_certificate() { Demand::Required } else { Demand::None };
            // A handshake is large. Boxing it keeps it out of the task of every connection, with TLS or without.
            let handshake = Box::pin(timeout(broker.logins.policy.timeout, tls.accept(socket, client, demand)));
            let ended = broker.stopping.run_until_cancelled(handshake).await.ok_or(Hangup::Idle)?;
            let (stream, subject) = ended.map_err(|_| Hangup::SlowLogin)?.map_err(|error| match error.kind() {
                ErrorKind::InvalidData => Hangup::Handshake(error),
                _ => Hangup::Io(error),
            })?;
            (transport::encrypted(stream), subject)
        }
    };
    let caller = match subject {
        Some(subject) => broker.logins.by_certificate(&subject, client.ip()).map_err(|_| Hangup::LoginRefused)?,
        None => Caller::anonymous(client.ip()),
    };
    Ok((reading, writing, caller))
}

fn report(broker: &Broker, client: SocketAddr, hangup: &Hangup) {
    match hangup {
        Hangup::Io(_) | Hangup::Idle | Hangup::Abandoned | Hangup::LoginRefused => {
            tracing::debug!(%client, "lost a connection: {hangup}")
        }
        _ => tracing::warn!(%client, "closing a connection: {hangup}"),
    }
    broker.metrics.connections_dropped.inc(hangup.label());
}

async fn read_requests(
    broker: &Arc<Broker>,
    mut connection: Connection,
    socket: &mut Inlet,
    queue: mpsc::UnboundedSender<Queued>,
) -> Result<(), Hangup> {
    let unanswered = Budget::new(MAX_PIPELINED);
    let stopping = broker.stopping.child_token();
    let socket = &mut PeekingSocket::new(socket, connection.disconnect_check.clone());
    loop {
        if !connection.login.is_over() {
            let login =
                timeout(broker.logins.policy.timeout, log_in(broker, &mut connection, socket, &queue, &unanswered));
            if let Some(in_time) = stopping.run_until_cancelled(login).await {
                in_time.unwrap_or(Err(Hangup::SlowLogin))?;
            }
            if !connection.login.is_over() {
                return Ok(());
            }
        }
        let next = async {
            connection.allowance.unmuted().await;
            let head = timeout(IDLE_CONNECTION, Head::read(socket)).await.map_err(|_| Hangup::Idle)?;
            let Some(head) = head? else { return Ok(None) };
            connection.login.admit(&head)?;
            connection.write_order.begin_request();
            let route = Route::of(&head)?;
            let turn = unanswered.reserve(if route.is_pipelined() { 1 } else { MAX_PIPELINED }).await;
            Ok::<_, Hangup>(Some((route, route.read(broker, head, socket).await?, turn)))
        };
        let Some((route, received, mut held)) = stopping.run_until_cancelled(next).await.transpose()?.flatten() else {
            return Ok(());
        };
        if route.is_pipelined() && connection.write_order.is_behind_failure() {
            // An earlier write on this connection failed. This one, and any behind it, may have been sent before the
            // client knew, and writing them would reorder its records. They look just like its retries, so the
            // connection is closed.
            return Err(Hangup::BehindFailure);
        }
        let answer = route.answer(broker, &mut connection, received, &mut held);
        let reply = socket.run_if_connected(route.if_abandoned, answer).await?;
        if queue.send((reply, held)).is_err() {
            return Ok(());
        }
    }
}

/// Serves a connection until it has logged in, or its client has left.
async fn log_in(
    broker: &Arc<Broker>,
    connection: &mut Connection,
    socket: &mut (impl AsyncRead + Unpin),
    queue: &mpsc::UnboundedSender<Queued>,
    unanswered: &Budget,
) -> Result<(), Hangup> {
    while !connection.login.is_over() {
        if matches!(connection.login, Login::Refused) {
            return Err(Hangup::LoginRefused);
        }
        let mut held = unanswered.reserve(MAX_PIPELINED).await;
        let reply = if connection.login.expects_bare_message() {
            let frame = Frame::read_bare(socket, &broker.memory.logins, LOGIN_FRAME).await?;
            Reply::Now(Response::bare(&login::answer_bare(broker, connection, &frame.bytes).await?))
        } else {
            let Some(head) = Head::read(socket).await? else { break };
            connection.login.admit(&head)?;
            let route = Route::of(&head)?;
            route.answer(broker, connection, route.read(broker, head, socket).await?, &mut held).await?
        };
        _ = queue.send((reply, held));
    }
    Ok(())
}

async fn send_replies(
    broker: &Broker,
    mut replies: mpsc::UnboundedReceiver<Queued>,
    socket: &mut Outlet,
) -> Result<(), Hangup> {
    while let Some((reply, _held)) = replies.recv().await {
        let response = match reply {
            Reply::Now(response) => Some(response),
            Reply::Later(response) => response.await?,
        };
        if let Some(response) = response {
            response.send(socket, &broker.metrics).await?;
        }
    }
    Ok(())
}

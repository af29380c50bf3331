//! A Kafka connection that sends exactly what it is told to, and never retries.

use std::io::{self, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use rustls::ClientConnection;

use super::{PATIENCE, text};

pub struct Client {
    pub client_id: String,
    stream: TcpStream,
    tls: Option<ClientConnection>,
    correlation_id: i32,
}

/// A request that awaits its response.
pub struct Pending<R> {
    version: i16,
    correlation_id: i32,
    request: PhantomData<R>,
}

impl Client {
    #[track_caller]
    pub fn connect(address: SocketAddr) -> Self {
        Self::try_connect(address).unwrap()
    }

    /// For a broker that may be down.
    pub fn try_connect(address: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(address)?;
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.set_write_timeout(Some(PATIENCE)).unwrap();
        Ok(Self { client_id: "test".into(), stream, tls: None, correlation_id: 0 })
    }

    /// The handshake comes with the first request.
    pub fn over_tls(self, session: ClientConnection) -> Self {
        Self { tls: Some(session), ..self }
    }

    pub fn named(self, client_id: &str) -> Self {
        Self { client_id: client_id.into(), ..self }
    }

    /// Gives up on a silent broker after this long.
    pub fn with_patience(self, patience: Duration) -> Self {
        self.stream.set_read_timeout(Some(patience)).unwrap();
        self.stream.set_write_timeout(Some(patience)).unwrap();
        self
    }

    #[track_caller]
    pub fn call<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        self.try_call(version, request).expect("a response")
    }

    /// For a broker that may close the connection or die.
    #[track_caller]
    pub fn try_call<R: Request>(&mut self, version: i16, request: &R) -> io::Result<R::Response> {
        let pending = self.try_send(version, request)?;
        self.try_receive(pending)
    }

    /// Sends without waiting. Receive the responses in the order of sending.
    #[track_caller]
    pub fn send<R: Request>(&mut self, version: i16, request: &R) -> Pending<R> {
        self.try_send(version, request).expect("an open connection")
    }

    #[track_caller]
    pub fn try_send<R: Request>(&mut self, version: i16, request: &R) -> io::Result<Pending<R>> {
        let frame = self.frame(version, request);
        self.send_bytes(&frame)?;
        Ok(Pending { version, correlation_id: self.correlation_id, request: PhantomData })
    }

    #[track_caller]
    pub fn receive<R: Request>(&mut self, pending: Pending<R>) -> R::Response {
        self.try_receive(pending).expect("a response")
    }

    /// Only the connection may fail: a malformed or misplaced response panics.
    #[track_caller]
    pub fn try_receive<R: Request>(&mut self, pending: Pending<R>) -> io::Result<R::Response> {
        let mut frame = self.receive_frame()?;
        let header = ResponseHeader::decode(&mut frame, R::Response::header_version(pending.version)).unwrap();
        assert_eq!(header.correlation_id, pending.correlation_id, "the response to another request");
        let response = R::Response::decode(&mut frame, pending.version).unwrap();
        assert!(frame.is_empty(), "{} stray bytes follow the response", frame.len());
        Ok(response)
    }

    /// A request as it goes over the wire, length first, to tamper with and hand to [`Self::send_bytes`].
    #[track_caller]
    pub fn frame<R: Request>(&mut self, version: i16, request: &R) -> Vec<u8> {
        self.correlation_id += 1;
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_correlation_id(self.correlation_id)
            .with_client_id(Some(text(&self.client_id)));
        let mut body = Vec::new();
        header.encode(&mut body, R::header_version(version)).unwrap();
        request.encode(&mut body, version).unwrap();
        [&(body.len() as i32).to_be_bytes()[..], &body].concat()
    }

    pub fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(session) => rustls::Stream::new(session, &mut self.stream).write_all(bytes),
            None => self.stream.write_all(bytes),
        }
    }

    fn read_exact(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(session) => rustls::Stream::new(session, &mut self.stream).read_exact(bytes),
            None => self.stream.read_exact(bytes),
        }
    }

    /// The next response, undecoded and without its length.
    pub fn receive_frame(&mut self) -> io::Result<Bytes> {
        let mut length = [0; 4];
        self.read_exact(&mut length)?;
        let mut frame = vec![0; u32::from_be_bytes(length) as usize];
        self.read_exact(&mut frame)?;
        Ok(frame.into())
    }

    /// Ends our half of the connection.
    pub fn stop_sending(&mut self) {
        self.stream.shutdown(Shutdown::Write).ok();
    }

    /// Waits for the broker's next move, and says whether it is to close the connection rather than answer.
    pub fn is_closed(&mut self) -> bool {
        match self.stream.peek(&mut [0]) {
            Ok(length) => length == 0,
            Err(error) => error.kind() == ErrorKind::ConnectionReset,
        }
    }

    /// Whether the broker neither answers nor closes the connection for this long.
    pub fn is_silent_for(&mut self, period: Duration) -> bool {
        self.stream.set_read_timeout(Some(period)).unwrap();
        let peeked = self.stream.peek(&mut [0]);
        self.stream.set_read_timeout(Some(PATIENCE)).unwrap();
        peeked.is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

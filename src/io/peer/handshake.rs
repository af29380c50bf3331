//! Each end sends a greeting with a fresh nonce, and then an HMAC of its role and both greetings.
//!
//! Because the nonces are new each time, a proof that was recorded on one connection fails on the next. Because the role
//! is signed, a stranger cannot pass by sending an agent's proof back to it. Each greeting says whether its sender wants
//! TLS, and the proofs cover the greetings, so nobody in between can turn TLS off.

use aws_lc_rs::hmac;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::encryption::Encryption;
use super::{Duplex, PeerError, Stream};

pub(super) const MAGIC: &[u8; 7] = b"virga\0p";
/// The version of the handshake and the frames. Which calls may be made depends on the cluster's format instead.
const VERSION: u8 = 1;
/// The place of the byte that is 1 if the sender wants TLS.
const WANTS_TLS: usize = MAGIC.len() + 1;
const GREETING_BYTES: usize = WANTS_TLS + 1 + 32;
const PROOF_BYTES: usize = 32;

type Greeting = [u8; GREETING_BYTES];

/// The secret that the agents of one cluster share.
#[derive(Clone)]
pub struct PeerKey {
    key: hmac::Key,
    encryption: Encryption,
    wants_tls: bool,
}

impl PeerKey {
    pub fn new(secret: &[u8]) -> PeerKey {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret);
        let encryption = Encryption::new(hmac::sign(&key, b"tls").as_ref()).expect("any 32 bytes make a key pair");
        PeerKey { key, encryption, wants_tls: false }
    }

    pub fn wanting_tls(self, wants_tls: bool) -> PeerKey {
        PeerKey { wants_tls, ..self }
    }

    pub(super) async fn dial(&self, mut stream: TcpStream) -> Result<Stream, PeerError> {
        stream.set_nodelay(true)?;
        if self.as_caller(&mut stream).await? { self.encryption.dial(stream).await } else { Ok(Box::new(stream)) }
    }

    pub(super) async fn accept(&self, mut stream: TcpStream) -> Result<Stream, PeerError> {
        stream.set_nodelay(true)?;
        if self.as_callee(&mut stream).await? { self.encryption.accept(stream).await } else { Ok(Box::new(stream)) }
    }

    /// Says whether TLS is to follow.
    pub(super) async fn as_caller(&self, stream: &mut impl Duplex) -> Result<bool, PeerError> {
        let greetings = [greet(stream, self.wants_tls).await?, be_greeted(stream).await?];
        self.prove(stream, b"caller", &greetings).await?;
        // A callee that does not accept our proof hangs up instead of sending its own.
        self.verify(stream, b"callee", &greetings).await.map_err(|_| PeerError::Foreign)?;
        Ok(either_wants_tls(&greetings))
    }

    /// Says whether TLS is to follow. It checks the caller's proof before sending its own, so a stranger who connects
    /// gets no HMAC to test guesses of the key against.
    pub(super) async fn as_callee(&self, stream: &mut impl Duplex) -> Result<bool, PeerError> {
        let greetings = [be_greeted(stream).await?, greet(stream, self.wants_tls).await?];
        self.verify(stream, b"caller", &greetings).await?;
        self.prove(stream, b"callee", &greetings).await?;
        Ok(either_wants_tls(&greetings))
    }

    async fn prove(&self, stream: &mut impl Duplex, role: &[u8], greetings: &[Greeting; 2]) -> Result<(), PeerError> {
        Ok(stream.write_all(hmac::sign(&self.key, &[role, greetings.as_flattened()].concat()).as_ref()).await?)
    }

    async fn verify(&self, stream: &mut impl Duplex, role: &[u8], greetings: &[Greeting; 2]) -> Result<(), PeerError> {
        let mut proof = [0; PROOF_BYTES];
        stream.read_exact(&mut proof).await?;
        hmac::verify(&self.key, &[role, greetings.as_flattened()].concat(), &proof).map_err(|_| PeerError::Foreign)
    }
}

fn either_wants_tls(greetings: &[Greeting; 2]) -> bool {
    greetings.iter().any(|greeting| greeting[WANTS_TLS] != 0)
}

async fn greet(stream: &mut impl Duplex, wants_tls: bool) -> Result<Greeting, PeerError> {
    let mut greeting: Greeting = rand::random();
    greeting[..MAGIC.len()].copy_from_slice(MAGIC);
    greeting[MAGIC.len()] = VERSION;
    greeting[WANTS_TLS] = wants_tls.into();
    stream.write_all(&greeting).await?;
    Ok(greeting)
}

async fn be_greeted(stream: &mut impl Duplex) -> Result<Greeting, PeerError> {
    let mut greeting = [0; GREETING_BYTES];
    stream.read_exact(&mut greeting).await?;
    match greeting.strip_prefix(MAGIC) {
        Some([1..=u8::MAX, ..]) => Ok(greeting),
        _ => Err(PeerError::NotAPeer),
    }
}

//! The port on which agents call each other.
//!
//! It carries opaque requests and responses, many at a time on one connection, so a call that waits holds up no other.
//! Both ends prove that they know the cluster's key before the first frame. If either wants it, TLS follows.

mod client;
mod encryption;
mod frame;
#[cfg(test)]
pub mod fuzz;
mod handshake;
mod server;
#[cfg(test)]
mod tests;

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::pure::format::NeedsFormat;

pub use crate::pure::format::PeerCallKind;
pub use client::Peers;
pub use handshake::PeerKey;
pub use server::{Handler, serve};

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for S {}

/// A connection whose handshake is done.
type Stream = Box<dyn Duplex>;

#[derive(Debug, thiserror::Error)]
pub enum PeerError {
    #[error("it does not speak a known version of Virga's peer protocol")]
    NotAPeer,
    #[error("it does not share this cluster's peer key")]
    Foreign,
    #[error("it has gone silent")]
    Silent,
    #[error("the connection ended, so the call may or may not have been served")]
    Lost,
    #[error("the call is too large, or of an unknown kind, or one too many")]
    Refused,
    #[error(transparent)]
    NeedsFormat(#[from] NeedsFormat),
    #[error(transparent)]
    Io(#[from] io::Error),
}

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

pub use client::Peers;
pub use handshake::PeerKey;
pub use server::{Handler, serve};

trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for S {}

/// A connection whose handshake is done.
type Stream = Box<dyn Duplex>;

/// What a call is about. The numbers go over the wire: give a changed payload a new kind, and never reuse one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerCallKind {
    /// Answered by the port itself, to show that the peer still runs.
    Ping = 0,
    /// A request for a group that the peer owns.
    Group = 1,
    /// Whether the peer can reach the metadata store.
    Reach = 2,
    /// Part of a recent object, from its owner in the zone.
    Chunk = 3,
}

impl PeerCallKind {
    fn from_tag(tag: u8) -> Option<PeerCallKind> {
        [PeerCallKind::Ping, PeerCallKind::Group, PeerCallKind::Reach, PeerCallKind::Chunk]
            .into_iter()
            .find(|kind| *kind as u8 == tag)
    }
}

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
    Io(#[from] io::Error),
}

//! The two directions of a connection, with or without TLS.

use std::io::{self, IoSlice};

use tokio::io::{AsyncRead, AsyncWriteExt, BufReader, WriteHalf};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;

use crate::io::tls;
use crate::pure::limits::KIB;

/// Enough to read a small request in one call.
const READ_BUFFER: usize = 2 * KIB;

pub type Inlet = BufReader<Box<dyn AsyncRead + Send + Unpin>>;

pub enum Outlet {
    Plain(OwnedWriteHalf),
    Encrypted(WriteHalf<tls::Stream>),
}

pub fn plain(socket: TcpStream) -> (Inlet, Outlet) {
    let (reading, writing) = socket.into_split();
    (BufReader::with_capacity(READ_BUFFER, Box::new(reading)), Outlet::Plain(writing))
}

pub fn encrypted(stream: tls::Stream) -> (Inlet, Outlet) {
    let (reading, writing) = tokio::io::split(stream);
    (BufReader::with_capacity(READ_BUFFER, Box::new(reading)), Outlet::Encrypted(writing))
}

impl Outlet {
    /// The socket, if a file can be sent straight to it.
    pub fn for_sendfile(&self) -> Option<&TcpStream> {
        match self {
            Outlet::Plain(socket) if cfg!(target_os = "linux") => Some(socket.as_ref()),
            _ => None,
        }
    }

    pub async fn write(&mut self, slices: &[IoSlice<'_>]) -> io::Result<usize> {
        match self {
            Outlet::Plain(socket) => socket.write_vectored(slices).await,
            Outlet::Encrypted(stream) => {
                let taken = stream.write_vectored(slices).await?;
                stream.flush().await.map(|()| taken)
            }
        }
    }

    pub async fn shut_down(&mut self) -> io::Result<()> {
        match self {
            Outlet::Plain(socket) => socket.shutdown().await,
            Outlet::Encrypted(stream) => stream.shutdown().await,
        }
    }
}

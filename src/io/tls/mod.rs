//! TLS for the ports that clients use, with certificates that are read again when their files change.

mod files;
mod read_ahead;
mod subject;

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio::net::TcpStream;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use crate::pure::limits::{CERTIFICATE_CHECK, TLS_READ_AHEAD_MEMORY};
use crate::runtime::budget::Budget;
use crate::runtime::log_limit::AUDIT;
use crate::runtime::metrics::Metrics;
use files::{Configs, Contents};

pub use files::Files;
pub use read_ahead::ReadAhead;

pub type Stream = tokio_rustls::server::TlsStream<ReadAhead>;

/// What a port wants of a client's certificate, if there is an authority to check it against.
#[derive(Clone, Copy)]
pub enum Demand {
    None,
    Optional,
    Required,
}

pub struct Tls {
    files: Files,
    first_read: Contents,
    configs: RwLock<Configs>,
    read_ahead: Budget,
}

impl Tls {
    pub async fn load(files: Files) -> anyhow::Result<Tls> {
        let first_read = files.read().await?;
        let configs = RwLock::new(first_read.configs()?);
        Ok(Tls { files, first_read, configs, read_ahead: Budget::new(TLS_READ_AHEAD_MEMORY) })
    }

    pub fn checks_clients(&self) -> bool {
        self.files.client_authority.is_some()
    }

    /// Runs the TLS handshake. Also gives the subject of the client's certificate, if it showed one.
    pub async fn accept(
        &self,
        socket: TcpStream,
        client: SocketAddr,
        demand: Demand,
    ) -> io::Result<(Stream, Option<String>)> {
        let acceptor = TlsAcceptor::from(self.configs.read().of(demand));
        let stream = acceptor.accept(ReadAhead::new(socket, self.read_ahead.clone())).await.inspect_err(|error| {
            use rustls::Error::{InvalidCertificate, NoCertificatesPresented};
            if let Some(why @ (InvalidCertificate(_) | NoCertificatesPresented)) =
                error.get_ref().and_then(|error| error.downcast_ref())
            {
                tracing::warn!(target: AUDIT, audit = "login", host = %client.ip(), why = why.to_string(), "refused a certificate");
            }
        })?;
        let certificate = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let subject = certificate.map(|certificate| subject::of(certificate).unwrap_or_default());
        Ok((stream, subject))
    }

    /// Reloads the files when they change. If they cannot be used, the old certificates stay: a renewal replaces the
    /// certificate and the key one after the other, so for a moment they do not match.
    pub async fn keep_fresh(&self, metrics: Arc<Metrics>) -> Infallible {
        let (mut in_use, mut complaint) = (self.first_read.clone(), None);
        loop {
            metrics.certificate_expiry_timestamp_seconds.set(self.configs.read().expiry);
            sleep(CERTIFICATE_CHECK).await;
            let reloaded = self.files.read().await.and_then(|read| {
                if read != in_use {
                    *self.configs.write() = read.configs()?;
                    in_use = read;
                    tracing::info!("reloaded the certificates");
                }
                Ok(())
            });
            let last = std::mem::replace(&mut complaint, reloaded.err().map(|error| error.to_string()));
            if let Some(error) = complaint.as_ref().filter(|_| complaint != last) {
                tracing::warn!(error, "keeping the old certificates");
            }
        }
    }
}

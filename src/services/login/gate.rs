//! What one port demands of its clients.

use std::sync::Arc;

use super::Protocol;
use crate::io::tls::Tls;

#[derive(Clone)]
pub struct Gate {
    pub protocol: Protocol,
    /// `Some` if the protocol has TLS, and only then.
    pub tls: Option<Arc<Tls>>,
}

impl Gate {
    /// Whether a client's certificate names its user. As in Kafka, a port with SASL asks for no certificate.
    pub fn goes_by_certificate(&self) -> bool {
        !self.protocol.has_sasl() && self.tls.as_ref().is_some_and(|tls| tls.checks_clients())
    }

    pub fn is_open(&self) -> bool {
        !self.protocol.has_sasl() && !self.goes_by_certificate()
    }
}

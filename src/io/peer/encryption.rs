//! TLS between agents. It needs no certificates: all derive one key pair from the cluster's key, and accept no other
//! (RFC 7250).

use std::sync::Arc;

use aws_lc_rs::signature::Ed25519KeyPair;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{AlwaysResolvesClientRawPublicKeys, Resumption};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::{PeerError, Stream};
use crate::io::tls::ReadAhead;
use crate::pure::limits::TLS_READ_AHEAD;
use crate::runtime::budget::Budget;

#[derive(Clone)]
pub struct Encryption {
    connector: TlsConnector,
    acceptor: TlsAcceptor,
}

impl Encryption {
    pub fn new(seed: &[u8]) -> anyhow::Result<Encryption> {
        let provider = Arc::new(default_provider());
        let pair = Ed25519KeyPair::from_seed_unchecked(seed)?.to_pkcs8v1()?;
        let key = provider.key_provider.load_private_key(PrivatePkcs8KeyDer::from(pair.as_ref().to_vec()).into())?;
        let public = key.public_key().ok_or(Error::NoCertificatesPresented)?.into_owned();
        let ours = Arc::new(CertifiedKey::new(vec![public.to_vec().into()], key));
        let same = Arc::new(SameKey { public, algorithms: provider.signature_verification_algorithms });

        let mut client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .dangerous()
            .with_custom_certificate_verifier(same.clone())
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(ours.clone())));
        client.resumption = Resumption::disabled();
        let mut server = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(same)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(ours)));
        server.send_tls13_tickets = 0;
        Ok(Encryption { connector: Arc::new(client).into(), acceptor: Arc::new(server).into() })
    }

    pub async fn dial(&self, socket: TcpStream) -> Result<Stream, PeerError> {
        let name = ServerName::from(socket.peer_addr()?.ip());
        Ok(Box::new(self.connector.connect(name, buffered(socket)).await?))
    }

    pub async fn accept(&self, socket: TcpStream) -> Result<Stream, PeerError> {
        Ok(Box::new(self.acceptor.accept(buffered(socket)).await?))
    }
}

fn buffered(socket: TcpStream) -> ReadAhead {
    ReadAhead::new(socket, Budget::new(TLS_READ_AHEAD))
}

#[derive(Debug)]
struct SameKey {
    public: SubjectPublicKeyInfoDer<'static>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl SameKey {
    fn check(&self, shown: &[u8]) -> Result<(), Error> {
        if shown == &*self.public { Ok(()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }
}

/// The methods that the verifiers of both ends have in common.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(CertificateError::BadSignature.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            _: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature_with_raw_key(message, &self.public, signature, &self.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for SameKey {
    verify_signatures!();

    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check(shown).map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for SameKey {
    verify_signatures!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        shown: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check(shown).map(|()| ClientCertVerified::assertion())
    }
}

//! From PEM files to server configurations. No error quotes a file, since one may hold a key.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use rustls::{RootCertStore, ServerConfig};

use super::Demand;
use crate::runtime::text;

pub struct Files {
    pub chain: PathBuf,
    pub key: PathBuf,
    pub client_authority: Option<PathBuf>,
}

#[derive(Clone, PartialEq)]
pub struct Contents {
    chain: Vec<u8>,
    key: Vec<u8>,
    client_authority: Option<Vec<u8>>,
}

pub struct Configs {
    none: Arc<ServerConfig>,
    optional: Arc<ServerConfig>,
    required: Arc<ServerConfig>,
    /// When the agent's certificate expires, in Unix seconds.
    pub expiry: i64,
}

impl Files {
    pub(super) async fn read(&self) -> anyhow::Result<Contents> {
        let client_authority = match &self.client_authority {
            Some(file) => Some(read(file, "--tls-client-ca").await?),
            None => None,
        };
        let (chain, key) = (read(&self.chain, "--tls-cert").await?, read(&self.key, "--tls-key").await?);
        Ok(Contents { chain, key, client_authority })
    }
}

async fn read(file: &Path, flag: &str) -> anyhow::Result<Vec<u8>> {
    let bytes = tokio::fs::read(file).await.map_err(|error| anyhow!("cannot read {flag}: {error}"))?;
    Ok(text::lossy(&bytes).as_bytes().into())
}

impl Contents {
    pub fn configs(&self) -> anyhow::Result<Configs> {
        let chain = certificates(&self.chain, "--tls-cert")?;
        let (_, own) = x509_parser::parse_x509_certificate(&chain[0]).ok().context("--tls-cert is damaged")?;
        Ok(Configs {
            none: self.config(&chain, Demand::None)?,
            optional: self.config(&chain, Demand::Optional)?,
            required: self.config(&chain, Demand::Required)?,
            expiry: own.validity().not_after.timestamp(),
        })
    }

    fn config(&self, chain: &[CertificateDer<'static>], demand: Demand) -> anyhow::Result<Arc<ServerConfig>> {
        let provider = Arc::new(default_provider());
        let clients = match (&self.client_authority, demand) {
            (None, _) | (_, Demand::None) => WebPkiClientVerifier::no_client_auth(),
            (Some(pem), _) => {
                let mut roots = RootCertStore::empty();
                for authority in certificates(pem, "--tls-client-ca")? {
                    roots.add(authority).map_err(|error| anyhow!("cannot use --tls-client-ca: {error}"))?;
                }
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
                if matches!(demand, Demand::Optional) { verifier.allow_unauthenticated() } else { verifier }.build()?
            }
        };
        let key = PrivateKeyDer::from_pem_slice(&self.key).ok().context("--tls-key holds no unencrypted key in PEM")?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain.into(), key)
            .map_err(|error| anyhow!("cannot use --tls-key with --tls-cert: {error}"))?;
        // Sessions cannot be resumed, because resuming skips the check of the client's certificate, which may have
        // expired.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(config.into())
    }
}

impl Configs {
    pub fn of(&self, demand: Demand) -> Arc<ServerConfig> {
        match demand {
            Demand::None => self.none.clone(),
            Demand::Optional => self.optional.clone(),
            Demand::Required => self.required.clone(),
        }
    }
}

/// Fails unless the file holds at least one certificate.
fn certificates(pem: &[u8], flag: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let all = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
    all.filter(|all| !all.is_empty()).with_context(|| format!("{flag} does not hold certificates in PEM"))
}

//! Private certificate authorities, from `AWS_CA_BUNDLE` or the profile's `ca_bundle`. The Rust SDK reads neither.

use std::path::PathBuf;

use anyhow::{anyhow, ensure};
use aws_sdk_s3::config::SharedHttpClient;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};
use object_store::{Certificate, ClientOptions};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::runtime::text;

const SETTING: &str = "AWS_CA_BUNDLE";

/// They are trusted as well as the system's.
pub struct Authorities {
    pem: String,
    certificates: Vec<CertificateDer<'static>>,
}

impl Authorities {
    pub async fn load() -> anyhow::Result<Option<Authorities>> {
        let Some(file) = file().await else { return Ok(None) };
        let bytes = tokio::fs::read(file).await;
        let bytes = bytes.map_err(|error| anyhow!("cannot read {SETTING}: {error}; give it the path of a PEM file"))?;
        let pem = text::lossy(&bytes).into_owned();
        let certificates: Vec<_> =
            CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<_, _>>().unwrap_or_default();
        // The SDK's client would panic on one that it cannot parse.
        let (good, bad) = RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned());
        ensure!(good > 0 && bad == 0, "{SETTING} holds no certificate, or a damaged one; give it a PEM file");
        Ok(Some(Authorities { pem, certificates }))
    }

    pub fn add_to(&self, options: ClientOptions) -> object_store::Result<ClientOptions> {
        let add = |options: ClientOptions, der: &CertificateDer<'_>| {
            Certificate::from_der(der).map(|certificate| options.with_root_certificate(certificate))
        };
        self.certificates.iter().try_fold(options, add)
    }

    /// Like the SDK's default client, it honours `HTTPS_PROXY`.
    pub fn sdk_client(&self) -> anyhow::Result<SharedHttpClient> {
        let trusted = TrustStore::default().with_pem_certificate(self.pem.as_bytes());
        let context = TlsContext::builder().with_trust_store(trusted).build()?;
        Ok(Builder::new().build_with_connector_fn(move |settings, components| {
            let mut connector = Connector::builder().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
            connector.set_connector_settings(settings.cloned());
            connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
            connector.tls_context(context.clone()).proxy_config(ProxyConfig::from_env()).build()
        }))
    }
}

async fn file() -> Option<PathBuf> {
    if let Some(file) = std::env::var_os(SETTING).filter(|file| !file.is_empty()) {
        return Some(file.into());
    }
    let profiles = aws_config::profile::load(&Default::default(), &Default::default(), &Default::default(), None).await;
    profiles.ok()?.get("ca_bundle").map(Into::into)
}

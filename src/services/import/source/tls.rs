//! From the `ssl.*` settings of Java and librdkafka to a TLS configuration. Stores may be PEM or PKCS#12.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use p12_keystore::{KeyStore, KeyStoreEntry, Pkcs12ImportPolicy};
use regex::Regex;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::Properties;
use crate::pure::limits::TEXT_FILE_BYTES;
use crate::runtime::text;

const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];

type Chain = Vec<CertificateDer<'static>>;

/// What one setting holds or names.
struct Store {
    setting: String,
    bytes: Vec<u8>,
}

/// The `ssl.*` settings that have a prefix, such as that of the schema registry.
struct Settings<'a> {
    file: &'a mut Properties,
    prefix: &'a str,
}

pub fn config(file: &mut Properties, prefix: &str) -> anyhow::Result<ClientConfig> {
    let (mut settings, provider) = (Settings { file, prefix }, Arc::new(default_provider()));
    // Java goes by a store's contents too, whatever these say.
    ["truststore.type", "keystore.type"].into_iter().for_each(|name| drop(settings.take(name)));
    let mut verifier: Arc<dyn ServerCertVerifier> = match settings.authorities()? {
        Some(roots) => WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?,
        None => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone()).map_err(|error| {
            anyhow!("cannot use this machine's authorities: {error}; set {prefix}ssl.truststore.location")
        })?),
    };
    let algorithm = settings.file.take_even_empty(&[&format!("{prefix}ssl.endpoint.identification.algorithm")]);
    if algorithm.is_some_and(|algorithm| algorithm.is_empty() || algorithm == "none") {
        verifier = Arc::new(AnyName(verifier));
    }
    let config = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = config.dangerous().with_custom_certificate_verifier(verifier);
    match settings.identity()? {
        Some((chain, key)) => {
            config.with_client_auth_cert(chain, key).map_err(|error| anyhow!("cannot use the key store: {error}"))
        }
        None => Ok(config.with_no_client_auth()),
    }
}

impl Settings<'_> {
    fn take(&mut self, name: &str) -> Option<String> {
        self.file.take(&[&format!("{}ssl.{name}", self.prefix)])
    }

    /// The store of the first of these settings that is there.
    fn store(&mut self, names: &[&str]) -> anyhow::Result<Option<Store>> {
        let Some((name, value)) = names.iter().find_map(|name| Some((name, self.take(name)?))) else { return Ok(None) };
        let (setting, mut bytes) = (format!("{}ssl.{name}", self.prefix), Vec::new());
        if name.ends_with(".location") {
            let read = File::open(value).and_then(|file| file.take(TEXT_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
            read.map_err(|error| anyhow!("cannot read the file of {setting}: {error}"))?;
            ensure!(bytes.len() <= TEXT_FILE_BYTES, "the file of {setting} has more than {TEXT_FILE_BYTES} bytes");
        } else {
            bytes = value.into_bytes();
        }
        Ok(Some(Store { setting, bytes }))
    }

    fn authorities(&mut self) -> anyhow::Result<Option<RootCertStore>> {
        let names = ["truststore.certificates", "truststore.location", "ca.pem", "ca.location"];
        let Some(store) = self.store(&names)? else { return Ok(None) };
        let certificates = match store.pem() {
            Some(pem) => store.certificates(&pem)?,
            None => {
                let opened = store.pkcs12(self.take("truststore.password"), Pkcs12ImportPolicy::Raw)?;
                let certificate = |(_, entry): (_, &KeyStoreEntry)| match entry {
                    KeyStoreEntry::Certificate(certificate) => Some(certificate.as_der().to_vec().into()),
                    _ => None,
                };
                opened.entries().filter_map(certificate).collect()
            }
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        ensure!(!roots.is_empty(), "{} holds no certificate that can be used", store.setting);
        Ok(Some(roots))
    }

    fn identity(&mut self) -> anyhow::Result<Option<(Chain, PrivateKeyDer<'static>)>> {
        let chain = self.store(&["keystore.certificate.chain", "certificate.pem", "certificate.location"])?;
        let Some(store) = self.store(&["keystore.key", "keystore.location", "key.pem", "key.location"])? else {
            return chain.map_or(Ok(None), |chain| Err(anyhow!("{} is set, but no key", chain.setting)));
        };
        let Some(pem) = store.pem() else {
            let (of_store, of_key) = (self.take("keystore.password"), self.take("key.password"));
            let opened = store.pkcs12(of_store.or(of_key), Pkcs12ImportPolicy::Strict)?;
            let (_, own) = opened.private_key_chain().with_context(|| format!("{} holds no key", store.setting))?;
            let chain = own.certs().iter().map(|certificate| certificate.as_der().to_vec().into()).collect();
            return Ok(Some((chain, PrivatePkcs8KeyDer::from(own.key().as_der().to_vec()).into())));
        };
        if pem.contains("BEGIN ENCRYPTED") || pem.contains("Proc-Type: 4,ENCRYPTED") {
            bail!("the key of {} is encrypted; decrypt it with `openssl pkey`, or use PKCS#12", store.setting);
        }
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok();
        let key = key.with_context(|| format!("{} holds no key in PEM", store.setting))?;
        let chain = chain.unwrap_or(store);
        Ok(Some((chain.certificates(&chain.pem().unwrap_or_default())?, key)))
    }
}

impl Store {
    /// PEM inside a properties file has lost its line breaks, so those around its armour are put back.
    fn pem(&self) -> Option<String> {
        let (text, armour) = (text::lossy(&self.bytes), Regex::new("-----(BEGIN|END) [A-Z0-9 ]+-----").ok()?);
        armour.is_match(&text).then(|| armour.replace_all(&text, "\n$0\n").into())
    }

    fn certificates(&self, pem: &str) -> anyhow::Result<Chain> {
        let all = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Chain, _>>().ok();
        all.filter(|all| !all.is_empty()).with_context(|| format!("{} holds no certificate in PEM", self.setting))
    }

    fn pkcs12(&self, password: Option<String>, policy: Pkcs12ImportPolicy) -> anyhow::Result<KeyStore> {
        let setting = &self.setting;
        ensure!(
            !self.bytes.starts_with(&JKS_MAGIC),
            "{setting} is a JKS store; convert it with \
             `keytool -importkeystore -srckeystore OLD -destkeystore NEW -deststoretype PKCS12`"
        );
        KeyStore::from_pkcs12(&self.bytes, &password.unwrap_or_default(), policy).map_err(|error| match error {
            p12_keystore::error::Error::MacError(_) => anyhow!("the password for {setting} is wrong or missing"),
            error => anyhow!("{setting} is neither PEM nor PKCS#12 that can be read: {error}"),
        })
    }
}

/// Checks a certificate's chain but not its names, as an empty `ssl.endpoint.identification.algorithm` asks.
#[derive(Debug)]
struct AnyName(Arc<dyn ServerCertVerifier>);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        // The name is checked last, so this error means that the chain is good.
        match self.0.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}

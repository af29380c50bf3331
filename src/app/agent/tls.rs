//! The settings for TLS.

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::broker_configs::Named;
use crate::io::tls::{Files, Tls};
use crate::services::login::SubjectRules;

#[derive(Args)]
#[command(next_help_heading = "TLS")]
pub struct TlsSettings {
    /// This agent's certificate and its chain, in PEM. The --tls files are read again when they change
    #[arg(long, env = "VIRGA_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, in PEM
    #[arg(long, env = "VIRGA_TLS_KEY", value_name = "FILE", requires = "tls_cert", hide_env_values = true)]
    tls_key: Option<PathBuf>,

    /// Authorities, in PEM. Ports with the protocol SSL then demand a client certificate from one of them
    #[arg(long, env = "VIRGA_TLS_CLIENT_CA", value_name = "FILE", requires = "tls_cert")]
    tls_client_ca: Option<PathBuf>,

    /// How a client certificate's subject names a user, as Kafka's ssl.principal.mapping.rules
    #[arg(long, env = "VIRGA_TLS_PRINCIPAL_RULES", value_name = "RULES", default_value = "DEFAULT")]
    pub tls_principal_rules: SubjectRules,
}

impl TlsSettings {
    pub(super) fn broker_configs(&self) -> Named {
        let mut configs = vec![("ssl.principal.mapping.rules", self.tls_principal_rules.text().to_owned())];
        if let Some(file) = &self.tls_cert {
            configs
                .extend([("ssl.keystore.type", "PEM".into()), ("ssl.keystore.location", file.display().to_string())]);
        }
        if let Some(file) = &self.tls_client_ca {
            configs.extend([
                ("ssl.truststore.type", "PEM".into()),
                ("ssl.truststore.location", file.display().to_string()),
            ]);
            configs.push(("ssl.client.auth", "required".into()));
        }
        configs
    }

    pub async fn load(&self) -> anyhow::Result<Option<Arc<Tls>>> {
        let Some((chain, key)) = self.tls_cert.clone().zip(self.tls_key.clone()) else { return Ok(None) };
        Ok(Some(Tls::load(Files { chain, key, client_authority: self.tls_client_ca.clone() }).await?.into()))
    }
}

//! Which agent a command calls, and as whom.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Identity};
use url::Url;

use super::api::{Api, Login};
use crate::pure::limits::REMOTE_CALL;
use crate::runtime::text::{read, read_secret};

/// No flag takes a secret itself, since any user of a machine can read command lines.
#[derive(Args)]
#[command(next_help_heading = "Reaching the cluster")]
pub struct Remote {
    /// The HTTP port of any agent
    #[arg(long, global = true, env = "VIRGA_URL", default_value = "http://127.0.0.1:8080", hide_env_values = true)]
    url: String,

    /// Who to log in as. The password is in --password-file or $VIRGA_PASSWORD
    #[arg(long, global = true, env = "VIRGA_USER", value_name = "NAME")]
    user: Option<String>,

    /// A file that holds the password of --user
    #[arg(long, global = true, env = "VIRGA_PASSWORD_FILE", value_name = "FILE")]
    password_file: Option<PathBuf>,

    /// A file that holds an OAuth token to log in with
    #[arg(long, global = true, env = "VIRGA_TOKEN_FILE", value_name = "FILE", conflicts_with = "user")]
    token_file: Option<PathBuf>,

    /// The authorities to trust, in PEM [default: the system's]
    #[arg(long, global = true, env = "VIRGA_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,

    /// A client certificate and its key, in PEM
    #[arg(long, global = true, env = "VIRGA_CERTIFICATE_FILE", value_name = "FILE")]
    certificate_file: Option<PathBuf>,
}

impl Remote {
    pub fn api(&self) -> anyhow::Result<Api> {
        self.api_waiting(REMOTE_CALL)
    }

    pub fn api_waiting(&self, patience: Duration) -> anyhow::Result<Api> {
        let root = self.root()?;
        Ok(Api { client: self.client(&root, patience)?, login: self.login()?, root })
    }

    /// The schema registry, which lies at the root of the same port.
    pub fn registry(&self) -> anyhow::Result<Api> {
        let api = self.api()?;
        Ok(Api { root: api.root.join("..")?, ..api })
    }

    fn root(&self) -> anyhow::Result<Url> {
        let advice = "write --url as http://HOST:PORT or https://HOST:PORT";
        let mut url =
            Url::parse(&self.url).ok().filter(|url| ["http", "https"].contains(&url.scheme())).context(advice)?;
        ensure!(url.username().is_empty() && url.password().is_none(), "{advice}, and log in with --user");
        url.path_segments_mut().ok().context(advice)?.pop_if_empty().extend(["virga", "v1"]);
        Ok(url)
    }

    /// Secrets go to the named agent alone, so neither proxies nor redirects are followed.
    fn client(&self, url: &Url, patience: Duration) -> anyhow::Result<Client> {
        let mut client = Client::builder().no_proxy().redirect(Policy::none()).timeout(patience);
        if let Some(file) = &self.ca_file {
            let authorities = Certificate::from_pem_bundle(read(file, "--ca-file")?.as_bytes()).unwrap_or_default();
            ensure!(!authorities.is_empty(), "--ca-file holds no certificate in PEM");
            client = client.tls_certs_only(authorities);
        } else if url.scheme() == "http" {
            // A machine may have no authorities, and plain HTTP needs none.
            client = client.tls_certs_only([]);
        }
        if let Some(file) = &self.certificate_file {
            let identity = Identity::from_pem(read(file, "--certificate-file")?.as_bytes());
            client =
                client.identity(identity.context("--certificate-file must hold a certificate and its key in PEM")?);
        }
        client.build().map_err(|error| anyhow!("cannot set up TLS: {}", anyhow::Error::from(error).root_cause()))
    }

    fn login(&self) -> anyhow::Result<Login> {
        if let Some(file) = &self.token_file {
            return Ok(Login::Token(read_secret(file, "--token-file")?));
        }
        let Some(user) = self.user.clone() else { return Ok(Login::None) };
        let password = match &self.password_file {
            Some(file) => read_secret(file, "--password-file")?,
            None => std::env::var("VIRGA_PASSWORD")
                .ok()
                .context("--user needs a password; put it in --password-file or VIRGA_PASSWORD")?,
        };
        Ok(Login::Password { user, password })
    }
}

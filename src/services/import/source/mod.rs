//! A cluster to import from, as a file of Kafka client properties describes it.
//!
//! The file holds secrets, so no error quotes a value, and none of these types has `Debug`.

mod login;
mod properties;
#[cfg(test)]
mod tests;
mod tls;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};
use rustls::ClientConfig;

use crate::runtime::text;
use crate::services::login::Protocol;
use crate::services::registry::{RegistryLogin, SourceRegistry};

pub use login::Login;
pub use properties::Properties;

pub struct Source {
    pub name: String,
    /// Each as `HOST:PORT`.
    pub bootstrap: Vec<String>,
    pub tls: Option<Arc<ClientConfig>>,
    pub login: Option<Login>,
    pub registry: Option<SourceRegistry>,
    /// The settings in the file that have no effect.
    pub unused: Vec<String>,
}

impl Source {
    pub fn read(name: &str, file: &Path) -> anyhow::Result<Source> {
        let source = text::read(file, "its file").and_then(|text| Source::parse(name, &text));
        source.map_err(|error| anyhow!("cannot use --source {name}: {error:#}"))
    }

    fn parse(name: &str, text: &str) -> anyhow::Result<Source> {
        let mut file = Properties::parse(text)?;
        ensure!(file.take(&["config.providers"]).is_none(), "config.providers is not supported; write the values out");
        let bootstrap = bootstrap(&mut file)?;
        let protocol = file.take(&["security.protocol"]).map(|name| name.parse::<Protocol>().ok());
        let protocol = protocol.unwrap_or(Some(Protocol::Plaintext));
        let protocol = protocol.context("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")?;
        let tls = protocol.has_tls().then(|| tls::config(&mut file, "")).transpose()?.map(Arc::new);
        let login = protocol.has_sasl().then(|| Login::of(&mut file)).transpose()?;
        let registry = registry(&mut file, login.as_ref())?;
        Ok(Source { name: name.into(), bootstrap, tls, login, registry, unused: file.unused() })
    }
}

pub(super) fn bootstrap(file: &mut Properties) -> anyhow::Result<Vec<String>> {
    let list = file.take(&["bootstrap.servers", "metadata.broker.list"]);
    let list =
        list.context("bootstrap.servers is missing; the file must hold Kafka client properties, as NAME=VALUE")?;
    let address = |item: &str| {
        // Some services give out their addresses with a listener's name in front.
        let address = item.split_once("://").map_or(item, |(_, address)| address);
        let (host, port) = address.rsplit_once(':')?;
        let is_host = !host.is_empty() && host.chars().all(|it| it.is_ascii_alphanumeric() || ".-_:[]%".contains(it));
        (is_host && port.parse::<u16>().is_ok()).then(|| address.to_owned())
    };
    let addresses: Option<Vec<_>> = list.split(',').map(str::trim).filter(|it| !it.is_empty()).map(address).collect();
    addresses
        .filter(|addresses| !addresses.is_empty())
        .context("write bootstrap.servers as HOST:PORT,HOST:PORT, with no quotes and no comment on the line")
}

fn registry(file: &mut Properties, sasl: Option<&Login>) -> anyhow::Result<Option<SourceRegistry>> {
    const PREFIX: &str = "schema.registry.";
    let Some(url) = file.take(&["schema.registry.url"]) else { return Ok(None) };
    let mut take = |key: &str| file.take(&[key, &format!("{PREFIX}{key}")]);
    let (origin, user_info) = (take("basic.auth.credentials.source"), take("basic.auth.user.info"));
    let login = match (origin.as_deref(), user_info, take("bearer.auth.token")) {
        (Some("SASL_INHERIT"), ..) => {
            let Login { user, password, .. } = sasl.context("SASL_INHERIT needs a login by SASL")?;
            Some(RegistryLogin::Basic { user: user.clone(), password: password.clone() })
        }
        (_, Some(user_info), _) => {
            let (user, password) = user_info.split_once(':').context("write basic.auth.user.info as USER:PASSWORD")?;
            Some(RegistryLogin::Basic { user: user.into(), password: password.into() })
        }
        (Some("USER_INFO"), None, _) => bail!("basic.auth.user.info is missing"),
        (_, None, token) => token.map(RegistryLogin::Bearer),
    };
    let tls = file.has_any("schema.registry.ssl.").then(|| tls::config(file, PREFIX)).transpose()?;
    SourceRegistry::new(&url, login, tls).map(Some)
}

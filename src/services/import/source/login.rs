//! The user and password for a source, from Java's `sasl.jaas.config` or from librdkafka's two settings.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, bail, ensure};
use regex::Regex;

use super::Properties;
use crate::services::login::Mechanism;

const FORM: &str =
    r#"write it as MODULE required username="NAME" password="SECRET"; and end each line but its last with \"#;
const MECHANISMS: &str = "sasl.mechanism must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512";
/// An error may name these. Any other value could be a secret that slipped onto the wrong line.
const UNSUPPORTED: [&str; 3] = ["AWS_MSK_IAM", "GSSAPI", "OAUTHBEARER"];

pub struct Login {
    /// PLAIN, or one of the two SCRAMs.
    pub mechanism: Mechanism,
    pub user: String,
    pub password: String,
}

impl Login {
    pub fn of(file: &mut Properties) -> anyhow::Result<Login> {
        let name = file.take(&["sasl.mechanism", "sasl.mechanisms"]);
        let name = name.with_context(|| format!("{MECHANISMS}, and it is missing"))?;
        if let Some(known) = UNSUPPORTED.into_iter().find(|known| known.eq_ignore_ascii_case(&name)) {
            bail!("{MECHANISMS}, not {known}");
        }
        let mechanism = name.parse::<Mechanism>().ok().filter(|it| it.is_by_password()).context(MECHANISMS)?;
        let (user, password) = match file.take(&["sasl.jaas.config"]) {
            Some(config) => from_jaas(&config).context("cannot read sasl.jaas.config")?,
            None => file
                .take(&["sasl.username"])
                .zip(file.take(&["sasl.password"]))
                .context("a login needs sasl.jaas.config, or sasl.username and sasl.password")?,
        };
        Ok(Login { mechanism, user, password })
    }
}

fn from_jaas(config: &str) -> anyhow::Result<(String, String)> {
    static MODULE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^[\w.]+\s+(?i:required|requisite|sufficient|optional)\b").expect("it is valid"));
    static OPTION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"'“”‘’]+))"#)
            .expect("it is valid")
    });
    let mut rest = &config[MODULE.find(config).context(FORM)?.end()..];
    let mut options = BTreeMap::new();
    while let Some(found) = OPTION.captures(rest) {
        let (whole, [name, value]) = found.extract();
        options.insert(name, unescape(value));
        rest = &rest[whole.len()..];
    }
    match rest.trim() {
        "" | ";" => {}
        rest if rest.contains(['“', '”', '‘', '’']) => bail!("it has curly quotes; use straight ones"),
        _ => bail!(FORM),
    }
    ensure!(options.get("tokenauth").is_none_or(|it| it != "true"), "delegation tokens are not supported");
    options.remove("username").zip(options.remove("password")).context(FORM)
}

/// JAAS has escapes of its own, inside those of the properties file.
fn unescape(quoted: &str) -> String {
    let (mut text, mut chars) = (String::new(), quoted.chars());
    while let Some(char) = chars.next() {
        text.push(match (char == '\\').then(|| chars.next()).flatten() {
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            escaped => escaped.unwrap_or(char),
        });
    }
    text
}

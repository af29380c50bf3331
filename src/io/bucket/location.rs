//! Where a bucket is.

use std::fmt;
use std::str::FromStr;

use object_store::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Amazon's, or another server with its API.
    S3,
    Azure,
    Google,
}

impl Service {
    fn scheme(self) -> &'static str {
        match self {
            Service::S3 => "s3",
            Service::Azure => "az",
            Service::Google => "gs",
        }
    }
}

/// `SCHEME://NAME[/PREFIX]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub service: Service,
    pub name: String,
    pub prefix: Path,
}

impl Location {
    /// As Iceberg's libraries spell it. Those for Azure know no `az://`, and want the account in the URL.
    pub(super) fn for_readers(&self, azure_account: &str) -> String {
        let Location { service: Service::Azure, name, prefix } = self else { return self.to_string() };
        format!("abfss://{name}@{azure_account}.dfs.core.windows.net/{prefix}").trim_end_matches('/').into()
    }
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Location, Self::Err> {
        const FORM: &str = "write it as s3://NAME, az://CONTAINER or gs://NAME, with /PREFIX if you want one";
        let (scheme, rest) = text.split_once("://").ok_or(FORM)?;
        let services = [Service::S3, Service::Azure, Service::Google];
        let service = services.into_iter().find(|service| service.scheme() == scheme).ok_or(FORM)?;
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |char: char| char.is_ascii_alphanumeric();
        if !name.starts_with(is_plain) || !name.chars().all(|char| is_plain(char) || "-._".contains(char)) {
            return Err(FORM);
        }
        if service == Service::Azure && name.contains('.') {
            return Err("write it as az://CONTAINER, and name the account in AZURE_STORAGE_ACCOUNT_NAME");
        }
        Ok(Location { service, name: name.into(), prefix: Path::parse(prefix).map_err(|_| FORM)? })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{}://{}/{}", self.service.scheme(), self.name, self.prefix).trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_get_the_spelling_that_their_libraries_know() {
        for (given, url) in [
            ("s3://records", "s3://records"),
            ("gs://records/one/two/", "gs://records/one/two"),
            ("az://records", "abfss://records@me.dfs.core.windows.net"),
            ("az://records/one", "abfss://records@me.dfs.core.windows.net/one"),
        ] {
            assert_eq!(given.parse::<Location>().unwrap().for_readers("me"), url);
        }
    }

    #[test]
    fn what_parses_is_written_the_same() {
        for good in ["s3://a.b", "az://records/one/two", "gs://my_records/one"] {
            assert_eq!(good.parse::<Location>().unwrap().to_string(), good);
        }
        for bad in ["records", "ftp://a", "az://", "gs://../a", "gs://a/../b", "az://me.blob.core.windows.net/a"] {
            assert!(bad.parse::<Location>().is_err(), "{bad}");
        }
    }
}

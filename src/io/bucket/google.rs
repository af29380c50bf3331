//! Opening a bucket of Google Cloud Storage from the `GOOGLE_*` settings.

use anyhow::{Context, anyhow, ensure};
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::gcp::GoogleConfigKey::{
    ApplicationCredentials, BaseUrl, BearerToken, ServiceAccount, ServiceAccountKey,
};

use super::connect::{Opened, Opening, client_options, describe, library_credentials, parse_endpoint};
use super::{Location, retry, root_cause};

/// Where `gcloud auth application-default login` leaves its file, in the home folder.
const GCLOUD_LOGIN: &str = ".config/gcloud/application_default_credentials.json";

pub async fn open(location: &Location, opening: &Opening) -> anyhow::Result<Opened> {
    ensure!(!opening.create, "--create-bucket cannot create {location}; create it yourself, and leave the flag out");
    let mut builder = GoogleCloudStorageBuilder::from_env();
    let endpoint = parse_endpoint(builder.get_config_value(&BaseUrl), "GOOGLE_BASE_URL")?;
    let name = describe(location, endpoint.as_ref());
    if let Some(endpoint) = endpoint {
        builder = builder.with_base_url(endpoint.as_str().trim_end_matches('/'));
    }

    // With none of these, the library turns to the instance metadata address.
    let sources = [ServiceAccount, ServiceAccountKey, ApplicationCredentials, BearerToken];
    if !opening.instance_credentials && sources.iter().all(|key| builder.get_config_value(key).is_none()) {
        let login = std::env::home_dir().map(|home| home.join(GCLOUD_LOGIN)).filter(|file| file.exists());
        let login = login.with_context(|| {
            format!("found no Google credentials for {name}; set GOOGLE_APPLICATION_CREDENTIALS, or pass --instance-credentials for this machine's service account")
        })?;
        builder = builder.with_application_credentials(login.to_string_lossy());
    }
    let builder = builder
        .with_bucket_name(&location.name)
        .with_client_options(client_options())
        .with_http_connector(retry::Connector)
        .with_retry(retry::library_retries());
    let build = |builder: GoogleCloudStorageBuilder| {
        builder.build().map_err(|error| {
            // What the JSON parser quotes may be the key itself.
            let cause = root_cause(&error);
            let cause = cause.split('"').next().unwrap_or_default();
            anyhow!("cannot use {name}: {cause}; check the GOOGLE_* credentials")
        })
    };
    // The library makes its credential provider only as part of a store, so the first store is built just for that.
    let credentials = library_credentials(build(builder.clone())?.credentials(), &name, "GOOGLE_*").await?;
    let store = build(builder.with_credentials(credentials))?;
    Ok((Box::new(store), name))
}

//! Opening a container of Azure Blob Storage from the `AZURE_*` settings.

use anyhow::{Context, anyhow, bail};
use object_store::azure::AzureConfigKey::{self, *};
use object_store::azure::{AzureAuthorizer, AzureCredential, MicrosoftAzureBuilder};
use object_store::client::{HttpConnector, HttpRequest, HttpRequestBody};
use reqwest::header::CONTENT_LENGTH;
use reqwest::{Method, StatusCode};
use url::Url;

use super::connect::{Opened, Opening, client_options, describe, library_credentials, parse_endpoint};
use super::{Location, retry, root_cause};

/// The library's kinds of credential, in its own order, and the settings that each takes.
const CREDENTIALS: [(&str, &[AzureConfigKey]); 5] = [
    ("bearer_token", &[Token]),
    ("access_key", &[AccessKey]),
    ("workload_identity", &[ClientId, AuthorityId, FederatedTokenFile]),
    ("client_secret", &[ClientId, AuthorityId, ClientSecret]),
    ("sas_token", &[SasKey]),
];

pub async fn open(location: &Location, opening: &Opening) -> anyhow::Result<Opened> {
    let builder = MicrosoftAzureBuilder::from_env();
    let setting = |key| builder.get_config_value(&key).filter(|value| !value.is_empty());
    let account = setting(AccountName).filter(|name| name.bytes().all(|byte| byte.is_ascii_alphanumeric()));
    let account = account.with_context(|| {
        format!("{location} needs a storage account; set AZURE_STORAGE_ACCOUNT_NAME to its name, in letters and digits")
    })?;
    let endpoint = parse_endpoint(setting(Endpoint), "AZURE_STORAGE_ENDPOINT")?;
    let name = describe(location, endpoint.as_ref());
    let endpoint = endpoint.map_or_else(|| format!("https://{account}.blob.core.windows.net"), Url::into);
    let endpoint = endpoint.trim_end_matches('/');

    // We always choose the kind. Left to itself, the library would fall back to asking the instance metadata address.
    let kind = match CREDENTIALS.iter().find(|(_, keys)| keys.iter().all(|key| setting(*key).is_some())) {
        Some((kind, _)) => *kind,
        None if opening.instance_credentials => "managed_identity",
        None => bail!(
            "found no Azure credentials for {name}; set AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or those of a service principal, or pass --instance-credentials for a managed identity"
        ),
    };
    let builder = builder
        .with_container_name(&location.name)
        .with_endpoint(endpoint.into())
        .with_use_emulator(false)
        .with_credential_type(kind)
        .with_client_options(client_options())
        .with_http_connector(retry::Connector)
        .with_retry(retry::library_retries());
    let build = |builder: MicrosoftAzureBuilder| {
        builder
            .build()
            .map_err(|error| anyhow!("cannot use {name}: {}; check the AZURE_* settings", root_cause(&error)))
    };
    // The library makes its credential provider only as part of a store, so the first store is built just for that.
    let credentials = library_credentials(build(builder.clone())?.credentials(), &name, "AZURE_*").await?;
    let store = build(builder.with_credentials(credentials.clone()))?;
    if opening.create {
        create_container(&format!("{endpoint}/{}", location.name), &account, &credentials.current()).await.map_err(
            |error| {
                let cause = root_cause(&*error);
                anyhow!("cannot create {name}: {cause}; check AZURE_STORAGE_ENDPOINT and the Azure credentials")
            },
        )?;
    }
    Ok((Box::new(store), name))
}

pub fn account() -> String {
    MicrosoftAzureBuilder::from_env().get_config_value(&AccountName).unwrap_or_default()
}

/// object_store cannot create a container, so this makes the request itself and has the library sign it.
async fn create_container(url: &str, account: &str, credential: &AzureCredential) -> anyhow::Result<()> {
    let mut request = HttpRequest::new(HttpRequestBody::empty());
    *request.method_mut() = Method::PUT;
    *request.uri_mut() = format!("{url}?restype=container").parse()?;
    request.headers_mut().insert(CONTENT_LENGTH, 0.into());
    AzureAuthorizer::new(credential, account).try_authorize(&mut request)?;
    let response = retry::Connector.connect(&client_options())?.execute(request).await?;
    match response.headers().get("x-ms-error-code").and_then(|code| code.to_str().ok()) {
        None if response.status() == StatusCode::CREATED => Ok(()),
        Some("ContainerAlreadyExists") => Ok(()),
        code => bail!("{} {}", response.status(), code.unwrap_or_default()),
    }
}

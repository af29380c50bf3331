//! Azurite, Microsoft's emulator of Azure Blob Storage, for one test.

use std::process::Command;

use futures::TryStreamExt;
use object_store::ObjectStore;
use object_store::azure::MicrosoftAzureBuilder;

use super::{Launch, Process, block_on, eventually_some, provided, tool};

const ACCOUNT: &str = "virga";
/// In Base64, as every key is.
const KEY: &str = "YXp1cml0ZS1zZWNyZXQ=";
const CONTAINER: &str = "records";

pub struct Azurite {
    endpoint: String,
    process: Process,
}

impl Azurite {
    pub fn start() -> Self {
        let mut command = Command::new("node");
        command.arg(tool("azurite/node_modules/azurite/dist/src/blob/main.js"));
        command.args(["--blobHost", "127.0.0.1", "--blobPort", "0", "--inMemoryPersistence", "--disableTelemetry"]);
        command.env_clear().env("PATH", provided("PATH")).env("APPLICATION_INSIGHTS_NO_STATSBEAT", "true");
        let mut process = Process::spawn(command.env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{KEY}")));
        let origin = eventually_some("Azurite listens", || {
            process.assert_running();
            Some(process.stdout().split_once("listens on ")?.1.split_once('\n')?.0.to_owned())
        });
        Self { endpoint: format!("{origin}/{ACCOUNT}"), process }
    }

    /// Replaces a command's bucket with a prefix in this server's container.
    pub fn point(&self, launch: Launch, prefix: &str) -> Launch {
        launch
            .flag("--bucket", format!("az://{CONTAINER}/{prefix}"))
            .env("AZURE_STORAGE_ENDPOINT", &self.endpoint)
            .env("AZURE_STORAGE_ACCOUNT_NAME", ACCOUNT)
            .env("AZURE_STORAGE_ACCOUNT_KEY", KEY)
    }

    /// A line for each request that it has answered.
    pub fn log(&self) -> String {
        self.process.stdout()
    }

    pub fn keys(&self, folder: &str) -> Vec<String> {
        let store = MicrosoftAzureBuilder::new()
            .with_endpoint(self.endpoint.clone())
            .with_allow_http(true)
            .with_account(ACCOUNT)
            .with_access_key(KEY)
            .with_container_name(CONTAINER)
            .build()
            .unwrap();
        let listing = store.list(Some(&folder.into())).map_ok(|object| String::from(object.location)).try_collect();
        block_on(listing).unwrap()
    }
}

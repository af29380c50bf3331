//! Topics as Iceberg tables. These tests follow the catalog to the files themselves, and `long` has real readers.

#[allow(dead_code, reason = "the library's tests use the rest")]
mod cells;
mod faults;
mod long;
mod operating;
mod rows;
mod upkeep;

use std::collections::BTreeSet;
use std::fs;

use iceberg::spec::{FormatVersion, Manifest, ManifestList};
use serde_json::{Value, json};

use crate::commands::virga;
use crate::support::{Agent, Batch, Cluster, Launch, eventually, eventually_some, http};
use crate::transactions::TOPIC;

const ON: [(&str, &str); 2] = [("virga.table", "true"), ("virga.table.commit.ms", "100")];

/// It commits, tidies and deletes at once.
fn hasty(launch: Launch) -> Launch {
    launch.flag("--upkeep-interval", "200ms").flag("--delete-after", "1s")
}

/// Where a reader gets the files that the catalog names.
#[derive(Clone, Copy)]
enum Files<'a> {
    OnDisk,
    Of(&'a Cluster),
}

/// A table as the catalog gave it at one moment.
struct Table {
    metadata: Value,
    rows: Vec<Value>,
    /// All that its current snapshot uses.
    files: BTreeSet<String>,
}

impl Files<'_> {
    fn read(self, url: &str) -> Option<Vec<u8>> {
        match self {
            Files::OnDisk => fs::read(url.strip_prefix("file://").unwrap()).ok(),
            Files::Of(cluster) => cluster.read_object(url.strip_prefix(&format!("s3://{}/", cluster.bucket)).unwrap()),
        }
    }

    /// `None` if there is no such table, or a file is missing. Rows are sorted by partition and offset.
    fn try_load(self, agent: &Agent, name: &str) -> Option<Table> {
        let (status, body) = agent.get(&format!("/iceberg/v1/namespaces/virga/tables/{name}"));
        let mut answer: Value = serde_json::from_str(&body).ok().filter(|_| status == 200)?;
        let (metadata, mut rows, mut files) = (answer["metadata"].take(), Vec::new(), BTreeSet::new());
        let mut read = |url: &str| self.read(url).inspect(|_| _ = files.insert(url.to_owned()));
        read(answer["metadata-location"].as_str().unwrap())?;
        let mut snapshots = metadata["snapshots"].as_array().into_iter().flatten();
        if let Some(current) = snapshots.find(|snapshot| snapshot["snapshot-id"] == metadata["current-snapshot-id"]) {
            let list =
                ManifestList::parse_with_version(&read(current["manifest-list"].as_str().unwrap())?, FormatVersion::V2);
            for manifest in list.unwrap().entries() {
                let manifest = Manifest::parse_avro(&read(&manifest.manifest_path)?).unwrap();
                for entry in manifest.entries().iter().filter(|entry| entry.is_alive()) {
                    rows.extend(cells::rows(read(entry.file_path())?.into()));
                }
            }
            assert_eq!(current["summary"]["total-records"], rows.len().to_string());
        }
        rows.sort_by_key(|row| ["partition", "offset"].map(|field| row["_kafka"][field].as_i64()));
        Some(Table { metadata, rows, files })
    }

    /// The table, once it lacks nothing. Under `hasty`, files can go while a slow test reads them, so it tries again.
    #[track_caller]
    fn load(self, agent: &Agent, name: &str) -> Table {
        await_caught_up(agent, name.trim_end_matches("__rejected"));
        eventually_some("the table can be read", || self.try_load(agent, name))
    }

    /// For a topic whose values stay bytes.
    #[track_caller]
    fn values(self, agent: &Agent, name: &str) -> Vec<String> {
        self.load(agent, name).values()
    }
}

impl Table {
    fn values(&self) -> Vec<String> {
        let text =
            |row: &Value| row["value"].as_str().unwrap().strip_prefix("b'").unwrap().trim_end_matches('\'').to_owned();
        self.rows.iter().map(text).collect()
    }
}

fn details(agent: &Agent, name: &str) -> Value {
    serde_json::from_str(&agent.get(&format!("/virga/v1/tables/{name}")).1).unwrap()
}

#[track_caller]
fn await_caught_up(agent: &Agent, name: &str) {
    eventually("the table has caught up", || {
        let details = details(agent, name);
        details["state"] == "off" || (details["state"] == "on" && details["lag_records"] == 0)
    });
}

/// Gives the status, and the body.
fn try_configure(agent: &Agent, topic: &str, configs: Value) -> (u16, String) {
    let (path, json) = (format!("/virga/v1/topics/{topic}/configs"), "Content-Type: application/json\r\n");
    let (status, _, body) = http::send(agent.http, "PATCH", &path, json, &configs.to_string());
    (status, body)
}

#[track_caller]
fn configure(agent: &Agent, topic: &str, configs: Value) {
    assert_eq!(try_configure(agent, topic, configs), (204, String::new()));
}

fn turn_on(agent: &Agent, topic: &str) {
    configure(agent, topic, Value::from_iter(ON));
}

/// Adds the next number to `written`, and to the first partition of `TOPIC`.
#[track_caller]
fn write_next(agent: &Agent, written: &mut Vec<String>) {
    let value = written.len().to_string();
    eventually("the record is taken", || agent.client().produce(TOPIC, 0, Batch::of([&value])).is_ok());
    written.push(value);
}

/// The shell commands and the SQL of the README's section on tables, for an agent that has the README's topic.
fn readme(agent: &Agent) -> [String; 2] {
    agent.client().create_topic("greetings", 1);
    agent.client().produce("greetings", 0, Batch::of(["hello"])).unwrap();
    let section = include_str!("../../../README.md").split("\n## ").find(|it| it.starts_with("Query it")).unwrap();
    let block = |language| section.split_once(language).unwrap().1.split_once("```").unwrap().0;
    let virga = format!("virga() {{ VIRGA_URL=http://{} '{}' \"$@\"; }}\n", agent.http, env!("CARGO_BIN_EXE_virga"));
    [virga + block("```sh\n"), block("```sql\n").replace("127.0.0.1:8080", &agent.http.to_string())]
}

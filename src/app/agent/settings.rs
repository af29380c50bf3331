//! The settings of `virga agent` and `virga dev`. A flag that has a variable is also a key of the settings file.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args, value_parser};

use super::address::Address;
use super::authorization::AuthorizationSettings;
use super::bucket::{CredentialSettings, EncryptionSettings};
use super::database::DatabaseLoginSettings;
use super::founding::InitialLatency;
use super::groups::GroupSettings;
use super::listeners::ListenerSetting;
use super::security::SecuritySettings;
use super::sources::SourceSetting;
use super::topics::TopicSetting;
use super::transactions::TransactionSettings;
use super::upkeep::UpkeepSettings;
use super::values::{interval, size, size_from};
use crate::io::bucket::{Location, Opening};
use crate::pure::limits::{BACKUP_JOURNAL_INTERVAL, MAX_TOPIC_METRICS};
use crate::server::http::AllowedHost;
use crate::services::backup::Schedule;
use crate::services::cluster::zones::{self, ZoneRange};

/// Below this, the shares of the budget are smaller than single objects.
const MIN_MEMORY: ByteSize = ByteSize::mib(32);

#[derive(Args)]
pub struct AgentSettings {
    /// The PostgreSQL database, as postgres://USER:PASSWORD@HOST:PORT/DATABASE. Of several hosts, separated by commas, the primary is used
    #[arg(long, env = "VIRGA_METADATA", value_name = "URL", hide_env_values = true)]
    pub metadata: String,

    /// The schema that holds this cluster's tables. Clusters that share a database each need their own
    #[arg(long, env = "VIRGA_METADATA_SCHEMA", value_name = "NAME", default_value = "virga")]
    pub metadata_schema: String,

    #[command(flatten)]
    pub database_login: DatabaseLoginSettings,

    /// The bucket, as s3://NAME, az://CONTAINER or gs://NAME, with an optional /PREFIX. The AWS_*, AZURE_* or GOOGLE_* variables say how to reach it
    #[arg(long, env = "VIRGA_BUCKET", value_name = "URL")]
    pub bucket: Location,

    /// Create the bucket if it does not exist
    #[arg(long, env = "VIRGA_CREATE_BUCKET", value_parser = BoolishValueParser::new())]
    pub create_bucket: bool,

    #[command(flatten)]
    pub credentials: CredentialSettings,

    #[command(flatten)]
    pub encryption: EncryptionSettings,

    /// Objects a second that this agent may write before they are full, on average. More costs more and answers sooner; 0 is no limit
    #[arg(long, env = "VIRGA_PUT_BUDGET", value_name = "PER_SECOND", default_value_t = 4)]
    pub put_budget: u32,

    /// How long to go on serving after SIGTERM, while clients and balancers move to other agents
    #[arg(long, env = "VIRGA_DRAIN_TIME", value_name = "DURATION", default_value = "3s", value_parser = drain_time)]
    pub drain_time: Duration,

    /// Where to serve the other agents [default: a free port on the host of --listen]
    #[arg(long, env = "VIRGA_PEER_LISTEN", value_name = "HOST:PORT")]
    pub peer_listen: Option<Address>,

    /// Where the other agents find this one; port 0 is the one listened on [default: the address listened on, or for
    /// 0.0.0.0 this machine's own]
    #[arg(long, env = "VIRGA_PEER_ADVERTISE", value_name = "HOST:PORT")]
    pub peer_advertise: Option<Address>,

    /// Whether traffic between agents is encrypted; it is if either end wants that [default: true if there is a --tls-cert]
    #[arg(long, env = "VIRGA_PEER_TLS", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    pub peer_tls: Option<bool>,

    /// Whether the database is backed up into the bucket, from which `virga restore` can rebuild it
    #[arg(long, env = "VIRGA_BACKUP", value_name = "BOOL", default_value_t = true)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub backup: bool,

    /// How often the tables are copied. In between, only the journal is
    #[arg(long, env = "VIRGA_BACKUP_INTERVAL", value_name = "DURATION", default_value = "15m", value_parser = interval)]
    pub backup_interval: Duration,

    /// How far back a restore can go. The objects that this takes stay in the bucket for as long
    #[arg(long, env = "VIRGA_BACKUP_KEEP", value_name = "DURATION", default_value = "1h", value_parser = interval)]
    pub backup_keep: Duration,

    #[command(flatten)]
    pub common: Settings,
}

impl AgentSettings {
    pub fn opening(&self) -> anyhow::Result<Opening> {
        Ok(Opening { create: self.create_bucket, ..self.credentials.opening(self.encryption.checked()?) })
    }

    pub fn backup_schedule(&self) -> Schedule {
        // This interval bounds what a restore can lose, which the manual promises. So --upkeep-interval may shorten it,
        // but never lengthen it.
        let journal_interval = self.common.upkeep.upkeep_interval.unwrap_or(Duration::MAX).min(BACKUP_JOURNAL_INTERVAL);
        Schedule {
            is_on: self.backup,
            snapshot_interval: self.backup_interval,
            journal_interval,
            keep: self.backup_keep,
        }
    }
}

#[derive(Args)]
pub struct DevSettings {
    /// The folder that holds the records and their order
    #[arg(long, env = "VIRGA_DATA_DIR", value_name = "DIR", default_value = "virga-data")]
    pub data_dir: PathBuf,

    /// Keep the data in a temporary folder, and delete it at exit
    #[arg(long, env = "VIRGA_EPHEMERAL", value_parser = BoolishValueParser::new(), conflicts_with = "data_dir")]
    pub ephemeral: bool,

    /// Once ready, print the addresses as one line of JSON, in place of the greeting
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub common: Settings,
}

#[derive(Args)]
pub struct Settings {
    /// Where to serve Kafka clients
    #[arg(long, env = "VIRGA_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:9092")]
    pub listen: Address,

    /// Where clients are told to find this agent; the host `auto` is this machine's own address [default: the address listened on]
    #[arg(long, env = "VIRGA_ADVERTISE", value_name = "HOST:PORT")]
    pub advertise: Option<Address>,

    /// A further listener. Its clients are told of every agent's listener of the same name. BIND may begin with
    /// a security protocol and ://
    #[arg(long, env = "VIRGA_LISTENER", value_name = "NAME=BIND=ADVERTISED", value_delimiter = ',')]
    pub listener: Vec<ListenerSetting>,

    /// Where to serve the console, the HTTP API, the schema registry, /healthz, /readyz and /metrics
    #[arg(long, env = "VIRGA_HTTP", value_name = "HOST:PORT", default_value = "127.0.0.1:8080")]
    pub http: Address,

    /// Names by which the HTTP port may be called, besides IP addresses, localhost and the agents' advertised hosts:
    /// NAME, *.DOMAIN or *
    #[arg(long, env = "VIRGA_HTTP_ALLOWED_HOSTS", value_name = "NAMES", value_delimiter = ',')]
    pub http_allowed_hosts: Vec<AllowedHost>,

    /// How many topics may have metrics of their own. The others are added up as the topic (other)
    #[arg(long, env = "VIRGA_TOPIC_METRICS", value_name = "COUNT", default_value_t = 500)]
    #[arg(value_parser = value_parser!(u32).range(0..=i64::from(MAX_TOPIC_METRICS)))]
    pub topic_metrics: u32,

    /// The availability zone that this agent runs in
    #[arg(long, env = "VIRGA_ZONE", value_name = "NAME", value_parser = zones::parse_name)]
    pub zone: Option<String>,

    /// The addresses of a zone's clients, for those that name no zone in their client.id
    #[arg(long, env = "VIRGA_ZONE_CIDR", value_name = "ZONE=CIDR", value_delimiter = ',')]
    pub zone_cidr: Vec<ZoneRange>,

    /// Whether clients are sent on to new agents, rather than finding them when their metadata expires
    #[arg(long, env = "VIRGA_SPREAD_CLIENTS", value_name = "BOOL", default_value_t = true)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub spread_clients: bool,

    /// Whether a topic is created when a client first asks for it
    #[arg(long, env = "VIRGA_AUTO_CREATE_TOPICS", value_name = "BOOL", default_value_t = true)]
    #[arg(action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    pub auto_create_topics: bool,

    /// The partitions of a topic that is created without a count
    #[arg(long, env = "VIRGA_DEFAULT_PARTITIONS", value_name = "COUNT", default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub default_partitions: u32,

    /// A topic to create at start, unless it exists
    #[arg(long, env = "VIRGA_CREATE_TOPIC", value_name = "NAME[:PARTITIONS]", value_delimiter = ',')]
    pub create_topic: Vec<TopicSetting>,

    /// A Kafka cluster that `virga import` may copy from. FILE holds its client properties, and any schema.registry.url
    #[arg(long, env = "VIRGA_SOURCE", value_name = "NAME=FILE", value_delimiter = ',')]
    pub source: Vec<SourceSetting>,

    /// The budget for all buffers and caches in memory
    #[arg(long, env = "VIRGA_MEMORY", value_name = "SIZE", default_value = "512MiB", value_parser = memory)]
    pub memory: ByteSize,

    /// The virga.latency of a cluster that this agent founds. Later, change that broker default instead [default: auto,
    /// or normal with --sse]
    #[arg(long, env = "VIRGA_INITIAL_LATENCY", value_name = "VALUE")]
    pub initial_latency: Option<InitialLatency>,

    /// How much the whole cluster may pass through the database each second, for topics whose virga.latency is auto or
    /// low. An agent holds up to 40 times as much, beside --memory
    #[arg(long, env = "VIRGA_LOW_LATENCY_BUDGET", value_name = "SIZE", default_value = "4MiB", value_parser = size)]
    pub low_latency_budget: ByteSize,

    /// The folder of the disk cache [default: $TMPDIR or /var/tmp; for dev, inside the data folder]
    #[arg(long, env = "VIRGA_CACHE_DIR", value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,

    /// The size of the disk cache; 0 turns it off
    #[arg(long, env = "VIRGA_CACHE_SIZE", value_name = "SIZE", default_value = "10GiB", value_parser = size)]
    pub cache_size: ByteSize,

    #[command(flatten)]
    pub upkeep: UpkeepSettings,

    #[command(flatten)]
    pub groups: GroupSettings,

    #[command(flatten)]
    pub transactions: TransactionSettings,

    #[command(flatten)]
    pub security: SecuritySettings,

    #[command(flatten)]
    pub authorization: AuthorizationSettings,
}

impl Settings {
    pub fn http_hosts(&self) -> Vec<AllowedHost> {
        self.http_allowed_hosts.iter().cloned().chain(self.http.host.parse()).collect()
    }
}

fn memory(text: &str) -> Result<ByteSize, String> {
    size_from(text, MIN_MEMORY)
}

fn drain_time(text: &str) -> Result<Duration, String> {
    if humantime::parse_duration(text) == Ok(Duration::ZERO) { Ok(Duration::ZERO) } else { interval(text) }
}

//! Apache Kafka: the broker that judges Virga's answers, and its tools.

use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use kafka_protocol::messages::MetadataRequest;
use tempfile::TempDir;

use super::{Client, Exit, Process, eventually, free_address, repository, run, tool};

/// Runs its arguments until its input ends, as it does when the test process ends in any way.
const UNTIL_INPUT_ENDS: &str = r#"exec 3<&0; (read -r _ <&3; kill -KILL $$) & exec "$@""#;

/// One KRaft node, with Kafka's defaults wherever one node allows.
pub struct Kafka {
    pub address: SocketAddr,
    command: Command,
    process: Process,
    folder: TempDir,
}

impl Kafka {
    /// The broker that all tests share, so give topics and groups [`unique`](super::unique) names.
    pub fn shared() -> &'static Self {
        // A static is never dropped, which is why the broker watches its input.
        static SHARED: LazyLock<Kafka> = LazyLock::new(|| Kafka::start(&[]));
        &SHARED
    }

    /// A broker of one test's own, with settings such as `num.partitions=3`. It takes several CPU seconds to start.
    pub fn start(settings: &[&str]) -> Self {
        Self::start_release("kafka", settings)
    }

    /// The same from another folder of the tools, such as `kafka-3-broker`.
    pub fn start_release(release: &str, settings: &[&str]) -> Self {
        Self::start_at(release, [free_address(), free_address()], settings)
    }

    /// The same with a second listener, on which users log in by SCRAM-SHA-256.
    pub fn start_with_logins(logins: SocketAddr, settings: &[&str]) -> Self {
        let (address, controller) = (free_address(), free_address());
        let listeners = format!("PLAINTEXT://{address},SASL_PLAINTEXT://{logins}");
        let own = [
            &format!("listeners={listeners},CONTROLLER://{controller}"),
            &format!("advertised.listeners={listeners}"),
            "listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
            "sasl.enabled.mechanisms=SCRAM-SHA-256",
            "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config=\
             org.apache.kafka.common.security.scram.ScramLoginModule required;",
        ];
        Self::start_at("kafka", [address, controller], &[&own, settings].concat())
    }

    /// A cluster of three brokers. The first is its controller too.
    pub fn start_three(settings: &[&str]) -> [Self; 3] {
        let controller = free_address();
        let kafkas = [1, 2, 3].map(|node| {
            let (address, mut own) = (free_address(), vec![format!("node.id={node}")]);
            if node > 1 {
                own.extend(["process.roles=broker".to_owned(), format!("listeners=PLAINTEXT://{address}")]);
            }
            let all = Vec::from_iter(own.iter().map(String::as_str).chain(settings.iter().copied()));
            Self::start_at("kafka", [address, controller], &all)
        });
        eventually("all have joined", || kafkas[0].client().call(12, &MetadataRequest::default()).brokers.len() == 3);
        kafkas
    }

    fn start_at(release: &str, [address, controller]: [SocketAddr; 2], settings: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new("bash");
        command.args(["-c", UNTIL_INPUT_ENDS, "kafka"]).arg(repository("tests/services/kafka")).arg(folder.path());
        command.args([address, controller].map(|address| address.port().to_string())).args(settings);
        let process = Process::spawn_reading(command.env("KAFKA_RELEASE", release), Stdio::piped());
        let mut kafka = Self { address, command, process, folder };
        kafka.await_serving();
        kafka
    }

    /// `kill -9`, and a new process on the same data and ports.
    pub fn kill_and_restart(&mut self) {
        self.process.signal(rustix::process::Signal::KILL);
        self.process.wait();
        self.process = Process::spawn_reading(&mut self.command, Stdio::piped());
        self.await_serving();
    }

    /// Its logs are in `data`.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn await_serving(&mut self) {
        let (address, process) = (self.address, &mut self.process);
        eventually("Apache Kafka serves", || {
            process.assert_running();
            TcpStream::connect(address).is_ok()
                && Client::connect(address)
                    .try_call(12, &MetadataRequest::default())
                    .is_ok_and(|metadata| !metadata.brokers.is_empty())
        });
    }

    pub fn client(&self) -> Client {
        Client::connect(self.address)
    }
}

/// A frugal JVM, to which the caller adds a main class and its arguments.
pub fn java(classpath: &[PathBuf]) -> Command {
    let mut command = Command::new("java");
    command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx256m"]);
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    command.arg(format!("-Djava.io.tmpdir={}", std::env::temp_dir().display()));
    command.arg("-cp").arg(std::env::join_paths(classpath).unwrap());
    command
}

/// Runs a class of `org.apache.kafka.tools`, such as `TopicCommand` or `consumer.ConsoleConsumer`, against a broker.
#[track_caller]
pub fn kafka_tool(class: &str, broker: SocketAddr, arguments: &[&str]) -> Exit {
    run(java(&[tool("kafka/libs/*")])
        .arg(format!("org.apache.kafka.tools.{class}"))
        .args(["--bootstrap-server", &broker.to_string()])
        .args(arguments))
}

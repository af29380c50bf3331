//! Starting the `virga` binary.

use std::collections::BTreeMap;
use std::fs;
use std::panic::Location;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use rustix::process::Pid;
use tempfile::TempDir;

use super::agent::events;
use super::{Agent, Exit, Process, eventually_some, run, run_with_input};

/// A long run names a copy, so that building meanwhile does not change what it restarts.
static BINARY: LazyLock<String> =
    LazyLock::new(|| std::env::var("VIRGA_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_virga").into()));

/// The suites whose clusters are founded as a user's are, with `virga.latency=auto`. The others watch or break the
/// bucket, or count on a write's object, so theirs are founded with `normal`. See [`Launch::with_default_latency`].
const SUITES_WITH_DEFAULT_LATENCY: [&str; 6] =
    ["applications", "clients", "differential", "groups", "install", "transactions"];
const INITIAL_LATENCY: &str = "VIRGA_INITIAL_LATENCY";

/// A data folder for `virga dev`. Start it again to restart on the same data.
pub struct Dev {
    folder: Arc<TempDir>,
}

impl Dev {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap().into() }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    #[track_caller]
    pub fn launch(&self) -> Launch {
        Launch { data: Some(self.folder.clone()), ..Launch::server("dev").flag("--data-dir", self.path().display()) }
    }

    #[track_caller]
    pub fn start(&self) -> Agent {
        self.launch().start()
    }
}

/// A command line in the making. Its process inherits none of the test's `VIRGA_*` or `AWS_*` variables.
#[derive(Clone)]
#[must_use]
pub struct Launch {
    wrapper: Vec<String>,
    program: String,
    arguments: Vec<String>,
    flags: BTreeMap<String, String>,
    environment: BTreeMap<String, String>,
    /// Keeps the folder of a [`Dev`] for as long as its agent lives.
    data: Option<Arc<TempDir>>,
}

impl Launch {
    /// `virga` with exactly these arguments.
    pub fn new(arguments: &[&str]) -> Self {
        Self {
            wrapper: Vec::new(),
            program: BINARY.clone(),
            arguments: owned(arguments),
            flags: BTreeMap::new(),
            environment: BTreeMap::new(),
            data: None,
        }
        .env("AWS_ACCESS_KEY_ID", "dummy")
        .env("AWS_SECRET_ACCESS_KEY", "dummy")
        .env("AWS_REGION", "us-east-1")
        .env("AWS_EC2_METADATA_DISABLED", "true")
    }

    #[track_caller]
    pub(super) fn server(command: &str) -> Self {
        let caller = Location::caller().file();
        let is_default =
            SUITES_WITH_DEFAULT_LATENCY.iter().any(|suite| caller.contains(&format!("integration/{suite}/")));
        let launch = if is_default { Self::new(&[command]) } else { Self::new(&[command]).with_normal_latency() };
        launch.flag("--listen", "127.0.0.1:0").flag("--http", "127.0.0.1:0").flag("--log-format", "json")
    }

    /// If this agent founds its cluster, it does so as a user's would, whatever the suite.
    pub fn with_default_latency(self) -> Self {
        self.without(INITIAL_LATENCY)
    }

    /// If this agent founds its cluster, a topic without configs writes objects.
    pub fn with_normal_latency(self) -> Self {
        self.env(INITIAL_LATENCY, "normal")
    }

    /// Sets a flag that takes a value, replacing any earlier value.
    pub fn flag(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.insert(name.into(), value.to_string());
        self
    }

    /// Adds an argument as it is.
    pub fn arg(mut self, argument: &str) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.environment.insert(name.into(), value.to_string());
        self
    }

    /// Takes back a flag, an argument or a variable.
    pub fn without(mut self, name: &str) -> Self {
        self.flags.remove(name);
        self.environment.remove(name);
        self.arguments.retain(|argument| argument != name);
        self
    }

    /// Runs under another command, such as `["prlimit", "--nofile=64"]`. Signals still go to the agent itself.
    pub fn wrap(mut self, wrapper: &[&str]) -> Self {
        self.wrapper = owned(wrapper);
        self
    }

    /// Runs another build of `virga`.
    pub fn program(self, path: &Path) -> Self {
        Self { program: path.display().to_string(), ..self }
    }

    /// Runs until the process ends by itself.
    #[track_caller]
    pub fn run(self) -> Exit {
        run(&mut self.clone().command(&TempDir::new().unwrap()))
    }

    /// The same, with this on its standard input.
    #[track_caller]
    pub fn run_on(self, input: impl AsRef<[u8]>) -> Exit {
        run_with_input(&mut self.clone().command(&TempDir::new().unwrap()), input.as_ref())
    }

    /// Starts a command that needs no home folder, and does not wait for it.
    pub fn spawn(self) -> Process {
        Process::spawn(self.command(&TempDir::new().unwrap()).current_dir("/"))
    }

    /// Starts the agent and waits until it serves.
    #[track_caller]
    pub fn start(self) -> Agent {
        self.try_start().unwrap_or_else(|exit| panic!("the agent ended with {}: {}", exit.status, exit.stderr))
    }

    /// For an agent that may end before it serves.
    #[track_caller]
    pub fn try_start(self) -> Result<Agent, Exit> {
        let home = TempDir::new().unwrap();
        let mut process = Process::spawn(&mut self.clone().command(&home));
        let ready = eventually_some("the agent is ready", || {
            if !process.is_running() {
                return Some(Err(process.wait()));
            }
            events(&process).into_iter().find(|event| event["message"] == "ready").map(Ok)
        })?;
        let address = |name: &str| ready[name].as_str().unwrap().parse().unwrap();
        let binary = fs::canonicalize(&self.program).unwrap();
        let is_agent = |pid: &Pid| fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|program| program == binary);
        let pid = process.family().into_iter().find(is_agent).unwrap_or(process.pid());
        Ok(Agent { kafka: address("kafka"), http: address("http"), pid, process, _home: home, _data: self.data })
    }

    fn command(mut self, home: &TempDir) -> Command {
        if self.arguments.first().is_some_and(|command| command == "agent") {
            self.flags.entry("--cache-dir".into()).or_insert(home.path().join("cache").display().to_string());
        }
        let mut words = self.wrapper.into_iter().chain([self.program]).chain(self.arguments);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(self.flags.into_iter().flat_map(<[String; 2]>::from));
        let inherited = std::env::vars().filter(|(name, _)| name == "PATH" || name.starts_with("RUST_"));
        command.env_clear().envs(inherited).env("HOME", home.path()).env("TMPDIR", home.path());
        command.envs(self.environment).current_dir(home);
        command
    }
}

/// The same command, run by the first release, which `tests/run --long` builds.
pub fn released(launch: Launch) -> Launch {
    launch.program(&super::tool("release-1/bin/virga"))
}

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}

//! Runs a scenario's program, and kills and starts agents when it asks.

use std::io::{self, Write};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::{Cluster, Process, free_address, repository, tool};

/// Each wait in a scenario gives up much sooner, and says what it waited for.
const LONGEST_RUN: Duration = Duration::from_secs(30 * 60);

/// Applications are heavy, and would time out each other's sessions.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

#[must_use]
pub struct Scenario {
    command: Command,
    agent_flags: Vec<String>,
}

impl Scenario {
    pub fn new(program: &str) -> Self {
        let mut command = Command::new(tool("python/bin/python"));
        command.arg("-B").arg(repository("tests/applications").join(program));
        Self { command, agent_flags: Vec::new() }
    }

    pub fn given(mut self, argument: impl ToString) -> Self {
        self.command.arg(argument.to_string());
        self
    }

    pub fn on_agents_with(mut self, flags: &[&str]) -> Self {
        self.agent_flags.extend(flags.iter().map(ToString::to_string));
        self
    }

    pub fn run(mut self) {
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let (cluster, folder) = (Cluster::new(), TempDir::new().unwrap());
        let addresses = [free_address(), free_address()].map(|address| address.to_string());
        let launch = self.agent_flags.iter().fold(cluster.launch(), |launch, flag| launch.arg(flag));
        let start = |agent: usize| Some(launch.clone().flag("--listen", &addresses[agent]).start());
        let mut agents = [start(0), start(1)];

        let (input, mut replies) = io::pipe().unwrap();
        self.command.env("BROKERS", addresses.join(",")).current_dir(&folder);
        self.command.env("HTTP", Vec::from_iter(agents.iter().flatten().map(|it| it.http.to_string())).join(","));
        let mut program = Process::spawn_reading(&mut self.command, input.into());
        let (began, mut served) = (Instant::now(), 0);
        while program.is_running() {
            assert!(began.elapsed() < LONGEST_RUN, "the scenario never ended");
            let requests = program.stdout();
            for request in requests.split_inclusive('\n').skip(served).filter_map(|line| line.strip_suffix('\n')) {
                match request.split_once(' ').map(|(verb, agent)| (verb, agent.parse::<usize>())) {
                    Some(("kill", Ok(agent))) => agents[agent].take().expect("a running agent").kill(),
                    Some(("start", Ok(agent))) => agents[agent] = start(agent),
                    _ => panic!("not a request: {request}"),
                }
                writeln!(replies, "done").unwrap();
                served += 1;
            }
            sleep(Duration::from_millis(50));
        }
        assert!(program.wait().status.success(), "the scenario failed");
        assert!(agents.iter_mut().flatten().all(|agent| agent.is_running()), "an agent ended by itself");
    }
}

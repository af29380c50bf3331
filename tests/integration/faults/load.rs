//! The clients of a fault run, which work until they are dropped.

use std::io;
use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle, sleep};
use std::time::Duration;

use super::history::History;
use super::probes::Probe;
use super::watcher::Watcher;
use crate::clients::driver::Driver;
use crate::support::Process;

type Named = (&'static str, fn() -> Driver);

pub const CLIENTS: [Named; 2] = [("java", Driver::java), ("rdkafka", Driver::confluent_kafka)];
const PROBE_PAUSE: Duration = Duration::from_millis(400);
/// Past the commit deadline, so that a writer hears how its writes ended.
const WRITER_PATIENCE: Duration = Duration::from_secs(20);
const READER_PATIENCE: Duration = Duration::from_secs(4);

type Step = fn(&mut Probe) -> io::Result<()>;

pub struct Load {
    clients: Vec<Process>,
    probes: Vec<JoinHandle<()>>,
    stopping: Arc<AtomicBool>,
    history: Arc<History>,
}

impl Load {
    pub fn start(agents: &[SocketAddr], history: &Arc<History>) -> Self {
        let brokers = Vec::from_iter(agents.iter().map(ToString::to_string)).join(",");
        let clients = CLIENTS.map(|(name, driver)| {
            let mut command = driver().command(&["workload", &brokers, name]);
            Process::spawn_between(&mut command, Stdio::null(), Some(history.appender()))
        });
        let mut load =
            Self { clients: clients.into(), probes: Vec::new(), stopping: Arc::default(), history: history.clone() };
        for (index, &agent) in agents.iter().enumerate() {
            load.probe(format!("writer-{index}"), agent, WRITER_PATIENCE, |probe| probe.write());
            load.probe(format!("reader-{index}"), agent, READER_PATIENCE, |probe| {
                probe.observe().and_then(|()| probe.browse())
            });
        }
        load
    }

    /// Watches one agent, at its own Kafka and HTTP ports.
    pub fn watch(&mut self, index: usize, ports: [SocketAddr; 2]) {
        let (stopping, history, mut watcher) = (self.stopping.clone(), self.history.clone(), Watcher::new(ports));
        self.probes.push(thread::spawn(move || {
            while !stopping.load(Relaxed) {
                watcher.look().iter().for_each(|seen| history.say(&format!("watcher-{index}"), seen));
                sleep(Duration::from_secs(1));
            }
        }));
    }

    fn probe(&mut self, role: String, agent: SocketAddr, patience: Duration, step: Step) {
        let (stopping, history) = (self.stopping.clone(), self.history.clone());
        self.probes.push(thread::spawn(move || {
            let (mut connection, mut connections) = (None, 0);
            while !stopping.load(Relaxed) {
                if connection.is_none() {
                    connections += 1;
                    connection = Probe::connect(agent, format!("{role}.{connections}"), patience, &history).ok();
                }
                connection.take_if(|probe| step(probe).is_err());
                sleep(PROBE_PAUSE);
            }
        }));
    }

    /// The clients' own logs.
    pub fn logs(&self) -> String {
        self.clients.iter().map(Process::stderr).collect()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stopping.store(true, Relaxed);
        for mut client in self.clients.drain(..) {
            if !client.is_running() {
                self.history.say("run", "failed a client ended by itself");
            }
        }
        for probe in self.probes.drain(..) {
            if probe.join().is_err() {
                self.history.say("run", "failed a probe could not make sense of an answer");
            }
        }
    }
}

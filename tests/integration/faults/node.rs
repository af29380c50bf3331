//! One agent, with a proxy on each of its links. It keeps its addresses across restarts.

use std::fs::{self, File};
use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use rustix::process::Signal;

use super::databases::Databases;
use super::machine::Machine;
use super::plan::Link;
use crate::support::{Agent, Cluster, Database, Launch, Proxy, S3Proxy, eventually_some, free_address, unique};

pub struct Node {
    agent: Option<Agent>,
    launch: Launch,
    /// The log of every life but the present one.
    log: PathBuf,
    /// Its Kafka and HTTP ports, with no proxy before them.
    pub ports: [SocketAddr; 2],
    /// In the database.
    pub user: String,
    password: String,
    pub machine: Machine,
    pub bucket: S3Proxy,
    databases: [Proxy; 2],
    peers: Proxy,
    clients: Proxy,
}

impl Node {
    pub fn new(
        index: usize,
        cluster: &Cluster,
        databases: &Databases,
        grace: &str,
        [inline_budget, zone]: [&str; 2],
        log: PathBuf,
    ) -> Self {
        let (kafka, peer, machine) = (free_address(), free_address(), Machine::new());
        let (clients, peers, bucket) = (Proxy::to(kafka), Proxy::to(peer), cluster.s3_proxy());
        let hosts = databases.copies.each_ref().map(|copy| Proxy::to(copy.address()));
        let both = format!("{},{}", hosts[0].address, hosts[1].address);
        let (http, user, password) = (free_address(), format!("agent_{index}"), unique("password"));
        let mut url = cluster.database.url_of_new_user(&user, &password);
        url.set_password(None).unwrap();
        let launch = machine
            .host(cluster.launch())
            .env("AWS_ENDPOINT_URL", bucket.url())
            .flag("--metadata", url.as_str().replace(&cluster.database.address().to_string(), &both))
            .flag("--metadata-password-file", log.with_extension("password").display())
            .flag("--http", http)
            .flag("--listen", kafka)
            .flag("--advertise", clients.address)
            .flag("--peer-listen", peer)
            .flag("--peer-advertise", peers.address)
            .flag("--zone", zone)
            .flag("--spread-clients", true)
            .flag("--low-latency-budget", inline_budget)
            .flag("--memory", "64MiB")
            .flag("--upkeep-interval", "1s")
            .flag("--merge-after", "2s")
            .flag("--purge-after", "5s")
            .flag("--delete-after", grace)
            .flag("--backup-interval", "20s")
            .flag("--backup-keep", "10s")
            .flag("--group-initial-rebalance-delay", "0s")
            .flag("--group-consumer-session-timeout", "10s")
            .flag("--group-consumer-heartbeat-interval", "2s");
        File::create(&log).unwrap();
        let ports = [kafka, http];
        let node =
            Self { agent: None, launch, log, ports, user, password, machine, bucket, databases: hosts, peers, clients };
        node.write_password();
        node
    }

    pub fn rotate_password(&mut self, database: &Database) {
        self.password = unique("password");
        database.alter_user(&self.user, &format!("PASSWORD '{}'", self.password));
    }

    /// Tells the agent its password.
    pub fn write_password(&self) {
        fs::write(self.log.with_extension("password"), &self.password).unwrap();
    }

    /// Starts it again with a planted bug.
    pub fn pretend(&mut self, pretence: &str) {
        self.kill();
        self.launch = self.launch.clone().env("VIRGA_PRETEND", pretence);
        self.start();
    }

    /// Where clients find it.
    pub fn address(&self) -> SocketAddr {
        self.clients.address
    }

    pub fn proxies(&self, link: Link) -> &[Proxy] {
        match link {
            Link::Database => &self.databases,
            Link::Bucket => std::slice::from_ref(&self.bucket),
            Link::Peers => std::slice::from_ref(&self.peers),
            Link::Clients => std::slice::from_ref(&self.clients),
        }
    }

    /// Tries again as a supervisor would, since an agent that is kept waiting by a store at its start ends.
    pub fn start(&mut self) {
        if self.agent.is_none() {
            let attempt = || self.launch.clone().try_start().inspect_err(|exit| self.keep(&exit.stderr)).ok();
            self.agent = Some(eventually_some("the agent starts", attempt));
        }
    }

    pub fn signal(&mut self, signal: Signal) {
        if let Some(agent) = &mut self.agent
            && agent.is_running()
        {
            agent.signal(signal);
        }
    }

    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.await_end();
    }

    /// Whether it ended well, if it was running.
    pub fn await_end(&mut self) -> Option<bool> {
        let exit = self.agent.take()?.wait();
        self.keep(&exit.stderr);
        Some(exit.status.success())
    }

    pub fn has_crashed(&mut self) -> bool {
        self.agent.as_mut().is_some_and(|agent| !agent.is_running())
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap() + &self.agent.as_ref().map(Agent::log).unwrap_or_default()
    }

    pub fn agent(&self) -> &Agent {
        self.agent.as_ref().expect("a running agent")
    }

    fn keep(&self, log: &str) {
        File::options().append(true).open(&self.log).unwrap().write_all(log.as_bytes()).unwrap();
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.agent.iter().for_each(|agent| self.keep(&agent.log()));
    }
}

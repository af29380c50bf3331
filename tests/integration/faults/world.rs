//! The servers of a fault run, and what each fault does to them.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::Signal;

use super::databases::Databases;
use super::history::History;
use super::node::Node;
use super::plan::{Blow, Fault, LINKS, Link, Round};
use crate::support::{Cluster, Proxy};

pub const AGENTS: usize = 3;
/// How PostgreSQL's reply to a procedure's call ends. Agents call one only to append to the journal.
const COMMIT_REPLY: &[u8] = b"C\0\0\0\x09CALL\0";

/// The first agent writes only objects. On the others, connections switch paths; see `neighbour`.
const INLINE_BUDGETS: [&str; 3] = ["0", "64KiB", "64KiB"];

/// In seconds. It is past every deadline, but the bucket still takes signatures, so objects get dates from the future.
const CLOCK_STEP: i64 = 600;

pub struct World {
    pub nodes: [Node; AGENTS],
    pub databases: Databases,
    bucket: String,
    pub lost_commit_replies: Arc<AtomicUsize>,
    pub truncated_replies: Arc<AtomicUsize>,
}

impl World {
    /// The agents' logs go into `folder`. They delete an unused object after `grace`.
    pub fn start(folder: &Path, grace: &str) -> Self {
        Self::in_zones(folder, grace, ["a"; AGENTS])
    }

    pub fn in_zones(folder: &Path, grace: &str, zones: [&str; AGENTS]) -> Self {
        let databases = Databases::new();
        let cluster = Cluster::on(databases.primary().clone());
        let mut nodes = std::array::from_fn(|it| {
            Node::new(
                it,
                &cluster,
                &databases,
                grace,
                [INLINE_BUDGETS[it], zones[it]],
                folder.join(format!("agent-{it}.log")),
            )
        });
        nodes.iter_mut().for_each(Node::start);
        let (lost_commit_replies, truncated_replies) = Default::default();
        Self { nodes, databases, bucket: cluster.bucket, lost_commit_replies, truncated_replies }
    }

    /// The two stores, with nothing in between.
    pub fn cluster(&self) -> Cluster {
        Cluster { database: self.databases.primary().clone(), bucket: self.bucket.clone() }
    }

    pub fn addresses(&self) -> [SocketAddr; AGENTS] {
        self.nodes.each_ref().map(Node::address)
    }

    /// Strikes a round's blows, holds them, and heals everything.
    pub fn play(&mut self, round: &Round, history: &History) {
        for blow in &round.blows {
            history.say("run", format_args!("note {blow:?}"));
            self.strike(blow);
            sleep(blow.pause);
        }
        sleep(round.hold);
        round.blows.iter().for_each(|blow| self.lift(blow, history));
        self.revive(history);
    }

    /// Makes the database silently ignore some writes.
    pub fn ignore(&self, writes: &str, condition: &str) {
        self.databases.primary().sql(&format!(
            "CREATE FUNCTION public.ignore() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
            CREATE TRIGGER ignore BEFORE {writes} FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION public.ignore()"
        ));
    }

    pub fn strike(&mut self, blow: &Blow) {
        match blow.fault {
            Fault::DatabaseRestart | Fault::Failover => self.databases.crash(),
            Fault::OldSnapshot => self.databases.hold_snapshot(),
            Fault::ClockStep => self.databases.machine.skew_clock(CLOCK_STEP),
            _ => {}
        }
        for &victim in &blow.victims {
            let node = &mut self.nodes[victim];
            match blow.fault {
                Fault::Cut(link) => node.proxies(link).iter().for_each(Proxy::refuse),
                Fault::BlackHole(link) => node.proxies(link).iter().for_each(Proxy::black_hole),
                Fault::Isolation => LINKS.iter().flat_map(|link| node.proxies(*link)).for_each(Proxy::black_hole),
                Fault::LostCommitReply => node.proxies(Link::Database).iter().for_each(|proxy| {
                    let is_commit = |reply: &[u8]| reply.windows(COMMIT_REPLY.len()).any(|part| part == COMMIT_REPLY);
                    proxy.censor(often(&self.lost_commit_replies, is_commit, |_| 0));
                }),
                Fault::BucketRefusals => node.bucket.slow_down(Some(["", ""])),
                Fault::SlowBucket => node.bucket.censor(|reply| {
                    sleep(Duration::from_millis(rand::random_range(0..3000)));
                    reply.len()
                }),
                Fault::TruncatedBucket => {
                    node.bucket.censor(often(&self.truncated_replies, |_| true, |length| rand::random_range(..length)));
                }
                Fault::RefusedPuts => node.bucket.deny(Some("PUT")),
                Fault::RefusedGets => node.bucket.deny(Some("GET")),
                Fault::RotatedPassword => node.rotate_password(self.databases.primary()),
                // Enough for some of its work, and too few for all of it.
                Fault::ConnectionLimit => self.databases.primary().alter_user(&node.user, "CONNECTION LIMIT 2"),
                Fault::ClockStep => node.machine.skew_clock(CLOCK_STEP),
                Fault::ClockAhead => node.machine.skew_clock(blow.skew as i64),
                Fault::ClockBehind => node.machine.skew_clock(-(blow.skew as i64)),
                Fault::FullDisk => node.machine.use_disk("full"),
                Fault::ReadOnlyDisk => node.machine.use_disk("read-only"),
                Fault::Freeze => node.signal(Signal::STOP),
                Fault::Terminate => node.signal(Signal::TERM),
                Fault::Kill => node.kill(),
                Fault::DatabaseRestart | Fault::Failover | Fault::OldSnapshot => {}
            }
        }
    }

    pub fn lift(&mut self, blow: &Blow, history: &History) {
        match blow.fault {
            Fault::DatabaseRestart => self.databases.recover(),
            Fault::Failover => self.databases.fail_over(),
            Fault::OldSnapshot => self.databases.release_snapshot(),
            Fault::ClockStep => self.databases.machine.skew_clock(0),
            _ => {}
        }
        for &victim in &blow.victims {
            let node = &mut self.nodes[victim];
            match blow.fault {
                Fault::RefusedPuts | Fault::RefusedGets => node.bucket.deny(None),
                Fault::RotatedPassword => node.write_password(),
                Fault::ConnectionLimit => {
                    self.databases.primary().sql(&format!("ALTER ROLE {} CONNECTION LIMIT -1", node.user));
                }
                Fault::ClockStep | Fault::ClockAhead | Fault::ClockBehind => node.machine.skew_clock(0),
                Fault::FullDisk | Fault::ReadOnlyDisk => node.machine.use_disk("sound"),
                Fault::Freeze => node.signal(Signal::CONT),
                Fault::Terminate | Fault::Kill => {
                    if blow.fault == Fault::Terminate && node.await_end() == Some(false) {
                        history.say("run", format_args!("failed agent {victim} did not stop in good order"));
                    }
                    node.start();
                }
                _ => {
                    node.bucket.slow_down(None);
                    LINKS.iter().flat_map(|link| node.proxies(*link)).for_each(Proxy::heal);
                }
            }
        }
    }

    /// No fault gives an agent reason to end by itself.
    pub fn revive(&mut self, history: &History) {
        for (index, node) in self.nodes.iter_mut().enumerate() {
            if node.has_crashed() {
                history.say("run", format_args!("failed agent {index} ended by itself"));
                node.await_end();
                node.start();
            }
        }
    }

    pub fn logs(&self) -> String {
        self.nodes.iter().map(Node::log).collect()
    }
}

/// A censor that cuts half of the replies that `is_target` picks to the length that `cut` gives, and counts them.
fn often(
    count: &Arc<AtomicUsize>,
    is_target: fn(&[u8]) -> bool,
    cut: fn(usize) -> usize,
) -> impl Fn(&[u8]) -> usize + use<> {
    let count = count.clone();
    move |reply| {
        if reply.is_empty() || !is_target(reply) || rand::random() {
            return reply.len();
        }
        count.fetch_add(1, Relaxed);
        cut(reply.len())
    }
}

//! Which faults strike whom, and for how long. It depends on the seed alone.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};

use super::world::AGENTS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Database,
    Bucket,
    Peers,
    Clients,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Cut(Link),
    BlackHole(Link),
    /// A black hole on every link.
    Isolation,
    LostCommitReply,
    BucketRefusals,
    SlowBucket,
    TruncatedBucket,
    RefusedPuts,
    RefusedGets,
    /// The agent's file gets the new password only when the fault ends.
    RotatedPassword,
    ConnectionLimit,
    OldSnapshot,
    /// Of the database and all agents together.
    ClockStep,
    ClockAhead,
    ClockBehind,
    FullDisk,
    ReadOnlyDisk,
    Freeze,
    DatabaseRestart,
    Failover,
    Terminate,
    Kill,
}

pub const LINKS: [Link; 4] = [Link::Database, Link::Bucket, Link::Peers, Link::Clients];
const MINUTE: u64 = 60;
/// In seconds: tolerated, refused by the database, refused by the bucket too, and past every default retention.
const SKEWS: [u64; 5] = [2, 4, 30, 60 * MINUTE, 30 * 24 * 60 * MINUTE];

impl Fault {
    pub fn all() -> Vec<Fault> {
        use Fault::*;
        let of_links = LINKS.into_iter().flat_map(|link| [Cut(link), BlackHole(link)]);
        let of_replies = [LostCommitReply, BucketRefusals, SlowBucket, TruncatedBucket, RefusedPuts, RefusedGets];
        let of_sessions = [RotatedPassword, ConnectionLimit, OldSnapshot];
        let of_machines = [Isolation, ClockStep, ClockAhead, ClockBehind, FullDisk, ReadOnlyDisk];
        let of_processes = [Freeze, DatabaseRestart, Failover, Terminate, Kill];
        of_links.chain(of_replies).chain(of_sessions).chain(of_machines).chain(of_processes).collect()
    }

    pub fn is_of_database(self) -> bool {
        matches!(self, Fault::DatabaseRestart | Fault::Failover)
    }

    /// A round has at most one of these. Ending a connection limit takes a database that is up.
    fn is_exclusive(self) -> bool {
        self.is_of_database() || self == Fault::ConnectionLimit
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Blow {
    pub fault: Fault,
    /// The agents that it strikes.
    pub victims: Vec<usize>,
    /// For a clock, in seconds.
    pub skew: u64,
    /// How long after it the next one comes.
    pub pause: Duration,
}

/// Faults that are in force together. They strike, and later end, in the order of [`Fault`], so that an agent starts
/// again only when it can.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub blows: Vec<Blow>,
    pub hold: Duration,
    pub rest: Duration,
}

pub struct Plan {
    random: StdRng,
    /// Faults are dealt like cards, so each kind comes once before any comes again.
    deck: Vec<Fault>,
    longest_hold: Duration,
}

impl Plan {
    pub fn new(seed: u64, longest_hold: Duration) -> Self {
        Self { random: StdRng::seed_from_u64(seed), deck: Vec::new(), longest_hold }
    }

    pub fn round(&mut self) -> Round {
        if self.deck.is_empty() {
            self.deck = Fault::all();
            self.deck.shuffle(&mut self.random);
        }
        let mut agents = Vec::from_iter(0..AGENTS);
        agents.shuffle(&mut self.random);
        let mut blows: Vec<Blow> = Vec::new();
        for agent in agents {
            let has_exclusive = blows.iter().any(|blow| blow.fault.is_exclusive());
            let Some(fault) = self.deck.pop_if(|next| !(next.is_exclusive() && has_exclusive)) else { break };
            let victims = match fault {
                _ if fault.is_of_database() => Vec::new(),
                Fault::OldSnapshot => Vec::new(),
                Fault::ClockStep => (0..AGENTS).collect(),
                Fault::Freeze | Fault::Terminate => vec![agent],
                _ if self.random.random_ratio(1, 5) => (0..AGENTS).collect(),
                _ => vec![agent],
            };
            blows.push(Blow {
                fault,
                victims,
                skew: *SKEWS.choose(&mut self.random).unwrap(),
                pause: self.millis(0, 800),
            });
        }
        blows.sort_by_key(|blow| blow.fault);
        // Most outlast a lease or a client's timeout. Some also outlast the commit deadline.
        let hold = if self.random.random_ratio(1, 6) { self.millis(12_000, 25_000) } else { self.millis(1000, 9000) };
        Round { blows, hold: hold.min(self.longest_hold), rest: self.millis(500, 5000).min(self.longest_hold / 2) }
    }

    fn millis(&mut self, least: u64, most: u64) -> Duration {
        Duration::from_millis(self.random.random_range(least..most))
    }
}

#[test]
fn a_seed_gives_one_plan_which_begins_with_every_fault() {
    let blows = |seed| {
        let mut plan = Plan::new(seed, Duration::MAX);
        Vec::from_iter(std::iter::repeat_with(|| plan.round()).flat_map(|round| round.blows).take(Fault::all().len()))
    };
    assert_eq!(blows(1), blows(1));
    assert_ne!(blows(1), blows(2));
    assert!(Fault::all().iter().all(|fault| blows(1).iter().any(|blow| blow.fault == *fault)));
}

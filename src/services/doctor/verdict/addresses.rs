//! The addresses that live agents advertise.

use std::net::SocketAddr;

use crate::services::doctor::finding::Check::Addresses;
use crate::services::doctor::finding::Finding;
use crate::services::doctor::probe::{AgentProbes, Answer, Probe};

pub fn judge(agents: &[AgentProbes]) -> Vec<Finding> {
    if agents.is_empty() {
        return vec![Addresses.unchecked("no agent is running", "start one, and ask again")];
    }
    let mut probes = Vec::from_iter(agents.iter().flat_map(|agent| &agent.probes));
    probes.sort_by_key(|probe| (&probe.address, &probe.listener));
    // Agents behind one balancer share a listener's address. They cannot share a peer port.
    let shared = probes.chunk_by(|a, b| (&a.address, &a.listener) == (&b.address, &b.listener));
    let mut findings = Vec::from_iter(shared.filter_map(|same| fault(same[0], same.len(), &probes)));
    for agent in agents {
        match agent.probes.first() {
            None => findings.push(Addresses.unchecked("an agent's addresses cannot be read", "ask the newest release")),
            Some(Probe { address, .. }) if !agent.is_healthy => findings.push(Addresses.warning(
                format!("the agent at {address} takes no clients"),
                "unless it is stopping, see what has stalled under `duties`, or in its log",
            )),
            Some(_) => {}
        }
    }
    if findings.is_empty() {
        let listeners = Vec::from_iter(probes.iter().filter(|probe| probe.listener.is_some()));
        let mut message = format!("this machine reaches every address of the live agents ({})", agents.len());
        if listeners.iter().any(|probe| matches!(probe.answer, Answer::Open)) {
            message += ", though some do not say whose they are, as when they want TLS or a login";
        }
        if listeners.iter().all(|probe| is_loopback(&probe.address)) {
            message += "; all are loopback, for clients on this machine only";
        }
        findings.push(Addresses.ok(message));
    }
    findings
}

fn fault(Probe { listener, address, answer }: &Probe, agents: usize, all: &[&Probe]) -> Option<Finding> {
    let (what, flag, who) = match listener {
        Some(name) => (format!("the listener {name} at {address}"), "--advertise or --listener", "clients"),
        None => (format!("the peer port at {address}"), "--peer-advertise", "the other agents"),
    };
    let fix = format!("give that agent's {flag} an address at which {who} reach it");
    let is_odd_one = || all.iter().any(|other| other.listener == *listener && !is_loopback(&other.address));
    match answer {
        Answer::Closed(why) => Some(
            Addresses
                .failed(format!("this machine cannot reach {what}: {why}"), format!("{fix}, or open the firewall")),
        ),
        Answer::Stranger => Some(Addresses.failed(format!("another cluster answers for {what}"), fix)),
        _ if listener.is_none() && agents > 1 => {
            Some(Addresses.failed(format!("{agents} agents advertise {what}"), fix))
        }
        _ if is_loopback(address) && is_odd_one() => {
            Some(Addresses.warning(format!("{what} is on loopback, unlike other agents'"), fix))
        }
        Answer::Ours | Answer::Open => None,
    }
}

fn is_loopback(address: &str) -> bool {
    address.starts_with("localhost:") || address.parse().is_ok_and(|address: SocketAddr| address.ip().is_loopback())
}

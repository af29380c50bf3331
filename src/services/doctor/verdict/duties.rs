//! What the live agents say of their own work.

use crate::runtime::text::printable;
use crate::services::doctor::finding::Check::Duties;
use crate::services::doctor::finding::Finding;
use crate::services::doctor::probe::AgentProbes;

pub fn judge(agents: &[AgentProbes]) -> Vec<Finding> {
    if agents.is_empty() {
        return vec![Duties.unchecked("no agent is running", "start one, and ask again")];
    }
    let mut findings = Vec::new();
    for agent in agents {
        let address = agent.probes.first().map_or("an unknown address", |probe| &probe.address);
        match &agent.stalls {
            None => {
                findings.push(Duties.unchecked(format!("the agent at {address} does not report them"), "upgrade it"))
            }
            Some(stalls) => findings.extend(stalls.iter().map(|stall| {
                let fix = "remove that cause, and the agent recovers by itself; see docs/operating.md";
                Duties.failed(printable(&format!("on the agent at {address}, {stall}")), fix)
            })),
        }
    }
    if findings.is_empty() {
        findings.push(Duties.ok("no live agent reports work that has stalled"));
    }
    findings
}

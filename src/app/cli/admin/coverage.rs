//! Telling the reader which agents the cluster's figures lack.

use crate::runtime::text::printable;
use crate::server::http::api_types::Coverage;

/// A line for each missing agent, or nothing.
pub fn warnings(coverage: &Coverage) -> String {
    if coverage.agents.is_empty() && coverage.missing_agents > 0 {
        return format!("MISSING: these figures lack {} of the cluster's agents\n", coverage.missing_agents);
    }
    let lines = coverage.agents.iter().filter_map(|agent| {
        let (id, why) = (agent.id.0, agent.missing.as_ref()?);
        let line = format!("MISSING: these figures lack the agent {id} at {}, because {why}", agent.address);
        Some(printable(&line) + "\n")
    });
    lines.collect()
}

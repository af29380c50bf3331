//! An agent that cannot do its work says so, during a fault as well as after it.

use std::collections::HashMap;

use super::{Anomaly, Kind};
use crate::faults::history::{Deed, Event};

/// How many seconds an agent has to notice. The watcher's own timeouts come on top of the agent's.
fn allowance(work: &str) -> i64 {
    if work == "checkpoint" { 60 } else { 20 }
}

/// One anomaly for each unbroken silence that lasted too long.
pub fn silences(events: &[Event]) -> Vec<Anomaly> {
    let (mut began, mut too_long) = (HashMap::new(), HashMap::new());
    for (index, event) in events.iter().enumerate() {
        let Deed::Sees { work, is_silently_stuck, second } = event.deed else { continue };
        if !is_silently_stuck {
            began.remove(&(event.actor, work));
            continue;
        }
        let (first, since) = *began.entry((event.actor, work)).or_insert((index, second));
        if second - since > allowance(work) {
            let detail =
                format!("the agent of {} could not {work} for {} s, and did not say so", event.actor, second - since);
            too_long.insert(first, detail);
        }
    }
    too_long.into_iter().map(|(index, detail)| Kind::Silent.at(index, detail)).collect()
}

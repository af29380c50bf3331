//! What agents tell each other about the inline budget, along with their registrations.
//!
//! It changes with every heartbeat, so it is kept out of the roster, whose changes send clients elsewhere.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Heartbeat;
use crate::pure::ids::Incarnation;
use crate::pure::paths::Report;

#[derive(Default)]
pub struct InlineReports {
    own: Mutex<Option<Report>>,
    others: Mutex<BTreeMap<Incarnation, Report>>,
}

#[derive(Serialize)]
struct Sent<'a> {
    #[serde(flatten)]
    heartbeat: &'a Heartbeat,
    #[serde(skip_serializing_if = "Option::is_none")]
    inline: Option<Report>,
}

#[derive(Deserialize)]
struct Heard {
    inline: Report,
}

impl InlineReports {
    /// It goes out with the next heartbeat.
    pub fn publish(&self, report: Report) {
        *self.own.lock() = Some(report);
    }

    /// As of the last heartbeat. Agents of a release that makes no reports are left out.
    pub fn of_others(&self) -> BTreeMap<Incarnation, Report> {
        self.others.lock().clone()
    }

    /// The JSON of a heartbeat.
    pub(super) fn along_with(&self, heartbeat: &Heartbeat) -> String {
        serde_json::to_string(&Sent { heartbeat, inline: self.own.lock().clone() }).expect("it is plain data")
    }

    pub(super) fn hear(&self, alive: &[(Incarnation, String)], this: Incarnation) {
        let report =
            |(agent, json): &(Incarnation, String)| Some((*agent, serde_json::from_str::<Heard>(json).ok()?.inline));
        *self.others.lock() = alive.iter().filter(|(agent, _)| *agent != this).filter_map(report).collect();
    }
}

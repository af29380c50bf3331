//! What a fault run did and found.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use super::checker::{Anomaly, Kind, check};
use super::evidence::Evidence;
use super::history::{Deed, parse};
use super::plan::Fault;

const EXAMPLES: usize = 5;

pub struct Report {
    elapsed: Duration,
    faults: BTreeMap<Fault, usize>,
    /// Signs that the faults were felt.
    pub felt: Vec<(&'static str, usize)>,
    work: Vec<(&'static str, usize)>,
    pub anomalies: Vec<Anomaly>,
    _evidence: Evidence,
}

impl Report {
    pub fn new(
        history: &str,
        elapsed: Duration,
        faults: BTreeMap<Fault, usize>,
        felt: Vec<(&'static str, usize)>,
        evidence: Evidence,
    ) -> Self {
        let events = parse(history);
        let count = |is_one: fn(&Deed) -> bool| events.iter().filter(|event| is_one(&event.deed)).count();
        let work = vec![
            ("records sent", count(|deed| matches!(deed, Deed::Send { .. }))),
            ("records acknowledged", count(|deed| matches!(deed, Deed::Acked { .. } | Deed::Delivered { .. }))),
            ("records refused", count(|deed| matches!(deed, Deed::Refused { .. }))),
            ("records read", count(|deed| matches!(deed, Deed::Read { .. }))),
            ("transactions begun", count(|deed| *deed == Deed::Begin)),
            ("transactions committed", count(|deed| *deed == Deed::Committed)),
            ("offsets committed", count(|deed| matches!(deed, Deed::Advanced { .. }))),
            ("offsets and ends checked", count(|deed| matches!(deed, Deed::ToldOffset { .. } | Deed::ToldEnd { .. }))),
            ("demands for progress", count(|deed| *deed == Deed::Calm)),
        ];
        let report = Self { elapsed, faults, felt, work, anomalies: check(&events), _evidence: evidence };
        println!("{report}");
        report
    }

    pub fn kinds(&self) -> BTreeSet<Kind> {
        self.anomalies.iter().map(|anomaly| anomaly.kind).collect()
    }

    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.anomalies.is_empty(), "the run found anomalies: {:?}", self.kinds());
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{} faults in {} s", self.faults.values().sum::<usize>(), self.elapsed.as_secs())?;
        for (fault, count) in &self.faults {
            writeln!(out, "{count:>9} {fault:?}")?;
        }
        for (heading, counts) in [("Their effects", &self.felt), ("The work done", &self.work)] {
            writeln!(out, "{heading}")?;
            counts.iter().try_for_each(|(what, count)| writeln!(out, "{count:>9} {what}"))?;
        }
        writeln!(out, "{} anomalies", self.anomalies.len())?;
        for kind in self.kinds() {
            let of_kind: Vec<_> = self.anomalies.iter().filter(|anomaly| anomaly.kind == kind).collect();
            writeln!(out, "{:>9} {kind:?}", of_kind.len())?;
            of_kind.iter().take(EXAMPLES).try_for_each(|anomaly| writeln!(out, "          {anomaly}"))?;
        }
        Ok(())
    }
}

//! Max-min fair shares: each connection gets what it wants or a common level, whichever is less.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Report;
use crate::pure::config::Latency;

/// The demand of a connection that is being held back, so that its rate says nothing of what it wants.
pub(super) const UNBOUNDED: f64 = (1_u64 << 40) as f64;

/// Connections that want about the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Demand {
    /// Their mean, in bytes a second.
    pub rate: u64,
    pub connections: u32,
}

impl Demand {
    /// One group for each power of two, so that a report stays small however many connections an agent has.
    pub fn grouped(rates: impl Iterator<Item = f64>) -> Vec<Demand> {
        let mut groups = BTreeMap::<u32, (f64, u32)>::new();
        for rate in rates.filter(|rate| *rate >= 1.0) {
            let (sum, count) = groups.entry((rate as u64).ilog2()).or_default();
            *sum += rate;
            *count += 1;
        }
        let mean = |(sum, connections): (f64, u32)| Demand { rate: (sum / f64::from(connections)) as u64, connections };
        groups.into_values().map(mean).collect()
    }
}

/// The level at which `demands` use up `budget`. If all of them fit, it is what the largest could grow to.
pub(super) fn level(budget: f64, demands: &[&[Demand]]) -> f64 {
    let mut demands = demands.concat();
    demands.retain(|demand| demand.connections > 0);
    demands.sort_by_key(|demand| demand.rate);
    let mut unserved: f64 = demands.iter().map(|demand| f64::from(demand.connections)).sum();
    let mut left = budget;
    for demand in demands {
        let (rate, connections) = (demand.rate as f64, f64::from(demand.connections));
        if rate * unserved >= left {
            return left / unserved;
        }
        if connections == unserved {
            return left - rate * (connections - 1.0);
        }
        left -= rate * connections;
        unserved -= connections;
    }
    left
}

/// What `demands` use when none gets more than `level`.
pub(super) fn taken(level: f64, demands: &[Demand]) -> f64 {
    demands.iter().map(|demand| level.min(demand.rate as f64) * f64::from(demand.connections)).sum()
}

/// The shares of one value of `virga.latency`, in bytes a second for one connection.
#[derive(Clone, Copy)]
pub(super) struct Class {
    /// The share among the connections that are on the inline path now. Those that write objects take no budget.
    pub pace: f64,
    /// The share if all connections that write objects came back to the inline path.
    pub fair: f64,
    /// The share if just one of them came back. It is at most a quarter of the budget, since it is meant for a
    /// connection that is slow through objects only because it keeps little in flight.
    pub spare: f64,
}

pub(super) struct Shares {
    low: Class,
    auto: Class,
}

impl Shares {
    pub fn of<'a>(budget: f64, reports: impl IntoIterator<Item = &'a Report>) -> Shares {
        let [mut low, mut auto, mut low_objects, mut objects] = <[Vec<Demand>; 4]>::default();
        for report in reports {
            low.extend(&report.low);
            auto.extend(&report.auto);
            low_objects.extend(&report.low_objects);
            objects.extend(&report.objects);
        }
        let newcomer = [Demand { rate: UNBOUNDED as u64, connections: 1 }];
        let class = |budget: f64, inline: &[Demand], objects: &[Demand]| Class {
            pace: level(budget, &[inline]),
            fair: level(budget, &[inline, objects]),
            spare: level(budget, &[inline, &newcomer]).min(budget / 4.0),
        };
        let first = class(budget, &low, &low_objects);
        Shares { low: first, auto: class((budget - taken(first.pace, &low)).max(0.0), &auto, &objects) }
    }

    pub fn class(&self, latency: Latency) -> Class {
        if latency == Latency::Low { self.low } else { self.auto }
    }
}

//! The one source of chance, and a count of what came of it.

use std::collections::BTreeMap;
use std::ops::Range;

use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use uuid::Uuid;

use super::TICK;

pub type Tally = BTreeMap<&'static str, u64>;

pub struct Dice(Mutex<State>);

struct State {
    /// Named, so that a seed means the same on every machine.
    random: Xoshiro256PlusPlus,
    /// The percentage of steps that go wrong.
    severity: u32,
    tally: Tally,
}

impl Dice {
    pub fn new(seed: u64) -> Dice {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Dice(Mutex::new(State { severity: random.random_range(1..=8), random, tally: Tally::new() }))
    }

    pub fn within(&self, range: Range<u32>) -> u32 {
        self.0.lock().random.random_range(range)
    }

    pub fn chance(&self, percent: u32) -> bool {
        self.within(0..100) < percent
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.within(0..choices.len() as u32) as usize].clone()
    }

    pub fn uuid(&self) -> Uuid {
        Uuid::from_u128(self.0.lock().random.random())
    }

    /// Whether the next step goes wrong in the way named. After the storm, none does.
    pub fn mishap(&self, name: &'static str) -> bool {
        self.mishap_times(1, name)
    }

    pub fn mishap_times(&self, factor: u32, name: &'static str) -> bool {
        let severity = self.0.lock().severity;
        let happens = self.chance(severity * factor);
        if happens {
            self.count(name);
        }
        happens
    }

    pub fn calm(&self) {
        self.0.lock().severity = 0;
    }

    pub async fn sleep(&self, ticks: Range<u32>) {
        tokio::time::sleep(TICK * self.within(ticks)).await;
    }

    pub fn count(&self, name: &'static str) {
        *self.0.lock().tally.entry(name).or_default() += 1;
    }

    pub fn tally(&self) -> Tally {
        self.0.lock().tally.clone()
    }
}

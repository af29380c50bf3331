//! Judges what the members of a share group did and were told. It knows nothing of Virga but what they are promised.
//!
//! The fault runs include this file too, so it must not name this crate.

use std::collections::{BTreeMap, BTreeSet};

/// A partition's index, and an offset.
pub type Place = (i32, i64);
/// How many things had happened. A member takes one before it asks, and reports after it has heard.
pub type Moment = u64;

#[derive(Default)]
pub struct Deliveries {
    now: Moment,
    records: BTreeMap<Place, Fate>,
    letters: BTreeSet<Place>,
    pub violations: Vec<String>,
}

#[derive(Default)]
struct Fate {
    deliveries: Vec<Delivery>,
    is_processed: bool,
    /// When its acceptance was confirmed, and to whom.
    accepted: Option<(Moment, String)>,
}

struct Delivery {
    member: String,
    asked: Moment,
    got: Moment,
}

impl Deliveries {
    pub fn now(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    pub fn got(&mut self, member: &str, place: Place, asked: Moment) {
        let got = self.now();
        let fate = self.records.entry(place).or_default();
        if fate.accepted.as_ref().is_some_and(|(confirmed, _)| *confirmed < asked) {
            self.violations.push(format!("{place:?} was delivered again after its acceptance was confirmed"));
        }
        fate.deliveries.push(Delivery { member: member.into(), asked, got });
    }

    /// A member has done a record's work, and is about to accept it.
    pub fn processed(&mut self, place: Place) {
        self.records.entry(place).or_default().is_processed = true;
    }

    /// An acknowledgement has succeeded, so its member held the record from when it got it until it `asked`.
    pub fn confirmed(&mut self, member: &str, place: Place, asked: Moment, is_acceptance: bool) {
        let now = self.now();
        let fate = self.records.entry(place).or_default();
        let since = fate.deliveries.iter().rfind(|it| it.member == member).map_or(0, |own| own.got);
        let meanwhile = fate.deliveries.iter().find(|it| it.member != member && since < it.asked && it.got < asked);
        let accepter = fate.accepted.as_ref().map(|(_, other)| other).filter(|other| is_acceptance && *other != member);
        if let Some(other) = meanwhile.map(|it| &it.member).or(accepter) {
            self.violations.push(format!("{place:?} was held by two at once: {member} and {other}"));
        }
        if is_acceptance {
            fate.accepted.get_or_insert((now, member.into()));
        }
    }

    /// A poison record has made its member crash. These others were in its hands on their last delivery.
    pub fn crashed_with(&mut self, doomed: impl Iterator<Item = Place>) {
        self.violations.extend(doomed.map(|place| format!("{place:?} was taken along by a poison record")));
    }

    pub fn found_letter(&mut self, place: Place) {
        self.letters.insert(place);
    }

    /// The group says that it has finished with this record.
    pub fn finished(&mut self, place: Place) {
        if !self.letters.contains(&place) && !self.records.get(&place).is_some_and(|fate| fate.is_processed) {
            self.violations.push(format!("{place:?} is lost: it was not processed, and has no dead letter"));
        }
    }

    /// How many records were accepted, were delivered more than once, and have a dead letter.
    pub fn counts(&self) -> [(&'static str, usize); 3] {
        let count = |is_one: fn(&Fate) -> bool| self.records.values().filter(|fate| is_one(fate)).count();
        [
            ("records accepted", count(|fate| fate.accepted.is_some())),
            ("records delivered again", count(|fate| fate.deliveries.len() > 1)),
            ("dead letters", self.letters.len()),
        ]
    }
}

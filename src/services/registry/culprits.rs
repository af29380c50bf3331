//! Finds all the records of a refused batch that break their schemas.
//!
//! `screen` stops at the first, since every batch pays for it. This second scan is paid for only by refused ones.

use std::collections::BTreeSet;

use tokio::time::Instant;

use super::screen::{FRAME_BYTES, Payloads};
use super::{Registry, Sightings, unframe};
use crate::pure::config::{Check, Validation};
use crate::pure::ids::SchemaId;
use crate::pure::limits::{NAMED_RECORDS, PAYLOAD_BYTES, PAYLOAD_STEPS_PER_BYTE};
use crate::pure::record::{Inspect, Part, ValidBatch};
use crate::pure::schema::Effort;

impl Registry {
    /// The indexes of records that are certainly bad. Some are missed if checking takes too long, and all if this agent
    /// cannot catch up with the journal, since it might then take a new schema for an unknown one.
    pub async fn culprits(
        &self,
        (topic, batch, sightings): (&str, &ValidBatch, &Sightings),
        arrived: Instant,
    ) -> BTreeSet<u32> {
        if self.journal.try_catch_up_to(arrived).await.is_err() {
            return BTreeSet::new();
        }
        let allowed = [Part::Key, Part::Value].map(|part| {
            let versions = self.read(|view| view.versions(&format!("{topic}-{part}"), false)).unwrap_or_default();
            BTreeSet::from_iter(versions.iter().map(|version| version.id))
        });
        let steps = PAYLOAD_STEPS_PER_BYTE * batch.len();
        let parser = self.parser.clone();
        let validation = sightings.validation;
        let batch = batch.clone();
        let search = move |effort: &mut Effort| {
            let payloads = Payloads::new(&parser, validation, effort);
            let mut search = Search { validation, allowed, payloads, found: BTreeSet::new() };
            _ = batch.inspect(&mut search);
            search.found
        };
        self.payload_workers.run(steps, search).await.unwrap_or_default()
    }
}

struct Search<'a> {
    validation: Validation,
    /// The ids that a key may have, and those that a value may.
    allowed: [BTreeSet<SchemaId>; 2],
    payloads: Payloads<'a>,
    found: BTreeSet<u32>,
}

impl Inspect for Search<'_> {
    fn wants(&self, part: Part) -> usize {
        match self.validation.of(part) {
            _ if self.found.len() >= NAMED_RECORDS => 0,
            Check::None => 0,
            Check::Payload if !self.payloads.effort.is_spent() => PAYLOAD_BYTES,
            _ => FRAME_BYTES,
        }
    }

    fn see(&mut self, index: u32, part: Part, start: &[u8], length: usize) {
        let has_good_id = unframe(start).is_some_and(|(id, _)| self.allowed[part as usize].contains(&id));
        let decodes = self.wants(part) == PAYLOAD_BYTES;
        // Decoding also fails when the effort runs out, which says nothing about the record.
        if !has_good_id
            || (decodes && self.payloads.check(part, start, length).is_err() && !self.payloads.effort.is_spent())
        {
            self.found.insert(index);
        }
    }
}

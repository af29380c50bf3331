//! Finds all the records of a refused batch that break their schemas.
//!
//! `screen` stops at the first, since every batch pays for it. This second scan is paid for only by refused ones.

use std::collections::BTreeSet;

use tokio::time::Instant;

use super::screen::Payloads;
use super::{Registry, Sightings};
use crate::pure::config::{Check, Validation};
use crate::pure::limits::{NAMED_RECORDS, PAYLOAD_BYTES, PAYLOAD_STEPS_PER_BYTE};
use crate::pure::record::{Part, ValidBatch};
use crate::pure::schema::{Effort, Frame, Framer, Judge};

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
        let steps = PAYLOAD_STEPS_PER_BYTE * batch.len();
        let (parser, validation) = (self.parser.clone(), sightings.validation);
        let (topic, batch) = (topic.to_owned(), batch.clone());
        let search = move |effort: &mut Effort| {
            let payloads = Payloads::new(&parser, &topic, validation, effort);
            let mut search = Framer::new(Search { validation, payloads, found: BTreeSet::new() });
            _ = batch.inspect(&mut search);
            search.judge.found
        };
        self.payload_workers.run(steps, search).await.unwrap_or_default()
    }
}

struct Search<'a> {
    validation: Validation,
    payloads: Payloads<'a>,
    found: BTreeSet<u32>,
}

impl Judge for Search<'_> {
    fn wants(&self, part: Part) -> usize {
        match self.validation.of(part) {
            _ if self.found.len() >= NAMED_RECORDS => 0,
            Check::None => 0,
            Check::Payload if !self.payloads.effort.is_spent() => PAYLOAD_BYTES,
            _ => Frame::NAME_BYTES,
        }
    }

    fn judge(&mut self, index: u32, part: Part, frame: Option<Frame<'_>>, length: usize) {
        let decodes = self.wants(part) == PAYLOAD_BYTES;
        let is_bad = frame.is_none_or(|frame| {
            self.payloads.live(part, frame.name).is_err()
                // Decoding also fails when the effort runs out, which says nothing about the record.
                || decodes && self.payloads.check(part, &frame, length).is_err() && !self.payloads.effort.is_spent()
        });
        if is_bad {
            self.found.insert(index);
        }
    }
}

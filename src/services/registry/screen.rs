//! Checks a batch's keys and values against the schemas of its topic's subjects.
//!
//! Schema ids are collected during the scan that validates every batch, and looked up afterwards. A second scan is
//! needed only if the topic also has its payloads checked.

use std::sync::Arc;

use tokio::time::Instant;

use super::Registry;
use super::parsed::Parser;
use crate::pure::config::{Check, Validation};
use crate::pure::ids::SchemaId;
use crate::pure::limits::{BATCH_SCHEMA_IDS, PAYLOAD_BYTES, PAYLOAD_STEPS_PER_BYTE, SCHEMA_STEPS};
use crate::pure::record::{Inspect, Part, ValidBatch};
use crate::pure::schema::{Effort, Invalid, Schema};
use crate::services::journal::Stale;

/// Confluent's wire format: a key or value begins with a zero byte and a four-byte schema id.
pub(super) const FRAME_BYTES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the {part} of record {index} of the batch is invalid: {reason}")]
    Record { index: u32, part: Part, reason: Invalid },
    #[error("the batch cannot be checked: {0}")]
    Batch(Invalid),
    /// This agent does not know a schema id, and could not catch up with the journal. The id may have just been
    /// registered through another agent, so the batch is not known to be invalid.
    #[error(transparent)]
    Stale(Stale),
}

#[derive(Clone, Copy)]
struct Sighting {
    part: Part,
    id: SchemaId,
    /// The first record that uses this id.
    index: u32,
}

/// The schema ids in one batch, up to its first record that lacks one.
pub struct Sightings {
    pub(super) validation: Validation,
    ids: Vec<Sighting>,
    fault: Option<Fault>,
}

impl Sightings {
    pub fn new(validation: Validation) -> Sightings {
        Sightings { validation, ids: Vec::new(), fault: None }
    }
}

impl Inspect for Sightings {
    fn wants(&self, part: Part) -> usize {
        if self.validation.of(part) == Check::None { 0 } else { FRAME_BYTES }
    }

    fn see(&mut self, index: u32, part: Part, start: &[u8], _: usize) {
        let reason = match unframe(start) {
            Some((id, _)) if self.ids.iter().any(|seen| (seen.id, seen.part) == (id, part)) => return,
            _ if self.fault.is_some() => return,
            Some((id, _)) if self.ids.len() < BATCH_SCHEMA_IDS => return self.ids.push(Sighting { part, id, index }),
            Some(_) => Invalid::new(format!("a batch may use up to {BATCH_SCHEMA_IDS} schemas")),
            None => Invalid::new("it does not begin with a zero byte and a schema id"),
        };
        self.fault = Some(Fault::Record { index, part, reason });
    }
}

/// The schema id that a key or value begins with, and the rest.
pub fn unframe(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    let (id, payload) = bytes.strip_prefix(&[0])?.split_first_chunk()?;
    Some((SchemaId::from_be_bytes(*id), payload))
}

impl Registry {
    /// Checks the batches of one request, each given with its topic's name, and returns a result for each. Before it
    /// refuses an unknown id, it catches up with the journal as of `arrived`.
    pub async fn screen(
        &self,
        batches: &[(&str, &ValidBatch, &Sightings)],
        arrived: Instant,
    ) -> Vec<Result<(), Fault>> {
        let judge = || Vec::from_iter(batches.iter().map(|(topic, _, sightings)| self.check_ids(topic, sightings)));
        let mut strangers = judge();
        let mut fresh = Ok(());
        if strangers.iter().any(Result::is_err) {
            fresh = self.journal.try_catch_up_to(arrived).await;
            strangers = judge();
        }
        let verdict = |(stranger, (.., sightings)): (Result<(), Fault>, &(_, _, &Sightings))| {
            stranger.map_err(|fault| fresh.map_or_else(Fault::Stale, |()| fault))?;
            sightings.fault.clone().map_or(Ok(()), Err)
        };
        let mut verdicts = Vec::from_iter(strangers.into_iter().zip(batches).map(verdict));

        let decodes =
            |sightings: &Sightings| sightings.ids.iter().any(|it| sightings.validation.of(it.part) == Check::Payload);
        let (pending, work): (Vec<_>, Vec<_>) = (verdicts.iter_mut().zip(batches))
            .filter(|(verdict, (.., sightings))| verdict.is_ok() && decodes(sightings))
            .map(|(verdict, (_, batch, sightings))| (verdict, ((*batch).clone(), sightings.validation)))
            .unzip();
        if !pending.is_empty() {
            pending.into_iter().zip(self.check_payloads(work).await).for_each(|(verdict, found)| *verdict = found);
        }
        verdicts
    }

    fn check_ids(&self, topic: &str, sightings: &Sightings) -> Result<(), Fault> {
        sightings.ids.iter().try_for_each(|&Sighting { part, id, index }| {
            let subject = format!("{topic}-{part}");
            if self.read(|view| view.uses_in(id, &subject).any(|version| !version.is_deleted)) {
                return Ok(());
            }
            let reason = Invalid::new(format!("schema {id} is not a version of subject {subject}"));
            Err(Fault::Record { index, part, reason })
        })
    }

    async fn check_payloads(&self, batches: Vec<(ValidBatch, Validation)>) -> Vec<Result<(), Fault>> {
        let (parser, count) = (self.parser.clone(), batches.len());
        let steps = SCHEMA_STEPS + PAYLOAD_STEPS_PER_BYTE * batches.iter().map(|(batch, _)| batch.len()).sum::<usize>();
        let check = move |effort: &mut Effort| {
            Vec::from_iter(batches.iter().map(|(batch, validation)| {
                let mut payloads = Payloads::new(&parser, *validation, effort);
                batch.inspect(&mut payloads).map_err(|invalid| Fault::Batch(Invalid::new(invalid)))?;
                payloads.fault.map_or(Ok(()), Err)
            }))
        };
        self.payload_workers.run(steps, check).await.unwrap_or_else(|failed| vec![Err(Fault::Batch(failed)); count])
    }
}

pub(super) struct Payloads<'a> {
    parser: &'a Parser,
    validation: Validation,
    pub(super) effort: &'a mut Effort,
    /// The schema last used for a key, and that last used for a value. Holding on to more would keep schemas alive
    /// after the cache has evicted them, and so exceed its memory limit.
    schemas: [Option<(SchemaId, Arc<Schema>)>; 2],
    fault: Option<Fault>,
}

impl<'a> Payloads<'a> {
    pub(super) fn new(parser: &'a Parser, validation: Validation, effort: &'a mut Effort) -> Payloads<'a> {
        Payloads { parser, validation, effort, schemas: [None, None], fault: None }
    }

    pub(super) fn check(&mut self, part: Part, bytes: &[u8], length: usize) -> Result<(), Invalid> {
        let too_large = || Invalid::new(format!("it is larger than the {PAYLOAD_BYTES} bytes that are decoded"));
        let (id, payload) = unframe(bytes).filter(|_| length <= PAYLOAD_BYTES).ok_or_else(too_large)?;
        let schema = match &mut self.schemas[part as usize] {
            Some((last, schema)) if *last == id => schema,
            _ if self.effort.is_spent() => return Err(Invalid::new("checking it takes too long")),
            last => &last.insert((id, self.parser.stored(id, self.effort).map_err(Invalid::new)?.0)).1,
        };
        let decoded = schema.decodes(payload, self.effort);
        decoded.map_err(|reason| Invalid::new(format!("it does not decode with schema {id}: {reason}")))
    }
}

impl Inspect for Payloads<'_> {
    fn wants(&self, part: Part) -> usize {
        if self.validation.of(part) == Check::Payload && self.fault.is_none() { PAYLOAD_BYTES } else { 0 }
    }

    fn see(&mut self, index: u32, part: Part, start: &[u8], length: usize) {
        self.fault = self.check(part, start, length).err().map(|reason| Fault::Record { index, part, reason });
    }
}

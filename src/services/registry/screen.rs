//! Checks a batch's keys and values against the schemas of its topic's subjects.
//!
//! Schema ids are collected during the scan that validates every batch, and looked up afterwards. A second scan is
//! needed only if the topic also has its payloads checked.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use tokio::time::Instant;

use super::parsed::Parser;
use super::{Registry, SchemaKey};
use crate::pure::config::{Check, Validation};
use crate::pure::limits::{BATCH_SCHEMA_IDS, PAYLOAD_BYTES, PAYLOAD_STEPS_PER_BYTE, SCHEMA_STEPS};
use crate::pure::record::{Part, ValidBatch};
use crate::pure::schema::{Effort, Frame, Framer, Invalid, Judge, Schema, SchemaName};
use crate::services::journal::Stale;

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
    name: SchemaName,
    /// The first record that uses this name.
    index: u32,
}

/// The schema ids and GUIDs in one batch, up to its first record that lacks one.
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

impl Judge for Sightings {
    fn wants(&self, part: Part) -> usize {
        if self.validation.of(part) == Check::None { 0 } else { Frame::NAME_BYTES }
    }

    fn judge(&mut self, index: u32, part: Part, frame: Option<Frame<'_>>, _: usize) {
        let reason = match frame.map(|frame| frame.name) {
            Some(name) if self.ids.iter().any(|seen| (seen.name, seen.part) == (name, part)) => return,
            _ if self.fault.is_some() => return,
            Some(name) if self.ids.len() < BATCH_SCHEMA_IDS => return self.ids.push(Sighting { part, name, index }),
            Some(_) => Invalid::new(format!("a batch may use up to {BATCH_SCHEMA_IDS} schemas")),
            None => unnamed(part),
        };
        self.fault = Some(Fault::Record { index, part, reason });
    }
}

fn unnamed(part: Part) -> Invalid {
    Invalid::new(format!(
        "it does not begin with a zero byte and a schema id, or else its header {} names no schema",
        part.schema_header()
    ))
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
            .map(|(verdict, (topic, batch, seen))| (verdict, (topic.to_string(), (*batch).clone(), seen.validation)))
            .unzip();
        if !pending.is_empty() {
            pending.into_iter().zip(self.check_payloads(work).await).for_each(|(verdict, found)| *verdict = found);
        }
        verdicts
    }

    fn check_ids(&self, topic: &str, sightings: &Sightings) -> Result<(), Fault> {
        sightings.ids.iter().try_for_each(|&Sighting { part, name, index }| {
            let live = self.parser.live(name, &format!("{topic}-{part}"));
            live.map(drop).map_err(|reason| Fault::Record { index, part, reason })
        })
    }

    async fn check_payloads(&self, batches: Vec<(String, ValidBatch, Validation)>) -> Vec<Result<(), Fault>> {
        let (parser, count) = (self.parser.clone(), batches.len());
        let bytes = batches.iter().map(|(_, batch, _)| batch.len()).sum::<usize>();
        let check = move |effort: &mut Effort| {
            Vec::from_iter(batches.iter().map(|(topic, batch, validation)| {
                let mut payloads = Framer::new(Payloads::new(&parser, topic, *validation, effort));
                batch.inspect(&mut payloads).map_err(|invalid| Fault::Batch(Invalid::new(invalid)))?;
                payloads.judge.fault.map_or(Ok(()), Err)
            }))
        };
        let checked = self.payload_workers.run(SCHEMA_STEPS + PAYLOAD_STEPS_PER_BYTE * bytes, check).await;
        checked.unwrap_or_else(|failed| vec![Err(Fault::Batch(failed)); count])
    }
}

pub(super) struct Payloads<'a> {
    parser: &'a Parser,
    /// That of the keys, and that of the values.
    subjects: [String; 2],
    validation: Validation,
    pub(super) effort: &'a mut Effort,
    /// The names that were found among the versions of each subject.
    live: [HashMap<SchemaName, SchemaKey>; 2],
    /// The schema last used for a key, and that last used for a value. Holding on to more would keep schemas alive
    /// after the cache has evicted them, and so exceed its memory limit.
    schemas: [Option<(SchemaName, Arc<Schema>)>; 2],
    fault: Option<Fault>,
}

impl<'a> Payloads<'a> {
    pub(super) fn new(parser: &'a Parser, topic: &str, validation: Validation, effort: &'a mut Effort) -> Payloads<'a> {
        let subjects = [Part::Key, Part::Value].map(|part| format!("{topic}-{part}"));
        Payloads { parser, subjects, validation, effort, live: Default::default(), schemas: [None, None], fault: None }
    }

    pub(super) fn live(&mut self, part: Part, name: SchemaName) -> Result<&SchemaKey, Invalid> {
        Ok(match self.live[part as usize].entry(name) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.parser.live(name, &self.subjects[part as usize])?),
        })
    }

    pub(super) fn check(&mut self, part: Part, frame: &Frame<'_>, length: usize) -> Result<(), Invalid> {
        if length > PAYLOAD_BYTES {
            return Err(Invalid::new(format!("it is larger than the {PAYLOAD_BYTES} bytes that are decoded")));
        }
        let name = frame.name;
        let schema = match &self.schemas[part as usize] {
            Some((last, schema)) if *last == name => schema,
            _ if self.effort.is_spent() => return Err(Invalid::new("checking it takes too long")),
            _ => {
                let key = self.live(part, name)?.clone();
                let (schema, _) = self.parser.stored(&key, self.effort).map_err(Invalid::new)?;
                &self.schemas[part as usize].insert((name, schema)).1
            }
        };
        let decoded = schema.decodes(&frame.payload(), self.effort);
        decoded.map_err(|reason| Invalid::new(format!("it does not decode with schema {name}: {reason}")))
    }
}

impl Judge for Payloads<'_> {
    fn wants(&self, part: Part) -> usize {
        if self.validation.of(part) == Check::Payload && self.fault.is_none() { PAYLOAD_BYTES } else { 0 }
    }

    fn judge(&mut self, index: u32, part: Part, frame: Option<Frame<'_>>, length: usize) {
        if self.fault.is_none() {
            let checked = frame.ok_or_else(|| unnamed(part)).and_then(|frame| self.check(part, &frame, length));
            self.fault = checked.err().map(|reason| Fault::Record { index, part, reason });
        }
    }
}

//! Turns a topic's batches into the data files of its table, and of its table of rejected records.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use prost_reflect::MessageDescriptor;

use super::columns::{Columns, ROOT};
use super::files::Namer;
use super::partitions::Partitioner;
use super::shape::{Form, Kind, Node};
use super::sink::Piece;
use super::target::{Record, Target, Written, optional};
use super::values::{self, Plan};
use crate::pure::config::{Term, Transform};
use crate::pure::ids::{Offset, SchemaId};
use crate::pure::ledger::Aborted;
use crate::pure::limits::{SHOWN_HEADERS, TABLE_BATCH_BYTES, TABLE_FIELD_BYTES, TABLE_PLANS};
use crate::pure::record::{self, Choice, Field, Part, Shown, Stored};
use crate::pure::schema::{Frame, Invalid, Schema, SchemaName};

/// Other tables share the thread, so `take` pauses after about this much work. Making a plan counts as a quarter of it.
const TURN_BYTES: usize = 8 * TABLE_BATCH_BYTES;

/// The schema of a value that names this one, or that names none. `None` if the value is to stay bytes.
pub type FindSchema = Box<dyn Fn(Option<SchemaName>) -> Result<Option<(SchemaId, Arc<Schema>)>, Invalid> + Send>;

/// What was read of one partition.
pub struct Fetched {
    pub partition: i32,
    /// The first offset that is not converted.
    pub next: Offset,
    pub runs: VecDeque<Bytes>,
    pub aborted: Vec<Aborted>,
}

pub struct Converter {
    find: FindSchema,
    /// Whether values are taken to name their schemas.
    reads_names: bool,
    schemas: BTreeMap<Option<SchemaName>, Result<Option<Known>, Invalid>>,
    /// The keys of `schemas`, in the order in which they came.
    arrivals: VecDeque<Option<SchemaName>>,
    /// The plans in `schemas`, where a schema without any counts as one.
    prepared: usize,
    /// Where values without a schema go, once there has been one.
    raw: Option<usize>,
    accepted: Target,
    rejected: Target,
    /// The columns of a rejected record's value, and of the reason.
    rejection: [usize; 2],
    pub last_rejection: Option<String>,
}

struct Known {
    id: SchemaId,
    schema: Arc<Schema>,
    plans: Vec<(Option<MessageDescriptor>, Result<Plan, Invalid>)>,
}

impl Converter {
    /// `room` is the memory for rows that wait for their files.
    pub fn new(
        columns: Columns,
        terms: Vec<Term>,
        (find, reads_names): (FindSchema, bool),
        [for_accepted, for_rejected]: [Namer; 2],
        room: usize,
    ) -> anyhow::Result<Converter> {
        let members = vec![Node::leaf(Kind::Binary).named("value"), Node::leaf(Kind::String).named("reason")];
        let of_rejected = Columns::default().holding(&mut Node::new(Form::Struct(members), 0), 0)?;
        let by_day = vec![Term { transform: Transform::Day, column: "_kafka.timestamp".into() }];
        Ok(Converter {
            find,
            reads_names,
            schemas: BTreeMap::new(),
            arrivals: VecDeque::new(),
            prepared: 0,
            raw: None,
            rejection: ["value", "reason"].map(|name| of_rejected.find(name).unwrap_or(ROOT)),
            accepted: Target::new(columns, terms, for_accepted, room)?,
            rejected: Target::new(of_rejected, by_day, for_rejected, room / 4)?,
            last_rejection: None,
        })
    }

    /// Converts committed records, until there are no more or it is time to pause. Call `pieces` before going on.
    pub fn take(&mut self, all: &mut [Fetched]) -> anyhow::Result<()> {
        let began = self.spent();
        let goes_on = |this: &Converter| {
            let has_pieces = !this.accepted.sink.pieces.is_empty() || !this.rejected.sink.pieces.is_empty();
            !has_pieces && !this.is_full() && this.spent() - began < TURN_BYTES
        };
        for Fetched { partition, next, runs, aborted } in all {
            while let Some(run) = runs.front_mut() {
                let Some(batch) = record::batches(run).next().transpose()? else {
                    runs.pop_front();
                    continue;
                };
                let (offsets, length) = (batch.offsets()?, batch.bytes().len());
                let is_aborted = batch
                    .transactional_producer()
                    .is_some_and(|producer| aborted.iter().any(|it| it.producer == producer && it.overlaps(&offsets)));
                if !batch.is_control() && !is_aborted && *next < offsets.end {
                    let (mut outcome, mut is_paused, mut is_astray) = (Ok(()), false, false);
                    let choice = Choice { from: *next, clip: TABLE_FIELD_BYTES };
                    let read = batch.show(choice, |offset, _, shown| {
                        let Some(shown) = &shown else { return true };
                        is_astray = offset < *next || !offsets.contains(&offset);
                        if is_astray {
                            return false;
                        }
                        outcome = self.record(&Record { partition: *partition, offset, shown });
                        (*next, is_paused) = (offset.saturating_add(1), outcome.is_err() || !goes_on(self));
                        !is_paused
                    });
                    if is_paused {
                        return outcome;
                    }
                    if (read.is_err() || is_astray) && *next < offsets.end {
                        self.reject_batch(&batch, *partition, offsets.start.max(*next), offsets.end - 1)?;
                    }
                }
                *next = offsets.end.max(*next);
                run.advance(length);
            }
        }
        Ok(())
    }

    /// Whether the commit has as many files as it should.
    pub fn is_full(&self) -> bool {
        self.accepted.sink.is_full() || self.rejected.sink.is_full()
    }

    /// What is ready to be uploaded for the table, and for that of rejected records.
    pub fn pieces(&mut self) -> [Vec<Piece>; 2] {
        [&mut self.accepted, &mut self.rejected].map(|target| std::mem::take(&mut target.sink.pieces))
    }

    /// Ends all files. Their last pieces are still to be taken.
    pub fn finish(&mut self) -> anyhow::Result<[Written; 2]> {
        Ok([self.accepted.finish()?, self.rejected.finish()?])
    }

    fn spent(&self) -> usize {
        self.accepted.rows.spent + self.rejected.rows.spent
    }

    /// The error is no fault of the record's.
    fn record(&mut self, record: &Record<'_>) -> anyhow::Result<()> {
        self.accept(record)?.or_else(|reason| self.reject(record, reason.to_string()))
    }

    fn reject(&mut self, record: &Record<'_>, reason: String) -> anyhow::Result<()> {
        let [of_value, of_reason] = self.rejection;
        self.rejected.add(record, |rows| {
            optional(rows, of_value, record.shown.value.as_ref()).map_err(Invalid::new)?;
            rows.bytes(of_reason, reason.as_bytes()).map_err(Invalid::new)
        })??;
        self.last_rejection = Some(reason);
        Ok(())
    }

    /// An import copies batches without reading their records, so one with a true checksum can still be malformed.
    fn reject_batch(&mut self, batch: &Stored<'_>, partition: i32, offset: Offset, last: Offset) -> anyhow::Result<()> {
        let (size, timestamp) = (batch.bytes().len(), batch.max_timestamp());
        let value = Some(Field { start: Bytes::copy_from_slice(&batch.bytes()[..size.min(TABLE_FIELD_BYTES)]), size });
        let shown = Shown { timestamp, key: None, value, headers: Vec::new(), omitted_headers: 0 };
        let reason = format!("the records from here to offset {last} cannot be read; the value is their whole batch");
        self.reject(&Record { partition, offset, shown: &shown }, reason)
    }

    /// Forgets the schemas that came first, until few enough plans are left.
    fn forget_plans(&mut self) {
        while self.prepared > TABLE_PLANS
            && let Some(name) = self.arrivals.pop_front()
        {
            let plans = self.schemas.remove(&name).and_then(Result::ok).flatten().map_or(0, |known| known.plans.len());
            self.prepared -= plans.max(1);
        }
    }

    /// The inner error says why the record is rejected.
    fn accept(&mut self, record: &Record<'_>) -> anyhow::Result<Result<(), Invalid>> {
        let Shown { key, value, headers, omitted_headers, .. } = record.shown;
        let mut fields = key.iter().chain(value).chain(headers.iter().filter_map(|(_, value)| value.as_ref()));
        if *omitted_headers > 0 || fields.any(Field::is_clipped) {
            return Ok(Err(Invalid::new(format!(
                "its key, value or headers exceed {TABLE_FIELD_BYTES} bytes, or it has more than {SHOWN_HEADERS} \
                 headers; only that much is kept here"
            ))));
        }
        let Some((value, header)) = record.shown.part(Part::Value) else {
            return self.accepted.add(record, |_| Ok(()));
        };
        let frame = Frame::of(header.map(|header| &header.start[..]), &value.start).filter(|_| self.reads_names);
        self.forget_plans();
        let found = self.schemas.entry(frame.as_ref().map(|frame| frame.name)).or_insert_with_key(|name| {
            self.prepared += 1;
            self.arrivals.push_back(*name);
            Ok((self.find)(*name)?.map(|(id, schema)| Known { id, schema, plans: Vec::new() }))
        });
        let Known { id, schema, plans } = match found {
            Ok(Some(known)) => known,
            Ok(None) => return self.accept_bytes(record, &value.start),
            Err(reason) => return Ok(Err(reason.clone())),
        };
        let whole = frame.as_ref().map_or(value.start[..].into(), Frame::payload);
        let mut payload = &whole[..];
        let undecodable = |reason| Invalid::new(format!("it does not decode with schema {id}: {reason}"));
        let message = match values::message(schema, &mut payload, frame.is_none()) {
            Ok(message) => message,
            Err(reason) => return Ok(Err(undecodable(reason))),
        };
        let place = plans.iter().position(|(known, _)| *known == message).unwrap_or(plans.len());
        if place == plans.len() {
            self.prepared += usize::from(place > 0);
            self.accepted.rows.spent += TURN_BYTES / 4;
            let plan = match Plan::of(schema, message.as_ref()) {
                Ok(mut plan) => self.accepted.bind(&mut plan.root, *id)?.map(|()| plan),
                Err(reason) => Err(reason),
            };
            plans.push((message, plan.map_err(|why| Invalid::new(format!("schema {id} cannot be columns: {why}")))));
        }
        match &plans[place].1 {
            Ok(plan) => self.accepted.add(record, |rows| plan.decode(schema, payload, rows).map_err(undecodable)),
            Err(reason) => Ok(Err(reason.clone())),
        }
    }

    fn accept_bytes(&mut self, record: &Record<'_>, value: &[u8]) -> anyhow::Result<Result<(), Invalid>> {
        let column = match self.raw {
            Some(column) => column,
            None => {
                let mut node = Node::leaf(Kind::Binary);
                if let Err(reason) = self.accepted.bind(&mut node, 0)? {
                    return Ok(Err(reason));
                }
                *self.raw.insert(node.column)
            }
        };
        self.accepted.add(record, |rows| rows.bytes(column, value).map_err(Invalid::new))
    }
}

/// Says why a table with these columns could not be partitioned by all of `terms`, once it gets values of this schema.
/// Without one, they stay bytes.
pub fn check_terms(columns: &Columns, schema: Option<&Schema>, terms: &[Term]) -> Option<String> {
    let mut value = match schema {
        Some(schema) => Plan::of(schema, values::message(schema, &mut &[][..], true).ok()?.as_ref()).ok()?.root,
        None => Node::leaf(Kind::Binary),
    };
    Partitioner::new(&columns.holding(&mut value, SchemaId::MAX).ok()?, terms).ok()?.notices.pop()
}

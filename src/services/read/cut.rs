//! Cuts the batches that a fetch sends out of the extents that were loaded for it.

use std::ops::Range;

use super::plan::{Plan, Planned};
use super::{Delivery, ReadError, Records, Want};
use crate::io::cache::{Piece, Ready};
use crate::pure::ids::Offset;

/// The records for each want, within `max_bytes` for all. Only the first batch may exceed a limit.
pub fn cut_all(
    wants: &[Want],
    plans: &[Plan],
    mut max_bytes: usize,
    delivery: Delivery,
) -> Vec<Result<Records, ReadError>> {
    let mut nothing_yet = true;
    let cut_for = |(want, plan): (&Want, &Plan)| {
        let plan = plan.as_ref().map_err(Clone::clone)?;
        let Range { start, mut end } = want.offsets;
        if delivery.takes_overlap {
            end = parts(plan).find_map(|part| part.ends_around(end - 1).1).unwrap_or(end);
        }
        let mut records = cut(plan, start..end, want.max_bytes.min(max_bytes), nothing_yet)?;
        let before = parts(plan).map_while(|part| part.ends_around(start).0).last();
        records.after = before.or(plan.first().map(|first| first.placed.extent.base_offset)).unwrap_or(start);
        max_bytes = max_bytes.saturating_sub(records.pieces.iter().map(Piece::len).sum());
        nothing_yet &= records.pieces.is_empty();
        Ok(records)
    };
    wants.iter().zip(plans).map(cut_for).collect()
}

/// The parts of a plan's extents, as far as they were found.
fn parts(plan: &[Planned]) -> impl Iterator<Item = &Ready> {
    plan.iter().map_while(|planned| planned.found.as_ref()?.as_ref().ok()).flatten()
}

/// Takes batches from consecutive extents. It stops at the first that it cannot have: consumers take a gap for
/// compaction, and would lose the records in it.
fn cut(plan: &[Planned], offsets: Range<Offset>, mut limit: usize, at_least_one: bool) -> Result<Records, ReadError> {
    let mut records = Records { next_offset: offsets.start, ..Records::default() };
    for found in plan.iter().map_while(|planned| planned.found.as_ref()) {
        let parts = match found {
            Ok(parts) => parts,
            Err(error) if records.pieces.is_empty() => return Err(error.clone()),
            Err(_) => break,
        };
        for part in parts.iter().filter(|part| part.end_offset() > offsets.start) {
            let at_least_one = at_least_one && records.pieces.is_empty();
            let Some((piece, next_offset)) = part.cut(records.next_offset..offsets.end, limit, at_least_one) else {
                return Ok(records);
            };
            limit = limit.saturating_sub(piece.len());
            records.pieces.push(piece);
            records.next_offset = next_offset;
            if next_offset < part.end_offset() {
                return Ok(records);
            }
        }
    }
    Ok(records)
}

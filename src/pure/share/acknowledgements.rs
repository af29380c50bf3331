//! Reading one partition's acknowledgements from a request.

use super::AcknowledgeType::{Accept, Gap, Reject, Release, Renew};
use super::Acknowledgements;
use crate::pure::ids::Offset;

/// Each batch is a first offset, a last one, and either one type for all of them or one for each. `may_renew` is
/// whether the request says that it renews.
pub fn parse_acknowledgements<'a>(
    batches: impl IntoIterator<Item = (Offset, Offset, &'a [i8])>,
    may_renew: bool,
) -> Result<Acknowledgements, &'static str> {
    let mut parsed = Acknowledgements::new();
    for (first, last, codes) in batches {
        let end =
            last.checked_add(1).filter(|_| (0..=last).contains(&first)).ok_or("A range of offsets is impossible.")?;
        if parsed.last().is_some_and(|(before, _)| first < before.end) {
            return Err("The ranges of offsets overlap, or are out of order.");
        }
        if codes.len() != 1 && codes.len() as u64 != end.abs_diff(first) {
            return Err("A range needs one type of acknowledgement, or one for each offset.");
        }
        let mut start = first;
        for alike in codes.chunk_by(|a, b| a == b) {
            let kind = match alike[0] {
                0 => Gap,
                1 => Accept,
                2 => Release,
                3 => Reject,
                4 if may_renew => Renew,
                4 => return Err("Only a request with IsRenewAck can renew a lock."),
                _ => return Err("A type of acknowledgement does not exist."),
            };
            let next = if codes.len() == 1 { end } else { start + alike.len() as i64 };
            parsed.push((start..next, kind));
            start = next;
        }
    }
    Ok(parsed)
}

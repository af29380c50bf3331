//! Which deleted topics are purged early, when there is no room to retain one more.

use crate::pure::ledger::Deletion;

/// A deleted topic that can be undeleted.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    pub deletion: Deletion,
    pub weight: usize,
    pub was_written: bool,
}

/// The room that a topic needs, which is about to be deleted.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    pub lacking: usize,
    /// This much more is freed, so that the next deletions need not look through all candidates again.
    pub spare: usize,
    pub was_written: bool,
}

/// Topics that were never written to go first, and then those that were deleted longest ago. Records are never given up
/// for a topic that has none: then this is `None`, and that topic itself is to be purged.
pub fn choose(mut candidates: Vec<Candidate>, need: Need) -> Option<Vec<Deletion>> {
    candidates.sort_by_key(|it| (it.was_written, it.deletion.entry));
    let unwritten: usize = candidates.iter().filter(|it| !it.was_written).map(|it| it.weight).sum();
    if unwritten >= need.lacking {
        candidates.retain(|it| !it.was_written);
    } else if !need.was_written {
        return None;
    }
    let (mut chosen, mut freed) = (Vec::new(), 0);
    for candidate in candidates {
        if freed < need.lacking + need.spare {
            chosen.push(candidate.deletion);
            freed += candidate.weight;
        }
    }
    Some(chosen)
}

#[cfg(test)]
mod tests {
    use uuid::Uuid;

    use super::*;
    use crate::pure::ids::TopicId;

    #[test]
    fn empty_topics_go_first_and_push_out_no_records() {
        let candidate = |(entry, was_written)| Candidate {
            deletion: Deletion { topic: TopicId(Uuid::nil()), entry },
            weight: 10,
            was_written,
        };
        let chosen = |lacking, spare, was_written| {
            let candidates = [(4, false), (3, true), (2, false), (1, true)].map(candidate).into();
            let chosen = choose(candidates, Need { lacking, spare, was_written })?;
            Some(Vec::from_iter(chosen.iter().map(|deletion| deletion.entry)))
        };
        assert_eq!(chosen(10, 0, true), Some(vec![2]));
        assert_eq!(chosen(10, 99, true), Some(vec![2, 4]));
        assert_eq!(chosen(21, 0, true), Some(vec![2, 4, 1]));
        assert_eq!(chosen(21, 10, true), Some(vec![2, 4, 1, 3]));
        assert_eq!([20, 21].map(|lacking| chosen(lacking, 0, false)), [Some(vec![2, 4]), None]);
    }
}

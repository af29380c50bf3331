//! What the formats share when they compare a reader's schema with a writer's.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::hash::Hash;

use super::{Effort, clip};
use crate::pure::limits::SCHEMA_COMPARISON_DEPTH;

/// Why a reader cannot read what a writer wrote.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Break {
    pub rule: &'static str,
    /// The way to the field, such as `/address/city`. Empty for the schema as a whole.
    pub path: String,
    detail: String,
}

impl Break {
    pub(super) fn new(rule: &'static str, detail: impl Display) -> Break {
        Break { rule, path: String::new(), detail: clip(detail.to_string()) }
    }

    pub fn too_complex() -> Break {
        Break::new("TOO_COMPLEX", "the schemas are too large or too deep to compare")
    }

    /// The same break, with `field` put in front of its path.
    pub(super) fn within(self, field: &str) -> Break {
        Break { path: clip(format!("/{}{}", clip(field.to_owned()), self.path)), ..self }
    }
}

impl Display for Break {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "/" } else { &self.path };
        write!(f, "{} at {path}: {}", self.rule, self.detail)
    }
}

/// The pairs of types that count as compatible: pairs that were proved so, and pairs whose comparison is still in
/// progress. Without the latter, comparing recursive types would never end.
pub(super) struct Assumptions<P> {
    pairs: HashSet<P>,
    in_order: Vec<P>,
    depth: usize,
}

impl<P: Copy + Eq + Hash> Assumptions<P> {
    pub fn new() -> Self {
        Assumptions { pairs: HashSet::new(), in_order: Vec::new(), depth: 0 }
    }

    /// `None` if the pair needs no comparing. Otherwise compare it, and give the mark to `leave`.
    pub fn enter(&mut self, pair: P, effort: &mut Effort) -> Result<Option<usize>, Break> {
        const STEPS_PER_PAIR: usize = 20;
        if self.depth == SCHEMA_COMPARISON_DEPTH {
            effort.give_up();
        }
        if !effort.spend(STEPS_PER_PAIR) {
            return Err(Break::too_complex());
        }
        if !self.pairs.insert(pair) {
            return Ok(None);
        }
        self.depth += 1;
        self.in_order.push(pair);
        Ok(Some(self.in_order.len() - 1))
    }

    /// Ends the comparison of a pair. If it failed, all pairs entered since are forgotten too, because their proofs may
    /// have assumed that this pair is compatible.
    pub fn leave(&mut self, mark: usize, verdict: Result<(), Break>) -> Result<(), Break> {
        self.depth -= 1;
        if verdict.is_err() {
            self.in_order.drain(mark..).for_each(|pair| _ = self.pairs.remove(&pair));
        }
        verdict
    }
}

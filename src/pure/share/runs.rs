//! A state for each offset of a stretch, kept as runs of consecutive offsets that have the same one. The memory does not
//! depend on how long a run is, so a restore's hole takes no more than one record.

use std::ops::Range;

use crate::pure::ids::Offset;

#[derive(Clone, Debug)]
pub struct Runs<S> {
    start: Offset,
    /// Each run's end, and its state. No run is empty.
    runs: Vec<(Offset, S)>,
}

impl<S: Clone + PartialEq> Runs<S> {
    pub fn new(start: Offset) -> Runs<S> {
        Runs { start, runs: Vec::new() }
    }

    pub fn start(&self) -> Offset {
        self.start
    }

    pub fn end(&self) -> Offset {
        self.runs.last().map_or(self.start, |(end, _)| *end)
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Range<Offset>, &S)> {
        self.runs.iter().scan(self.start, |next, (end, state)| Some((std::mem::replace(next, *end)..*end, state)))
    }

    /// Gives `state` to the offsets from the present end up to `end`, if there are any.
    pub fn extend_to(&mut self, end: Offset, state: S) {
        if end <= self.end() {
            return;
        }
        match self.runs.last_mut() {
            Some((last_end, last)) if *last == state => *last_end = end,
            _ => self.runs.push((end, state)),
        }
    }

    /// Forgets the offsets before `start`.
    pub fn advance_to(&mut self, start: Offset) {
        self.runs.drain(..self.runs.partition_point(|(end, _)| *end <= start));
        self.start = self.start.max(start);
    }

    /// Forgets the first run if it has the state `first`, and the last run if it has the state `last`.
    pub fn trim(&mut self, first: &S, last: &S) {
        if let Some(end) = self.runs.first().filter(|(_, state)| state == first).map(|(end, _)| *end) {
            self.advance_to(end);
        }
        self.runs.pop_if(|(_, state)| state == last);
    }

    /// The runs, cut wherever one of `marks` begins or ends. Each piece comes with the mark that covers it, if one
    /// does. The marks must be in order.
    pub fn pieces<T: Copy>(&self, marks: &[(Range<Offset>, T)]) -> Vec<(Range<Offset>, &S, Option<T>)> {
        let mut marks = marks.iter().peekable();
        let mut pieces = Vec::new();
        for (mut rest, state) in self.iter() {
            while !rest.is_empty() {
                while marks.next_if(|(marked, _)| marked.end <= rest.start).is_some() {}
                let (end, mark) = match marks.peek() {
                    Some((marked, mark)) if marked.start <= rest.start => (marked.end.min(rest.end), Some(*mark)),
                    Some((marked, _)) => (marked.start.min(rest.end), None),
                    None => (rest.end, None),
                };
                pieces.push((rest.start..end, state, mark));
                rest.start = end;
            }
        }
        pieces
    }

    /// Shows `change` each marked piece, with its length. The piece takes the state that `change` gives, if any. Says
    /// whether any piece did.
    pub fn change<T: Copy>(
        &mut self,
        marks: &[(Range<Offset>, T)],
        mut change: impl FnMut(&S, T, u64) -> Option<S>,
    ) -> bool {
        let mut changed = Runs::new(self.start);
        let mut is_changed = false;
        for (offsets, state, mark) in self.pieces(marks) {
            let new = mark.and_then(|mark| change(state, mark, count(&offsets)));
            is_changed |= new.is_some();
            changed.extend_to(offsets.end, new.unwrap_or_else(|| state.clone()));
        }
        *self = changed;
        is_changed
    }
}

pub fn count(offsets: &Range<Offset>) -> u64 {
    offsets.end.max(offsets.start).abs_diff(offsets.start)
}

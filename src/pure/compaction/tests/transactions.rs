//! The same with transactions. The model knows each record's fate; the log is read as a consumer would read it.

use std::collections::BTreeSet;

use super::*;
use crate::pure::ids::{Marker, ProducerEpoch, TransactionResult};

#[derive(Clone, Debug)]
enum Step {
    /// Producer 0 writes outside transactions.
    Write(ProducerId, Vec<Record>),
    End(ProducerId, TransactionResult),
    Pass {
        max_keys: usize,
        dies_after: usize,
    },
    Wait(i64),
}

#[derive(Default)]
struct Model {
    log: Log,
    now: i64,
    committed: Vec<Seen>,
    pending: BTreeMap<ProducerId, Vec<Seen>>,
    /// For each record of a transaction that has ended, the offset of its marker.
    markers: BTreeMap<Offset, Offset>,
}

impl Model {
    fn write(&mut self, producer: ProducerId, records: Vec<Record>) {
        let sequenced = Some(Sequenced { producer, epoch: 0, first_sequence: 0 });
        let is_transactional = producer != 0;
        let written = self.log.append(&[Batch { sequenced, is_transactional, ..Batch::new(records) }.encode()]);
        if is_transactional {
            self.log.open.entry(producer).or_insert(written[0].offset);
            self.pending.entry(producer).or_default().extend(written);
        } else {
            self.committed.extend(written);
        }
    }

    fn end(&mut self, producer: ProducerId, result: TransactionResult) {
        let marker = Marker { producer: ProducerEpoch { id: producer, epoch: 0 }, result };
        let marker_offset = self.log.append(&[record::marker_batch(marker, Timestamp(self.now)).into()])[0].offset;
        let records = self.pending.remove(&producer).unwrap_or_default();
        self.markers.extend(records.iter().map(|record| (record.offset, marker_offset)));
        match (self.log.open.remove(&producer), result) {
            (Some(first_offset), TransactionResult::Abort) => {
                let stable_after = self.log.last_stable_offset();
                self.log.aborted.push(Aborted { producer, first_offset, marker_offset, stable_after });
            }
            _ => self.committed.extend(records),
        }
        self.committed.sort_by_key(|record| record.offset);
    }

    /// What a consumer of committed records takes from `left`. Only an abort marker ends an aborted transaction for it.
    fn consume(&self, left: &[Seen]) -> Vec<Seen> {
        let (mut announced, mut aborting, mut taken) = (self.log.aborted.clone(), BTreeSet::new(), Vec::new());
        for record in left.iter().take_while(|record| record.offset < self.log.last_stable_offset()) {
            aborting.extend(announced.extract_if(.., |it| it.first_offset <= record.offset).map(|it| it.producer));
            if record.control && record.key.as_deref() == Some(&[0; 4]) {
                aborting.remove(&record.producer_id);
            } else if !record.control && !aborting.contains(&record.producer_id) {
                taken.push(record.clone());
            }
        }
        taken
    }

    fn check(&self) {
        let (left, last_stable_offset) = (self.log.read(), self.log.last_stable_offset());
        let stable: Vec<_> =
            self.committed.iter().filter(|record| record.offset < last_stable_offset).cloned().collect();
        let taken = self.consume(&left);
        assert!(taken.iter().all(|record| stable.contains(record)), "an aborted record came back");
        assert_eq!(survivors(&taken, false), survivors(&stable, false));

        let offsets: BTreeSet<_> = left.iter().map(|record| record.offset).collect();
        assert!((last_stable_offset..self.log.end).all(|offset| offsets.contains(&offset)), "an unstable record went");
        let mut needed = offsets.iter().filter_map(|offset| self.markers.get(offset));
        assert!(needed.all(|marker| offsets.contains(marker)), "a record outlived its marker");
        let ends = record::read_offsets(&self.log.runs.concat(), 0).unwrap();
        assert!(
            last_stable_offset == 0 || ends.iter().any(|end| end.next_offset == last_stable_offset),
            "a consumer would be stuck"
        );
    }
}

fn any_step() -> impl Strategy<Value = Step> {
    let record =
        (0..4_u8, prop::bool::weighted(0.8)).prop_map(|(key, has_value)| keyed(&[key], has_value.then_some(b"v"), 1));
    let result = prop::sample::select(&[TransactionResult::Commit, TransactionResult::Abort][..]);
    prop_oneof![
        3 => (0..4_i64, prop::collection::vec(record, 1..3)).prop_map(|(producer, records)| Step::Write(producer, records)),
        3 => (1..4_i64, result).prop_map(|(producer, result)| Step::End(producer, result)),
        2 => (1..6_usize, 0..40_usize).prop_map(|(max_keys, dies_after)| Step::Pass { max_keys, dies_after }),
        1 => (0..15_i64).prop_map(Step::Wait),
    ]
}

proptest! {
    #[test]
    fn consumers_of_committed_records_agree_with_the_model(steps in prop::collection::vec(any_step(), 0..40)) {
        let mut model = Model::default();
        for step in steps {
            match step {
                Step::Write(producer, records) => model.write(producer, records),
                Step::End(producer, result) => model.end(producer, result),
                Step::Pass { max_keys, dies_after } => _ = model.log.pass(RULES, max_keys, model.now, dies_after),
                Step::Wait(time) => model.now += time,
            }
            model.check();
        }
        (1..4).for_each(|producer| model.end(producer, TransactionResult::Commit));
        for later in [10, 20] {
            model.log.compact(RULES, 9, model.now + later);
            model.check();
        }
        let (markers, records): (Vec<_>, Vec<_>) = model.log.read().into_iter().partition(|record| record.control);
        prop_assert_eq!(&records, &survivors(&model.committed, false));
        let mut needed: BTreeSet<_> = records.iter().filter_map(|it| model.markers.get(&it.offset)).copied().collect();
        needed.extend(model.log.aborted.iter().map(|aborted| aborted.marker_offset).chain([model.log.end - 1]));
        prop_assert_eq!(BTreeSet::from_iter(markers.iter().map(|marker| marker.offset)), needed);
    }
}

#[test]
fn cleaning_a_part_again_keeps_its_markers() {
    let mut model = Model::default();
    model.write(1, vec![keyed(b"k", Some(b"v"), 1)]);
    model.end(1, TransactionResult::Commit);
    model.write(0, vec![keyed(b"other", Some(b"v"), 1)]);
    let mut pass = Pass::new(RULES, 0..3, 9, Timestamp(100), 0);
    model.log.runs.iter().for_each(|run| pass.survey(run).unwrap());
    for run in [0, 1, 1] {
        assert!(!pass.clean(&model.log.runs[run], false).unwrap().is_changed);
    }
}

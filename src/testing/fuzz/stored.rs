//! What is read back from the bucket and the database.

use std::collections::BTreeMap;

use super::journal::every_command;
use super::{Target, assert_round_trip, concatenate, sequence};
use crate::io::metastore::{Rows, StoredEntry};
use crate::pure::format;
use crate::pure::ids::Sequenced;
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{Commit, CreateTopic, IndexRow, Ledger, Position};
use crate::pure::object::{Contents, IngestObject, Manifest, ObjectId, SegmentLayout};
use crate::pure::record::testing::{stored, valid_batch};
use crate::services::backup::{BackupFrame, BackupKind, Name};
use crate::testing::fixtures::{NOW, PARTITION};

/// Whatever describes an object: both footers, index rows, a backup's frames, and keys.
pub const FOOTERS: Target = Target { name: "footers", run: footers, examples: example_footers };
pub const ENTRIES: Target = Target { name: "entries", run: entries, examples: every_command };
pub const CHECKPOINTS: Target = Target { name: "checkpoints", run: checkpoints, examples: example_checkpoints };

type Row = (Vec<u8>, Vec<u8>);

fn footers(input: &[u8]) -> bool {
    let Some((kind, bytes)) = input.split_first() else { return false };
    match kind % 5 {
        0 => format::decode_versioned(bytes).map(commit).is_ok(),
        1 => format::decode_versioned::<Contents>(bytes).inspect(assert_round_trip).is_ok(),
        2 => IndexRow::unpack(bytes)
            .map(|extents| weigh(&IndexRow { partition: PARTITION, extents, stage: None }))
            .is_ok(),
        3 => format::decode_versioned::<BackupFrame>(bytes).inspect(assert_round_trip).is_ok(),
        _ => str::from_utf8(bytes).is_ok_and(|key| {
            let ours = ObjectId::parse(key).map(ObjectId::key).or(Name::parse(BackupKind::Journal, key).map(Name::key));
            ours.inspect(|ours| assert_eq!(ours, key)).is_some()
        }),
    }
}

fn commit(manifest: Manifest) {
    assert_round_trip(&manifest);
    let batches: usize = manifest.runs.iter().map(|run| run.batches.len()).sum();
    if let Some(committed) = with_topic().run(Commit { objects: vec![manifest] }) {
        assert_eq!(committed[0].batches.len(), batches);
    }
}

fn weigh(row: &IndexRow) {
    assert_eq!(IndexRow::unpack(&row.pack()).as_ref(), Ok(&row.extents));
    for extent in &row.extents {
        assert!(extent.bytes_from(row.end_offset()) <= extent.len() && extent.len() as i64 <= row.bytes());
    }
}

fn example_footers() -> Vec<Vec<u8>> {
    let batch = valid_batch(&[b"one", b"two"], Some(Sequenced { producer: 3, epoch: 4, first_sequence: 5 }));
    let ingest = IngestObject::lay_out(ObjectId::ingest(1, NOW, 2), [(PARTITION, &batch); 2].into_iter());
    let mut segment = SegmentLayout::new(ObjectId::segment(1, NOW, 2), None);
    segment.push(PARTITION, 7..9, NOW, &stored(&batch));
    let rows = Rows { table: "state".into(), columns: vec!["key".into()], rows: vec![vec![Some(vec![1]), None]] };
    let entries = vec![StoredEntry { stamp: 1, time: NOW, body: vec![0, 1] }];
    let name = Name { generation: 1, time: NOW, after: 2, through: 3, kind: BackupKind::Journal };
    let examples = [
        (0, format::encode_versioned(&ingest.manifest)),
        (1, format::encode_versioned(&segment.contents)),
        (2, after_every_command().index[0].pack()),
        (3, format::encode_versioned(&BackupFrame::Rows(rows))),
        (3, format::encode_versioned(&BackupFrame::Entries { after: Position::default(), entries })),
        (4, ingest.manifest.object.key().into_bytes()),
        (4, name.key().into_bytes()),
    ];
    examples.into_iter().map(|(kind, bytes)| [vec![kind], bytes].concat()).collect()
}

fn entries(input: &[u8]) -> bool {
    let mut harness = with_topic();
    let Ok(entry) = harness.ledger.decode_entry(input, NOW) else { return false };
    assert_round_trip(&entry);
    let commands = entry.commands.len();
    assert!(harness.apply(entry.clone()).is_none_or(|outcomes| outcomes.len() == commands));
    harness.restart();
    assert!(harness.apply(entry).is_none(), "an entry that is sent again is applied once");
    true
}

/// Loads the input as a checkpoint, and applies every command to it. A header in the input is only parsed, and a valid
/// one is used in its place. The header holds the ledger's limits, so a damaged one could let the commands allocate
/// without bound.
fn checkpoints(input: &[u8]) -> bool {
    thread_local! {
        static HEADER: Row = after_every_command().rows.pop_first().unwrap();
        static JOURNAL: Vec<Vec<u8>> = every_command();
    }
    let mut rows = BTreeMap::from_iter(sequence::<Row>(input));
    let (key, header) = HEADER.with(Row::clone);
    // Compare the decoded keys, because one number has several varint encodings.
    let is_header = |other: &Vec<u8>, _: &mut _| format::decode::<u32>(other) == format::decode::<u32>(&key);
    let given = Vec::from_iter(rows.extract_if(.., is_header));
    let has_header = !given.is_empty() && Ledger::from_rows(given).is_ok();
    rows.insert(key, header);

    let Ok(ledger) = Ledger::from_rows(rows.into_iter().collect()) else { return false };
    let mut harness = Harness::default();
    (harness.ledger, harness.now) = (ledger, NOW);
    JOURNAL.with(|journal| {
        for body in journal {
            let commands = harness.ledger.decode_entry(body, NOW).unwrap().commands;
            commands.into_iter().for_each(|dated| _ = harness.apply(harness.entry(dated.command)));
        }
    });
    harness.checkpoint();
    has_header
}

fn example_checkpoints() -> Vec<Vec<u8>> {
    let mut harness = Harness::cramped(NOW);
    let checkpoint_after = |body: Vec<u8>| {
        harness.apply(format::decode_versioned(&body).unwrap());
        harness.checkpoint();
        concatenate(&harness.rows)
    };
    every_command().into_iter().map(checkpoint_after).collect()
}

fn with_topic() -> Harness {
    let mut harness = Harness::cramped(NOW);
    let configs = Default::default();
    harness.run(CreateTopic { id: PARTITION.topic, name: "kept".into(), partitions: 2, configs }).unwrap();
    harness
}

fn after_every_command() -> Harness {
    let mut harness = Harness::cramped(NOW);
    every_command().iter().for_each(|body| _ = harness.apply(format::decode_versioned(body).unwrap()));
    harness.checkpoint();
    harness
}

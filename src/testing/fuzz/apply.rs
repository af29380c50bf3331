//! Applies arbitrary commands to two ledgers, and checkpoints and restarts one of them where the input says so. The two
//! must stay equal.

use std::collections::BTreeSet;
use std::time::Duration;

use uuid::Uuid;

use super::journal::every_command;
use super::{Target, concatenate, sequence};
use crate::pure::format;
use crate::pure::ids::Incarnation;
use crate::pure::ledger::testing::Harness;
use crate::pure::ledger::{Command, CreateCopy, Dated, Entry};
use crate::testing::fixtures::NOW;

pub const APPLY: Target = Target { name: "apply", run, examples };

/// A control byte, and one entry's commands. Bits 0 and 1 of the byte choose a checkpoint or a restart after the entry,
/// bits 2 to 4 the pause before it, and bits 5 to 7 its writer.
type Turn = (u8, Vec<Command>);

const PAUSES_MS: [u64; 8] = [0, 1, 100, 1000, 5000, 29_000, 31_000, 4_000_000];

fn run(input: &[u8]) -> bool {
    let (mut steady, mut restarted) = (Harness::cramped(NOW), Harness::cramped(NOW));
    let mut topics = BTreeSet::new();
    for (choices, mut commands) in sequence::<Turn>(input) {
        // Real agents pick random topic ids and never propose one twice, so the fuzzer may not either.
        commands.retain(|command| match command {
            Command::CreateTopic(topic) | Command::CreateCopy(CreateCopy { topic, .. }) => topics.insert(topic.id),
            _ => true,
        });
        let now = steady.now + Duration::from_millis(PAUSES_MS[usize::from(choices >> 2 & 7)]);
        let body = format::Version::NEWEST.encode(&Entry {
            writer: Incarnation(Uuid::from_u128((choices >> 5).into())),
            counter: steady.ledger.position().number.unsigned_abs(),
            digest: steady.ledger.digest(),
            commands: commands.into_iter().map(|command| Dated { deadline: now, command }).collect(),
        });
        let Ok(entry) = steady.ledger.decode_entry(&body, now) else { break };
        for harness in [&mut steady, &mut restarted] {
            harness.now = now;
            harness.apply(entry.clone());
        }
        assert_eq!(steady.ledger.digest(), restarted.ledger.digest());
        match choices & 3 {
            1 => restarted.checkpoint(),
            2 => restarted.restart(),
            _ => {}
        }
    }
    if steady.ledger.position().number == 0 {
        return false;
    }
    restarted.restart();
    assert_index_has_no_gaps(&restarted);
    assert_eq!(steady.ledger.into_image(), restarted.ledger.into_image());
    true
}

fn assert_index_has_no_gaps(harness: &Harness) {
    for id in harness.ledger.kept_partition_ids() {
        let mut next = 0;
        for extent in harness.index.iter().filter(|row| row.partition == id).flat_map(|row| &row.extents) {
            assert!(extent.base_offset == next && next < extent.end_offset, "{extent:?} after {next}");
            next = extent.end_offset;
        }
        let partition = harness.ledger.kept_partition(id).unwrap();
        assert!(
            next == partition.high_watermark
                && (partition.log_start_offset..=next).contains(&partition.last_stable_offset()),
            "{partition:?}"
        );
    }
}

fn examples() -> Vec<Vec<u8>> {
    let commands = |body: &Vec<u8>| {
        let entry: Entry = format::decode_versioned(body).unwrap();
        Vec::from_iter(entry.commands.into_iter().map(|dated| dated.command))
    };
    let journal = Vec::from_iter(every_command().iter().map(commands));
    let example = |length: usize| concatenate((0..).map(|n: u8| u8::from(n % 5 == 4) * 2).zip(&journal[..length]));
    (1..=journal.len()).map(example).collect()
}

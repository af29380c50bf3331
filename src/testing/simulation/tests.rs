use std::cell::Cell;
use std::ops::Range;
use std::panic::{self, catch_unwind};
use std::sync::Once;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use parking_lot::Mutex;

use super::Workload::{self, Queue, Streams};
use super::dice::Tally;
use super::{Plant, Run, simulate};

/// Also notices a panic in one of the runtime's tasks, which ends only that task.
fn simulate_watchfully(workload: Workload, seed: u64) -> Result<Run, String> {
    thread_local!(static HAS_PANICKED: Cell<bool> = const { Cell::new(false) });
    static WATCH: Once = Once::new();
    WATCH.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            usual(panic);
        }));
    });
    let outcome = catch_unwind(|| simulate(workload, seed, None)).ok();
    let has_panicked = HAS_PANICKED.take();
    outcome.filter(|_| !has_panicked).unwrap_or(Err("something panicked".into()))
}

/// `VIRGA_SEEDS`, which is `N` or `FIRST..END`, names others.
fn check(workload: Workload, usual: Range<u64>) -> Tally {
    let seeds = std::env::var("VIRGA_SEEDS").map_or(usual, |text| {
        let number = |text: &str| text.parse::<u64>().expect("VIRGA_SEEDS is N or FIRST..END");
        text.split_once("..")
            .map_or_else(|| number(&text)..number(&text) + 1, |(first, end)| number(first)..number(end))
    });
    let (next, tally, failures) = (AtomicU64::new(seeds.start), Mutex::new(Tally::new()), Mutex::new(Vec::new()));
    let work = || {
        while let seed = next.fetch_add(1, Ordering::Relaxed)
            && seed < seeds.end
            && failures.lock().len() < 10
        {
            match simulate_watchfully(workload, seed) {
                Ok(run) => {
                    run.tally.into_iter().for_each(|(name, count)| *tally.lock().entry(name).or_default() += count)
                }
                Err(violation) => failures.lock().push(format!("VIRGA_SEEDS={seed}: {violation}")),
            }
        }
    };
    thread::scope(|scope| {
        (0..thread::available_parallelism().map_or(1, usize::from)).for_each(|_| _ = scope.spawn(work))
    });
    let (tally, failures) = (tally.into_inner(), failures.into_inner());
    println!("seeds {seeds:?}: {tally:#?}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    tally
}

#[test]
fn storms_break_no_promise() {
    let tally = check(Streams, 0..200);
    if std::env::var_os("VIRGA_SEEDS").is_none() {
        for event in [
            "transactions committed",
            "transactions aborted",
            "transactions timed out",
            "duplicates recognized",
            "writes too heavy to go inline",
            "inline writes behind objects",
            "pipelined writes that failed",
            "zombies fenced",
            "classic assignments",
            "KIP-848 heartbeats",
            "reads behind the trim",
            "checkpoints overtaken",
            "late appends",
            "kills",
            "entries at format 1",
            "entries after the raise",
            "entries left pending",
            "reads beside appends",
            "attachments read",
            "attachments read behind the trim",
            "objects spilled",
        ] {
            assert!(tally.get(event) >= Some(&10), "too few {event} to show anything");
        }
    }
}

/// In this storm an owner regains its lease just as another agent claims the group.
#[test]
fn a_former_owner_hands_out_no_records() {
    assert_eq!(simulate_watchfully(Queue, 836).err(), None);
}

#[test]
fn a_queue_breaks_no_promise_in_storms() {
    let tally = check(Queue, 0..60);
    let of_records = ["records accepted", "records delivered again", "dead letters", "dead letters refused"];
    for event in of_records.into_iter().chain(["acknowledgements refused", "members stalled", "kills", "freezes"]) {
        let is_enough = tally.get(event) >= Some(&10) || std::env::var_os("VIRGA_SEEDS").is_some();
        assert!(is_enough, "too few {event} to show anything");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for (workload, seed) in (0..10).map(|seed| (Streams, seed)).chain((0..4).map(|seed| (Queue, seed))) {
        let elsewhere = thread::spawn(move || simulate(workload, seed, None));
        assert_eq!(simulate(workload, seed, None), elsewhere.join().unwrap());
    }
    assert_ne!(simulate(Streams, 0, None), simulate(Streams, 1, None));
}

#[test]
fn planted_faults_are_found() {
    for (plant, complaint) in [
        (Plant::CheckpointDropsRows, "differs"),
        (Plant::CheckpointDropsIndex, "a gap in the log"),
        (Plant::CheckpointDropsAborts, "the list of aborts is wrong"),
        (Plant::ResendAppliesTwice, "duplicated"),
        (Plant::ReadsAreStale, "not shown"),
        (Plant::WritesOvertake, "overtaken"),
        (Plant::ZombiesCommit, "not exactly once"),
        (Plant::PendingOffsetsAreIgnored, "not exactly once"),
        (Plant::DatabaseStaysAway, "no progress"),
        (Plant::AttachmentsAreShifted, "garbled"),
        (Plant::SpillIsLost, "not in the bucket"),
        (Plant::ReadsBesideAppendsAreStale, "not shown"),
    ] {
        assert_found(Streams, plant, complaint);
    }
}

#[test]
fn planted_faults_of_a_queue_are_found() {
    assert_found(Queue, Plant::MembersHaveOneId, "held by two");
    assert_found(Queue, Plant::FailedAcceptancesCount, "delivered again");
    assert_found(Queue, Plant::FailedLettersCount, "is lost");
    assert_found(Queue, Plant::FetchesAheadUnderAnotherId, "taken along");
}

fn assert_found(workload: Workload, plant: Plant, complaint: &str) {
    let is_found = |seed: &u64| simulate(workload, *seed, Some(plant)).is_err_and(|found| found.contains(complaint));
    let found = (0..200).find(is_found);
    println!("{plant:?}: seed {found:?}");
    assert!(found.is_some(), "{plant:?} went unnoticed");
}

mod long {
    #[test]
    #[ignore = "slow; run tests/run --long"]
    fn ten_thousand_storms_break_no_promise() {
        super::check(super::Streams, 0..10_000);
        super::check(super::Queue, 0..2_000);
    }
}

//! Each kind of anomaly, planted in a history that is otherwise sound.

use std::collections::BTreeSet;

use super::Kind::{self, *};
use super::check;
use crate::faults::history::parse;

/// It has a write with no answer that took effect, one that did not, a refused one, an aborted transaction, and a
/// member that reads a record again.
const SOUND: &str = "
    run calm; run awaits w in:0; run awaits g in:0
    w.0 send a in:0; w.0 send b in:0; w.0 acked a 0; w.0 acked b 1
    v send c in:0; v send unheard in:0; v send no in:0; v refused no
    m joins g; m seek in:0; m read in:0 0 a; m advanced g in:0 1; m read in:0 1 b
    n joins g; n seek in:0; n read in:0 1 b; n read in:0 2 c; n advanced g in:0 3
    run storm
    r joins relay; r seek in:0; r read in:0 0 a; r read in:0 1 b
    r begin; r send a1 out:0 a; r acked a1 0
    r begin; r send a2 out:0 a; r send b2 out:1 b; r acked a2 2; r acked b2 0; r committing; r committed
    r advanced relay in:0 2
    o asks; o told-end in:0 3; o told-offset g in:0 3
    s asks; s seek in:0 0; s read in:0 0 a; s read in:0 1 b; s read in:0 2 c
    s seek out:0 0; s read out:0 2 a2; s seek out:1 0; s read out:1 0 b2
    s told-offset g in:0 3; s told-offset relay in:0 2; s swept";

/// Judges the sound history after replacing some of its text.
#[track_caller]
fn assert_finds(edits: &[(&str, &str)], expected: &[Kind]) {
    let mut text = SOUND.to_string();
    for (old, new) in edits {
        assert!(text.contains(old), "the history has no `{old}`");
        text = text.replace(old, new);
    }
    let lines = text.split([';', '\n']).map(str::trim).filter(|line| !line.is_empty());
    let text: String = lines.map(|line| format!("0 {line}\n")).collect();
    let anomalies = check(&parse(&text));
    let found = BTreeSet::from_iter(anomalies.iter().map(|anomaly| anomaly.kind));
    assert_eq!(found, expected.iter().copied().collect(), "{anomalies:#?}");
}

#[test]
fn a_sound_history_passes() {
    assert_finds(&[], &[]);
    // A commit with no answer may have happened, and so may one that is overtaken by a question.
    assert_finds(&[("r committed", ""), ("r advanced relay in:0 2", "")], &[]);
    assert_finds(
        &[("o asks;", ""), ("m joins g", "o asks; m joins g"), ("o told-offset g in:0 3", "o told-offset g in:0 1")],
        &[],
    );
}

#[test]
fn a_lost_record_is_found() {
    assert_finds(&[("o asks; o told-end in:0 3", "v acked unheard 3; o asks; o told-end in:0 4")], &[Lost]);
    assert_finds(&[("v refused no", "v refused no; v delivered c")], &[]);
    assert_finds(&[("v refused no", "v refused no; v delivered unheard")], &[Lost]);
    // It was never acknowledged, but it was read.
    assert_finds(&[("s read in:0 2 c", "")], &[Lost]);
    let without_the_commit = [("s read out:0 2 a2", ""), ("s read out:1 0 b2", ""), ("relay in:0 2", "relay in:0 0")];
    assert_finds(&without_the_commit, &[Lost]);
    // Only one of two agents lacks it.
    assert_finds(&[("s asks", "t asks; t read in:0 0 a; t swept; s asks")], &[Lost]);
}

#[test]
fn a_duplicated_record_is_found() {
    assert_finds(&[("s read in:0 2 c", "s read in:0 2 c; s read in:0 3 a")], &[Duplicated, HalfApplied]);
    assert_finds(&[("s read in:0 2 c", "s read in:0 2 c; s read in:0 3 c")], &[Duplicated]);
}

#[test]
fn a_reordering_is_found() {
    assert_finds(&[("w.0 send a in:0; w.0 send b in:0", "w.0 send b in:0; w.0 send a in:0")], &[Reordered]);
    assert_finds(&[("v send c in:0;", ""), ("run awaits g in:0", "u send c in:0; u acked c 2")], &[Reordered]);
    assert_finds(&[("m read in:0 1 b", "m read in:0 1 b; m read in:0 0 a")], &[Reordered]);
}

#[test]
fn a_read_of_an_aborted_or_open_transaction_is_found() {
    assert_finds(&[("o asks", "x read out:0 0 a1; o asks")], &[AbortedRead]);
    assert_finds(&[("r committing", "x read out:0 2 a2; r committing")], &[AbortedRead]);
}

#[test]
fn a_refused_or_unsent_record_is_found() {
    assert_finds(&[("s read in:0 2 c", "s read in:0 2 c; s read in:0 3 no")], &[Phantom]);
    assert_finds(&[("s read in:0 2 c", "s read in:0 2 c; s read in:0 3 stranger")], &[Phantom]);
    assert_finds(&[("s read out:1 0 b2", "s read out:1 0 b2; s read out:1 2 unheard")], &[Phantom]);
}

#[test]
fn two_values_at_one_offset_are_found() {
    assert_finds(&[("r acked a1 0", "r acked a1 2")], &[TwoValues]);
    assert_finds(&[("o asks", "x read in:0 2 unheard; o asks")], &[TwoValues, Lost]);
}

#[test]
fn a_skipped_record_is_found() {
    assert_finds(&[("m read in:0 1 b", "m read in:0 2 c")], &[Skipped]);
    assert_finds(&[("o asks", "x seek in:0 0; x read in:0 1 b; o asks")], &[Skipped]);
    // Neither member skips, but the second begins too late.
    assert_finds(&[("m read in:0 1 b", ""), ("n read in:0 1 b", "")], &[Skipped]);
}

#[test]
fn a_half_applied_transaction_is_found() {
    assert_finds(&[("r committing", "r send extra out:1; r committing")], &[HalfApplied]);
    let unheard = [("r committed", ""), ("r advanced relay in:0 2", "")];
    let without_offsets = [("relay in:0 2", "relay in:0 -1")];
    let without_records = [("s read out:0 2 a2", ""), ("s read out:1 0 b2", "")];
    assert_finds(&[&unheard[..], &without_offsets].concat(), &[HalfApplied]);
    assert_finds(&[&unheard[..], &without_records].concat(), &[HalfApplied]);
    assert_finds(&[&unheard[..], &without_offsets, &without_records].concat(), &[]);
}

#[test]
fn an_offset_that_moves_back_is_found() {
    assert_finds(&[("o told-offset g in:0 3", "o told-offset g in:0 1")], &[OffsetMovedBack]);
    // Its commit was never acknowledged, but it was shown.
    assert_finds(
        &[("n advanced g in:0 3", ""), ("s told-offset g in:0 3", "s told-offset g in:0 1")],
        &[OffsetMovedBack],
    );
    assert_finds(&[("o told-end in:0 3", "o told-end in:0 2")], &[StaleEnd]);
}

#[test]
fn a_stall_is_found() {
    assert_finds(&[("run storm", "run awaits v in:0; run storm")], &[Stall]);
    assert_finds(&[("run storm", ""), ("m joins g", "run storm; m joins g")], &[Stall]);
    // Finishing what was begun before the calm is not enough.
    assert_finds(
        &[("run calm; run awaits w in:0;", ""), ("w.0 acked a 0", "run calm; run awaits w in:0; w.0 acked a 0")],
        &[Stall],
    );
    assert_finds(&[("; s swept", "")], &[Stall]);
}

#[test]
fn a_failure_is_passed_on() {
    assert_finds(&[("run storm", "w.0 failed out of order; run storm")], &[Failure]);
}

#[test]
fn an_agent_that_is_stuck_and_silent_is_found() {
    let seeing = |looks: &str, expected| assert_finds(&[("run storm", &format!("run storm; {looks}"))], expected);
    seeing("x sees write silent 1; x sees read done 9; y sees write done 9; x sees write silent 22", &[Silent]);
    seeing("x sees checkpoint silent 1; x sees checkpoint silent 62", &[Silent]);
    seeing("x sees write silent 1; x sees write silent 21; x sees write loud 99", &[]);
    seeing("x sees write silent 1; x sees write done 9; x sees write silent 99", &[]);
    seeing("x sees write silent 1; y sees write silent 99; x sees read silent 99", &[]);
}

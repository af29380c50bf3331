//! Each target on its examples, whole and damaged.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};

use super::TARGETS;

/// Takes some bytes out at a place, and puts others in.
fn damage() -> impl Strategy<Value = (Index, usize, Vec<u8>)> {
    let extremes = vec![vec![0], vec![1], vec![0xff; 4], vec![0x7f, 0xff, 0xff, 0xff], vec![0xff, 0xff, 0xff, 0xff, 7]];
    let bytes = prop_oneof![3 => vec(any::<u8>(), 1), 2 => select(extremes), 1 => vec(any::<u8>(), 0..12)];
    (any::<Index>(), bytes, prop::option::weighted(0.25, 0..8usize))
        .prop_map(|(place, bytes, removed)| (place, removed.unwrap_or(bytes.len()), bytes))
}

#[test]
fn every_example_gets_past_its_parser() {
    for target in TARGETS {
        let examples = (target.examples)();
        assert!(!examples.is_empty() && !(target.run)(&[]), "{}", target.name);
        for example in examples {
            assert!((target.run)(&example), "{}: {example:?}", target.name);
        }
    }
}

#[test]
fn no_damage_to_an_example_breaks_its_target() {
    for target in TARGETS {
        let inputs = (select((target.examples)()), vec(damage(), 1..4)).prop_map(|(mut input, damage)| {
            for (place, removed, bytes) in damage {
                let start = place.index(input.len() + 1);
                input.splice(start..input.len().min(start + removed), bytes);
            }
            input
        });
        let config = ProptestConfig {
            cases: 1000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        };
        let outcome = TestRunner::new(config).run(&inputs, |input| {
            (target.run)(&input);
            Ok(())
        });
        assert!(outcome.is_ok(), "{}: {outcome:?}", target.name);
    }
}

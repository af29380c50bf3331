//! The parsers that read what clients wrote.

use proptest::prelude::*;

use super::*;
use crate::pure::group::embedded::{Assignment, Subscription};
use crate::pure::group::pattern::Pattern;

#[test]
fn patterns_match_whole_names() {
    let cases = [
        ("a|b", "b", true),
        ("a|b", "ab", false),
        ("log", "logs", false),
        (r"\w{1,249}", "orders_1", true),
        (r"\pL+", "orders", true),
        (r"\Qa.b\E-\d", "a.b-1", true),
        (r"\Qa.b", "axb", false),
        (r"orders\.[\w-.]+", "orders.eu-west.1", true),
        ("[a&&b]", "a", true),
        ("a{,2}", "a{,2}", true),
        ("(?i)a(?-i:b)|c", "C", true),
        ("(?i)a(?-i:b)|c", "AB", false),
        (".", "é", true),
    ];
    for (pattern, name, expected) in cases {
        assert_eq!(Pattern::compile(pattern).unwrap().matches(name), expected, "{pattern} on {name}");
    }
    for pattern in ["a)(b", "a**", r"\p{Alpha}", "(?=a)", "\\", "((a{100}){100}){100}", &"a".repeat(100_000)] {
        assert!(Pattern::compile(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn a_pattern_that_an_earlier_release_admitted_still_matches() {
    assert!(Pattern::admitted(r"\p{Alpha}++").unwrap().matches("orders"));
    assert!(Pattern::admitted(r"\Qa.\E\p{Alpha}++").unwrap().matches("a.orders"));
    assert_eq!([r"orders\.[\w-.]+", r"\Qorders.\E.*", "("].map(Pattern::needs_format_2), [true, false, false]);
}

#[test]
fn a_pattern_cannot_hold_many_classes_that_are_slow_to_compile() {
    let many = |class: &str| format!("[{}]", class.repeat(50));
    assert!(Pattern::compile(&format!("(?i){}", many(r"\w\d"))).is_ok());
    for pattern in [many(r"\pL"), format!("(?u){}", many(r"\pL")), format!("(?x)( ?u){}", many(r"\pL"))] {
        assert!(Pattern::compile(&pattern).is_err(), "{pattern}");
    }
}

#[test]
fn a_false_count_reserves_nothing() {
    let claims_two_billion = [0, 1, 0x7f, 0xff, 0xff, 0xff];
    assert!(Subscription::decode(&claims_two_billion, &Catalog::default()).is_none());
    assert!(Assignment::decode(&claims_two_billion, &Catalog::default()).is_none());
}

proptest! {
    #[test]
    fn no_pattern_panics(pattern in r"([\\\[\](){}?*+|^$:<>,.-]|[PpxQEdi019é]){0,12}") {
        _ = Pattern::compile(&pattern);
    }

    #[test]
    fn a_damaged_subscription_yields_only_partitions_that_exist(damage: Vec<(prop::sample::Index, u8)>) {
        let mut bytes = subscription(&[0, 3]).to_vec();
        for (at, byte) in damage.into_iter().take(3) {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Some(subscription) = Subscription::decode(&bytes, &Owner::new().catalog) {
            prop_assert!(subscription.owned.is_subset(&orders(&[0, 1, 2, 3])));
        }
    }
}

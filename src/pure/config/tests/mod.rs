//! Expected values are the answers of Apache Kafka 4.4.0, unless a test says that Virga differs.

mod altering;
mod describing;

use super::{Configs, Described, InvalidName, validate_topic_name};

fn configs(pairs: &[(&str, &str)]) -> Configs {
    pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect()
}

fn named(all: Vec<Described>, name: &str) -> Described {
    all.into_iter().find(|described| described.name == name).unwrap_or_else(|| panic!("{name} is not described"))
}

#[test]
fn topic_names() {
    let cases = [
        ("Orders.v2_eu-1", Ok(())),
        ("...", Ok(())),
        (&"a".repeat(249), Ok(())),
        (&"a".repeat(250), Err(InvalidName::TooLong(250))),
        ("", Err(InvalidName::Empty)),
        (".", Err(InvalidName::Dots)),
        ("..", Err(InvalidName::Dots)),
        ("a/b", Err(InvalidName::Character('/'))),
        ("é", Err(InvalidName::Character('é'))),
    ];
    for (name, expected) in cases {
        assert_eq!(validate_topic_name(name), expected, "{name}");
    }
}

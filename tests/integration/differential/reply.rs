//! Replies as trees, without what two correct brokers may differ in: the order of lists, the ids that they make up,
//! their clocks and their wording.
//!
//! A tree is read from the message's `Debug` form, so every field of every API is compared without being named here.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::sync::LazyLock;

use uuid::Uuid;

use crate::support::{Batch, Record};

/// The fields by which an item of a list is known. It takes the first that is not blank.
const IDENTITIES: &[&str] = &[
    "name",
    "topic",
    "topic_name",
    "resource_name",
    "group_id",
    "transactional_id",
    "member_id",
    "user",
    "mechanism",
    "key",
    "feature",
    "entity_type",
    "api_key",
    "topic_id",
    "partition_index",
    "partition_id",
    "partition",
    "index",
];
/// The lists whose order has a meaning.
const ORDERED: &[&str] = &["synonyms", "records", "headers"];
/// The fields whose values a broker makes up, and what to call those. They are numbered as they appear.
const MADE_UP: &[(&str, &str)] = &[
    ("cluster_id", "cluster"),
    ("leader", "member"),
    ("member_id", "member"),
    ("port", "port"),
    ("producer_id", "producer"),
    ("session_id", "session"),
    ("topic_id", "topic"),
];
/// The fields that are meant for people.
const WORDING: &[&str] = &["error_message", "acknowledge_error_message", "batch_index_error_message", "documentation"];
const BLANKS: &[&str] = &["", "-1", "null", "00000000-0000-0000-0000-000000000000"];

/// When the suite began. Scripts date their records before it, so a later time was read from a broker's clock.
pub static START: LazyLock<i64> = LazyLock::new(|| Record::null().timestamp);

#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Value(String),
    /// A struct's fields as `.name`, or a list's items as `[identity]`.
    Parts(BTreeMap<String, Reply>),
}

/// A message as it is printed.
enum Printed {
    Value(String),
    Struct(Vec<(String, Printed)>),
    List(Vec<Printed>),
}

pub struct Normalizer {
    /// The list from which to drop the items of other plays.
    pub only_own: Option<String>,
    suffix: String,
    aliases: HashMap<(&'static str, String), String>,
}

impl Normalizer {
    pub fn new(suffix: &str) -> Normalizer {
        LazyLock::force(&START);
        Normalizer { only_own: None, suffix: suffix.into(), aliases: HashMap::new() }
    }

    pub fn call_topic(&mut self, id: Uuid, name: &str) {
        self.aliases.insert(("topic", id.to_string()), format!("id of {name}"));
    }

    pub fn normalize(&mut self, message: &impl Debug) -> Reply {
        self.reply("", Printed::of(message))
    }

    fn reply(&mut self, field: &str, printed: Printed) -> Reply {
        match printed {
            Printed::Value(bytes) if field == "records" && bytes != "null" => {
                self.reply(field, Printed::of(&Batch::parse_all(&unescape(&bytes))))
            }
            Printed::Value(value) => Reply::Value(self.value(field, &value)),
            Printed::Struct(fields) => Reply::Parts(
                fields.into_iter().map(|(name, value)| (format!(".{name}"), self.reply(&name, value))).collect(),
            ),
            Printed::List(items) => self.list(field, items),
        }
    }

    fn list(&mut self, field: &str, mut items: Vec<Printed>) -> Reply {
        if self.only_own.as_deref() == Some(field) {
            items.retain(|item| item.identity().is_some_and(|(_, name)| name.ends_with(&self.suffix)));
        }
        let identify = |(place, item): (usize, Printed)| {
            let identity = match (&item, item.identity()) {
                _ if ORDERED.contains(&field) => place.to_string(),
                (Printed::Value(value), _) => self.value(field, value),
                (_, Some((name, value))) => self.value(name, value),
                (_, None) => String::new(),
            };
            (identity, item)
        };
        let mut items: Vec<_> = items.into_iter().enumerate().map(identify).collect();
        // Kafka shuffles its answers to DeleteTopics, where one topic can stand with its id and without.
        items.sort_by_key(|(identity, item)| (identity.clone(), item.has("topic_id")));
        let mut parts = BTreeMap::new();
        for (mut identity, item) in items {
            while parts.contains_key(&format!("[{identity}]")) {
                identity += " again";
            }
            parts.insert(format!("[{identity}]"), self.reply("", item));
        }
        Reply::Parts(parts)
    }

    fn value(&mut self, field: &str, value: &str) -> String {
        let is_blank = BLANKS.contains(&value) || (field, value) == ("session_id", "0");
        if WORDING.contains(&field) {
            // Kafka sometimes spells out that there is no error.
            return if is_blank || value == "NONE" { "null" } else { "text" }.into();
        }
        if let Some(&(_, kind)) = MADE_UP.iter().find(|(name, _)| *name == field && !is_blank) {
            let number = 1 + self.aliases.keys().filter(|(known, _)| *known == kind).count();
            return self.aliases.entry((kind, value.into())).or_insert(format!("{kind} {number}")).clone();
        }
        if value.parse().is_ok_and(|time: i64| (*START..=Record::null().timestamp).contains(&time)) {
            return "now".into();
        }
        value.replace(&self.suffix, "")
    }
}

impl Printed {
    fn has(&self, field: &str) -> bool {
        let is_set = |value: &Printed| matches!(value, Printed::Value(value) if !BLANKS.contains(&value.as_str()));
        matches!(self, Printed::Struct(fields) if fields.iter().any(|(name, value)| name == field && is_set(value)))
    }

    fn of(message: &impl Debug) -> Printed {
        let printed = format!("{message:#?}");
        let mut lines = printed.lines().map(|line| line.trim().trim_end_matches(','));
        Printed::parse(lines.next().unwrap(), &mut lines)
    }

    fn parse<'a>(first: &str, lines: &mut impl Iterator<Item = &'a str>) -> Printed {
        let mut parts = Vec::new();
        while first.ends_with(['{', '[', '('])
            && let Some(line) = lines.next().filter(|line| !["}", "]", ")"].contains(line))
        {
            let (name, value) = if first.ends_with('{') { line.split_once(": ").unwrap() } else { ("", line) };
            parts.push((name.to_owned(), Printed::parse(value, lines)));
        }
        match first.chars().last() {
            Some('{') => Printed::Struct(parts),
            // `Some` and the like add nothing.
            Some('(') if parts.len() == 1 => parts.remove(0).1,
            Some('[' | '(') => Printed::List(parts.into_iter().map(|(_, item)| item).collect()),
            Some(']') => Printed::List(Vec::new()),
            Some('"') => Printed::Value(first[..first.len() - 1].split_once('"').unwrap().1.into()),
            _ => Printed::Value(if first == "None" { "null" } else { first }.into()),
        }
    }

    fn identity(&self) -> Option<(&'static str, &str)> {
        let Printed::Struct(fields) = self else { return None };
        IDENTITIES.iter().find_map(|&identity| match fields.iter().find(|(name, _)| name == identity)? {
            (_, Printed::Value(value)) if value == "-1" || !BLANKS.contains(&value.as_str()) => {
                Some((identity, value.as_str()))
            }
            _ => None,
        })
    }
}

/// The bytes of a byte string literal.
fn unescape(literal: &str) -> Vec<u8> {
    let (mut rest, mut bytes) = (literal.as_bytes(), Vec::new());
    while !rest.is_empty() {
        let (byte, width) = match *rest {
            [b'\\', b'x', ..] => (u8::from_str_radix(str::from_utf8(&rest[2..4]).unwrap(), 16).unwrap(), 4),
            [b'\\', b'0', ..] => (0, 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', b'r', ..] => (b'\r', 2),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', quoted, ..] => (quoted, 2),
            _ => (rest[0], 1),
        };
        bytes.push(byte);
        rest = &rest[width..];
    }
    bytes
}

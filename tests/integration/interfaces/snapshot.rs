//! What an interface offers, as lines of `SUBJECT: WORD WORD ...`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::repository;

/// Names the folder to write snapshots to, in place of checking them.
const WRITE_TO: &str = "VIRGA_WRITE_INTERFACES";

#[derive(Default)]
pub struct Snapshot(BTreeMap<String, BTreeSet<String>>);

impl Snapshot {
    pub fn add(&mut self, subject: &str, words: impl IntoIterator<Item = impl ToString>) {
        self.0
            .entry(subject.into())
            .or_default()
            .extend(words.into_iter().map(|word| word.to_string().replace(' ', "+")));
    }

    /// Adds the path of each field, and its type unless it is null: `.zones[].zone`, and `.zones[].zone:string`.
    pub fn add_json(&mut self, subject: &str, json: &Value) {
        self.add_json_at(subject, "", json);
    }

    fn add_json_at(&mut self, subject: &str, path: &str, json: &Value) {
        let kind = match json {
            Value::Object(fields) => {
                return fields.iter().for_each(|(name, it)| self.add_json_at(subject, &format!("{path}.{name}"), it));
            }
            Value::Array(items) => {
                self.add(subject, [format!("{path}[]")]);
                return items.iter().for_each(|item| self.add_json_at(subject, &format!("{path}[]"), item));
            }
            Value::Null => "",
            Value::Bool(_) => ":bool",
            Value::Number(_) => ":number",
            Value::String(_) => ":string",
        };
        self.add(subject, [format!("{path}{kind}")]);
    }

    #[track_caller]
    pub fn assert_keeps(&self, file: &str) {
        if !write_if_asked(file, &self.text()) {
            let lost = self.lost_since(&released(file));
            assert!(lost.is_empty(), "the release had these, and this build does not:\n{}", lost.join("\n"));
        }
    }

    fn text(&self) -> String {
        let words = |words: &BTreeSet<String>| String::from_iter(words.iter().map(|word| format!(" {word}")));
        self.0.iter().map(|(subject, all)| format!("{subject}:{}\n", words(all))).collect()
    }

    fn lost_since(&self, released: &str) -> Vec<String> {
        assert!(!released.is_empty());
        let mut lost = Vec::new();
        for line in released.lines() {
            let (subject, words) = line.split_once(':').unwrap();
            let Some(present) = self.0.get(subject) else {
                lost.push(subject.to_owned());
                continue;
            };
            let gone = words.split_whitespace().filter(|word| !present.iter().any(|it| stands_for(it, word)));
            lost.extend(gone.map(|word| format!("{subject}: {word}")));
        }
        lost
    }
}

/// A field that is null has no type, and stands for that field with any type. Whether it is null can depend on timing.
fn stands_for(present: &str, released: &str) -> bool {
    let is_typed = |typed: &str, field: &str| typed.strip_prefix(field).is_some_and(|rest| rest.starts_with(':'));
    present == released || is_typed(present, released) || is_typed(released, present)
}

pub fn released(file: &str) -> String {
    fs::read_to_string(repository("tests/fixtures/interfaces").join(file)).unwrap()
}

/// Says whether it wrote.
pub fn write_if_asked(file: &str, text: &str) -> bool {
    let Some(folder) = std::env::var_os(WRITE_TO) else { return false };
    assert!(std::env::var_os("VIRGA_TEST_BINARY").is_some(), "name the released binary in VIRGA_TEST_BINARY");
    fs::write(Path::new(&folder).join(file), text).unwrap();
    true
}

#[test]
fn what_goes_is_reported_and_what_is_added_is_not() {
    let of = |subject: &str, json: Value| {
        let mut snapshot = Snapshot::default();
        snapshot.add_json(subject, &json);
        snapshot
    };
    let released = of("GET /a", json!({"count": 1, "items": [{"name": "x", "age": null}]})).text();
    let lost = |subject, json| of(subject, json).lost_since(&released);
    assert_eq!(lost("GET /a", json!({"count": 2, "new": 1, "items": [{"name": "y", "age": 3, "new": 1}]})), [""; 0]);
    assert_eq!(lost("GET /a", json!({"count": 1, "items": [{"name": "x"}]})), ["GET /a: .items[].age"]);
    assert_eq!(lost("GET /a", json!({"count": "1", "items": [{"name": "x", "age": 1}]})), ["GET /a: .count:number"]);
    assert_eq!(lost("GET /b", json!({"count": 1})), ["GET /a"]);
}

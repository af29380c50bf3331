//! An import's two documents in the ledger: what the operator has asked for, and what was last found on the source.

use std::collections::BTreeMap;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{ImportError, Imports};
use crate::pure::ledger::{DocumentKey, Ledger, SetDocument};
use crate::pure::limits::{CAUSE_CHARS, IMPORT_PATTERN_BYTES, IMPORT_STORED_PROBLEMS};
use crate::services::journal::Undecided;

/// The one field of both documents, which holds JSON.
const FIELD: &str = "json";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub is_running: bool,
    /// The source's, when the import was started.
    pub cluster_id: String,
    /// Which topics get a copy.
    pub topics: Option<String>,
    /// For all agents together.
    pub bytes_per_second: Option<u64>,
    pub skips_expired: bool,
}

/// What the source has of one kind, such as topics or ACLs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    /// How many are here, or in a check would be.
    pub count: usize,
    /// What is not copied, and why.
    pub problems: Vec<String>,
}

/// By kind.
pub type Found = BTreeMap<String, Findings>;

/// Topics by an expression for their whole names. Without one, all are selected.
pub struct Selection(Option<Regex>);

impl Selection {
    pub fn new(pattern: Option<&str>) -> Result<Selection, ImportError> {
        let compile = |pattern: &str| {
            if pattern.len() > IMPORT_PATTERN_BYTES {
                return Err(format!("it has more than {IMPORT_PATTERN_BYTES} bytes"));
            }
            // Compiled alone first, so that a stray parenthesis cannot close the group that anchors it.
            Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))).map_err(|error| error.to_string())
        };
        let regex = pattern.map(compile).transpose();
        regex.map(Selection).map_err(|why| ImportError::Invalid(format!("--topics is no regular expression: {why}")))
    }

    pub fn has(&self, topic: &str) -> bool {
        self.0.as_ref().is_none_or(|regex| regex.is_match(topic))
    }
}

impl Plan {
    pub fn of(ledger: &Ledger, name: &str) -> Option<Plan> {
        read(ledger, &DocumentKey::Import(name.into()))
    }

    /// The names of all imports that were ever started.
    pub fn names(ledger: &Ledger) -> impl Iterator<Item = &String> {
        ledger.documents_from(&DocumentKey::Import(String::new())).map_while(|(key, _)| match key {
            DocumentKey::Import(name) => Some(name),
            _ => None,
        })
    }
}

pub fn found(ledger: &Ledger, name: &str) -> Found {
    read(ledger, &DocumentKey::ImportReport(name.into())).unwrap_or_default()
}

impl Imports {
    pub(super) async fn store_plan(&self, name: &str, plan: &Plan) -> Result<(), Undecided> {
        self.edit(DocumentKey::Import(name.into()), |_| plan.clone()).await
    }

    /// Replaces what was found of one kind.
    pub(super) async fn report(&self, name: &str, kind: &str, findings: &Findings) -> Result<(), Undecided> {
        let kept = findings.problems.iter().take(IMPORT_STORED_PROBLEMS);
        let mut problems = Vec::from_iter(kept.map(|problem| String::from_iter(problem.chars().take(CAUSE_CHARS))));
        let more = findings.problems.len() - problems.len();
        problems.extend((more > 0).then(|| format!("and {more} more, which `virga import check` lists")));
        let findings = Findings { problems, ..*findings };
        let with_findings = |found: Option<Found>| {
            let mut found = found.unwrap_or_default();
            found.insert(kind.into(), findings.clone());
            found
        };
        self.edit(DocumentKey::ImportReport(name.into()), with_findings).await
    }

    pub(super) async fn forget_findings(&self, name: &str) -> Result<(), Undecided> {
        self.edit(DocumentKey::ImportReport(name.into()), |_| Found::new()).await
    }

    /// If another agent changes the document first, the compare-and-set fails, and `change` is given the newer value.
    async fn edit<T: Serialize + DeserializeOwned>(
        &self,
        key: DocumentKey,
        change: impl Fn(Option<T>) -> T,
    ) -> Result<(), Undecided> {
        let journal = &self.parts.journal;
        loop {
            let command = {
                let ledger = journal.ledger();
                let json = serde_json::to_string(&change(read(&ledger, &key))).expect("it holds only text and numbers");
                let (expected, fields) = (ledger.document_version(&key), [(FIELD.to_owned(), json)].into());
                Some(SetDocument { key: key.clone(), expected, fields }).filter(|it| !ledger.is_unchanged_by(it))
            };
            let Some(command) = command else { return Ok(()) };
            if journal.propose(command).await? {
                return Ok(());
            }
        }
    }
}

fn read<T: DeserializeOwned>(ledger: &Ledger, key: &DocumentKey) -> Option<T> {
    serde_json::from_str(ledger.document(key).get(FIELD)?).ok()
}

//! A schema as a client sends it, or as another registry lists it.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::parsed;
use super::references::{Pending, Resolver, unresolved};
use super::{Error, Reference, Registry, Stored, View, Which};
use crate::pure::format::Version as FormatVersion;
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::limits::{CONTRACT_BYTES, SCHEMA_IMPORTS, SCHEMA_STEPS};
use crate::pure::schema::{Contract, Format, Import, Invalid, Schema};
use crate::runtime::mistakes::read_json;

/// A submission's JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubmissionBody {
    schema: Option<String>,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
    id: Option<SchemaId>,
    version: Option<SchemaVersion>,
    guid: Option<Box<RawValue>>,
    metadata: Option<Box<RawValue>>,
    rule_set: Option<Box<RawValue>>,
}

#[derive(Clone)]
pub struct Submission {
    pub format: Format,
    /// `None` gives a new contract to the subject's latest schema.
    pub text: Option<String>,
    /// A version of -1 is the latest.
    pub references: Vec<Reference>,
    pub contract: Contract,
    pub normalize: bool,
    pub id: Option<SchemaId>,
    pub version: Option<SchemaVersion>,
    pub guid: Option<Uuid>,
}

impl SubmissionBody {
    pub fn read(self, normalize: bool) -> Result<Submission, Invalid> {
        let bytes = [&self.metadata, &self.rule_set].into_iter().flatten().map(|json| json.get().len());
        if bytes.sum::<usize>() > CONTRACT_BYTES {
            return Err(contract_too_large());
        }
        let references = self.references.unwrap_or_default();
        if references.len() > SCHEMA_IMPORTS {
            return Err(Invalid::new(format!("it has more than {SCHEMA_IMPORTS} references")));
        }
        let format = self.schema_type.map_or(Ok(Format::Avro), |name| serde_json::from_value(name.into()));
        // Java's client sends an id of -1 and a version of 0 for "none".
        let (id, version) = (self.id.filter(|id| *id >= 0), self.version.filter(|version| *version > 0));
        Ok(Submission {
            format: format.map_err(|_| Invalid::new("schemaType must be AVRO, JSON or PROTOBUF"))?,
            text: self.schema,
            references,
            contract: Contract {
                metadata: member("metadata", self.metadata)?,
                rule_set: member("ruleSet", self.rule_set)?,
            },
            normalize,
            guid: member("guid", self.guid.filter(|_| id.is_some()))?,
            id,
            version,
        })
    }
}

fn member<T: DeserializeOwned>(name: &str, json: Option<Box<RawValue>>) -> Result<Option<T>, Invalid> {
    let read = |json: Box<RawValue>| read_json(json.get().as_bytes(), &"the value");
    json.map(read).transpose().map_err(|mistake| Invalid::new(format!("in its {name}, {mistake}")))
}

pub(super) fn contract_too_large() -> Invalid {
    Invalid::new(format!("its metadata and rule set have more than {CONTRACT_BYTES} bytes"))
}

/// A submission that parses.
pub(super) struct Candidate {
    pub schema: Arc<Schema>,
    /// With the contract as it was submitted.
    pub stored: Stored,
    /// Its fingerprint as it was written, if normalizing changed that.
    pub unsorted: Option<String>,
    /// The fingerprints of what its references named when it was parsed.
    pub targets: Vec<String>,
    pub id: Option<SchemaId>,
    pub version: Option<SchemaVersion>,
}

impl Candidate {
    /// Call it on a worker.
    pub fn parse(submission: Submission, imports: &[Import], targets: Vec<String>) -> Result<Candidate, Invalid> {
        let Submission { format, text, references, contract, normalize, id, version, guid } = submission;
        let mut schema = Schema::parse(format, &text.ok_or_else(no_text)?, imports)?;
        let written = parsed::fingerprint(format, &schema, &references, &targets);
        // The stored text must parse again later. The normal form spells names out in full, so it can exceed a limit
        // that the submitted text kept to.
        if normalize && schema.normal != schema.text {
            schema = Schema::parse(format, &schema.normal, imports)
                .map_err(|reason| Invalid::new(format!("in its normal form, {reason}")))?;
        }
        let fingerprint = parsed::fingerprint(format, &schema, &references, &targets);
        let unsorted = Some(written).filter(|written| *written != fingerprint);
        let mut stored =
            Stored { format, text: schema.text.clone(), references, fingerprint, contract, imported_guid: None };
        stored.imported_guid = guid.filter(|guid| *guid != stored.own_guid());
        Ok(Candidate { schema: Arc::new(schema), stored, unsorted, targets, id, version })
    }
}

fn no_text() -> Invalid {
    Invalid::new("the request has no schema")
}

impl View<'_> {
    /// Like `id_context`, for a version that is yet to be added. Contexts get ids of their own only from format 2 on.
    pub(super) fn new_id_context(self, subject: &str) -> &str {
        if self.ledger.format() < FormatVersion::V2 { "" } else { self.id_context(subject) }
    }

    /// The full name of the subject that a new version of `subject` refers to as `name`.
    pub fn referred(self, subject: &str, name: &str) -> String {
        self.subject(self.new_id_context(subject), name)
    }
}

impl Registry {
    pub(super) async fn parse(&self, subject: &str, mut submission: Submission) -> Result<Candidate, Error> {
        self.catch_up().await?;
        let (journal, subject) = (self.journal.clone(), subject.to_owned());
        let parse = move |_: &mut _| {
            let (imports, targets) = {
                let ledger = journal.ledger();
                let view = View::of(&ledger);
                let context = view.new_id_context(&subject);
                complete(view, &subject, &mut submission)?;
                let resolver = Resolver { view, pending: &Pending::default() };
                let references = &submission.references;
                (resolver.imports(context, submission.format, references)?, resolver.targets(context, references)?)
            };
            Ok(Candidate::parse(submission, &imports, targets)?)
        };
        self.schema_workers.run(SCHEMA_STEPS, parse).await?
    }
}

/// Fills in what a submission leaves to the registry.
fn complete(view: View<'_>, subject: &str, submission: &mut Submission) -> Result<(), Error> {
    if submission.text.as_ref().is_none_or(|text| text.trim().is_empty()) && !submission.contract.is_empty() {
        let latest = view.version(subject, Which::Latest, false).map_err(|_| no_text())?;
        let Stored { format, text, references, .. } = view.schema(&view.key(subject, latest.id))?;
        (submission.format, submission.text, submission.references) = (format, Some(text), references);
    }
    for reference in submission.references.iter_mut().filter(|reference| reference.version == -1) {
        let latest = view.version(&view.referred(subject, &reference.subject), Which::Latest, false);
        reference.version = latest.map_err(|_| unresolved(reference))?.number;
    }
    submission.normalize |= view.in_force(Some(subject)).config.normalize == Some(true);
    if submission.normalize {
        submission.references.sort_unstable();
    }
    Ok(())
}

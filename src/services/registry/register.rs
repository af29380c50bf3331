//! Looks a schema up, compares it with a subject's versions, and adds it to them.

use std::collections::HashSet;
use std::sync::Arc;

use tokio::time::Instant;

use super::edit::Edit;
use super::{Error, Mode, Reference, Registry, Stored, Version, View, Which, parsed};
use crate::pure::ids::{SchemaId, SchemaVersion};
use crate::pure::limits::{COMMIT_DEADLINE, SCHEMA_IMPORTS, SCHEMA_STEPS, SUBJECT_VERSIONS};
use crate::pure::schema::{Break, Compatibility, Effort, Format, Invalid, Schema};
use crate::services::journal::Undecided;

/// A schema as a client sends it.
pub struct Submission {
    pub format: Format,
    pub text: String,
    /// A version of -1 is the latest.
    pub references: Vec<Reference>,
    pub normalize: bool,
    pub id: Option<SchemaId>,
    pub version: Option<SchemaVersion>,
}

/// A submission that parses.
struct Candidate {
    schema: Arc<Schema>,
    stored: Stored,
    /// The fingerprints of what its references named when it was parsed.
    targets: Vec<String>,
    id: Option<SchemaId>,
    version: Option<SchemaVersion>,
}

/// The schemas, by fingerprint, that a candidate has been found compatible with at a level.
type Cleared = HashSet<(Compatibility, String)>;

enum Step {
    Done(SchemaId),
    Compare(Compatibility, Vec<Version>),
}

impl Registry {
    /// Returns the schema's id, and false if the subject already had the schema when the request arrived.
    pub async fn register(&self, subject: &str, submission: Submission) -> Result<(SchemaId, bool), Error> {
        let candidate = self.parse(subject, submission).await?;
        // Every producer registers its existing schema when it starts, so this case must not queue behind edits.
        if let Some(version) = self.read(|view| candidate.held(view, subject)) {
            return Ok((version.id, false));
        }
        // Comparing schemas is too slow to do while holding the lock for edits. So the plan returns the versions that
        // still need comparing, they are compared outside the lock, and the plan runs again. It adds the schema only
        // once every version that matters has been compared, including any that were added meanwhile.
        let (began, mut cleared) = (Instant::now(), Cleared::new());
        while began.elapsed() < COMMIT_DEADLINE {
            match self.edit(|view, edit| candidate.plan(view, edit, subject, &cleared)).await? {
                Step::Done(id) => return Ok((id, true)),
                Step::Compare(level, rivals) => match self.compare(&candidate, level, rivals).await {
                    // One of the versions to compare with has been deleted meanwhile, so plan again.
                    Err(Error::NoSchema) => {}
                    compared => cleared.extend(compared?),
                },
            }
        }
        Err(Undecided::NotApplied.into())
    }

    /// The subject's version that holds the schema.
    pub async fn look_up(&self, subject: &str, submission: Submission, with_deleted: bool) -> Result<Version, Error> {
        let candidate = self.parse(subject, submission).await?;
        self.read(|view| {
            view.versions(subject, with_deleted)?;
            let holders = candidate.holders(view, subject).filter(|version| with_deleted || !version.is_deleted);
            holders.max_by_key(|version| (!version.is_deleted, version.number)).ok_or(Error::NoSchema)
        })
    }

    /// The reasons why the schema is incompatible with version `to`. Without `to`, it is compared with all versions
    /// that the subject's compatibility level requires. An empty list means that it is compatible.
    pub async fn objections(
        &self,
        subject: &str,
        submission: Submission,
        to: Option<Which>,
    ) -> Result<Vec<String>, Error> {
        let candidate = self.parse(subject, submission).await?;
        let (level, rivals) = self.read(|view| {
            let (level, mut rivals) = rivals(view, subject);
            match to {
                Some(Which::Latest) => rivals.truncate(1),
                Some(which) => rivals = vec![view.version(subject, which, false)?],
                None => {}
            }
            Ok::<_, Error>((level, rivals))
        })?;
        match self.compare(&candidate, level, rivals).await {
            Err(Error::Incompatible(objections)) => Ok(objections),
            compared => compared.map(|_| Vec::new()),
        }
    }

    async fn parse(&self, subject: &str, submission: Submission) -> Result<Candidate, Error> {
        let Submission { format, text, mut references, normalize, id, version } = submission;
        if references.len() > SCHEMA_IMPORTS {
            return Err(Invalid::new(format!("it has more than {SCHEMA_IMPORTS} references")).into());
        }
        self.catch_up().await?;
        let normalize = normalize || self.read(|view| view.in_force(Some(subject)).normalize == Some(true));
        let journal = self.journal.clone();
        let parse = move |_: &mut _| {
            let (imports, targets) = {
                let ledger = journal.ledger();
                let view = View::of(&ledger);
                for reference in references.iter_mut().filter(|reference| reference.version == -1) {
                    let latest = view.version(&reference.subject, Which::Latest, false);
                    reference.version = latest.map_err(|_| parsed::unresolved(reference))?.number;
                }
                if normalize {
                    references.sort_unstable();
                }
                (parsed::imports(view, format, &references)?, parsed::targets(view, &references)?)
            };
            let schema = Schema::parse(format, &text, &imports)?;
            let fingerprint = parsed::fingerprint(format, &schema, &references, &targets);
            // The stored text must parse again later. The normal form spells names out in full, so it can exceed a
            // limit that the submitted text kept to.
            if normalize && schema.normal != schema.text {
                Schema::parse(format, &schema.normal, &imports)
                    .map_err(|reason| Invalid::new(format!("in its normal form, {reason}")))?;
            }
            let text = if normalize { &schema.normal } else { &schema.text }.clone();
            let stored = Stored { format, text, references, fingerprint };
            Ok(Candidate { schema: Arc::new(schema), stored, targets, id, version })
        };
        self.schema_workers.run(SCHEMA_STEPS, parse).await?
    }

    async fn compare(
        &self,
        candidate: &Candidate,
        level: Compatibility,
        rivals: Vec<Version>,
    ) -> Result<Cleared, Error> {
        let (parser, new) = (self.parser.clone(), candidate.schema.clone());
        let compare = move |effort: &mut Effort| {
            let clear = |rival: &Version| {
                if effort.is_spent() {
                    return Err(Error::Incompatible(vec![Break::too_complex().to_string()]));
                }
                let (old, fingerprint) = parser.stored(rival.id, effort)?;
                let objections = level.objections(&new, &old, rival.number, effort);
                if objections.is_empty() { Ok((level, fingerprint)) } else { Err(Error::Incompatible(objections)) }
            };
            rivals.iter().map(clear).collect()
        };
        self.schema_workers.run(SCHEMA_STEPS, compare).await?
    }
}

/// The subject's compatibility level, and the versions that a new schema must be compared with, newest first.
fn rivals(view: View<'_>, subject: &str) -> (Compatibility, Vec<Version>) {
    let level = view.in_force(Some(subject)).compatibility.unwrap_or_default();
    (level, view.history(subject).into_iter().rev().filter(|it| !it.is_deleted).take(level.reach()).collect())
}

impl Candidate {
    fn holders(&self, view: View<'_>, subject: &str) -> impl Iterator<Item = Version> {
        view.ids_of(&self.stored.fingerprint).flat_map(move |id| view.uses_in(id, subject))
    }

    /// The subject's live version that already has this schema, and the id and number that were asked for, if any.
    fn held(&self, view: View<'_>, subject: &str) -> Option<Version> {
        self.holders(view, subject).find(|held| {
            !held.is_deleted
                && self.id.is_none_or(|id| id == held.id)
                && self.version.is_none_or(|it| it == held.number)
        })
    }

    fn plan(&self, view: View<'_>, edit: &mut Edit<'_>, subject: &str, cleared: &Cleared) -> Result<Step, Error> {
        if let Some(version) = self.held(view, subject) {
            return Ok(Step::Done(version.id));
        }
        let is_import = view.writable(Some(subject))? == Mode::Import;
        let number = self.number(view, subject, is_import)?;
        self.check_references(view, is_import)?;
        let refuse = |reason: String| Err(Error::NotPermitted(reason));
        let id = match (self.id, is_import) {
            (Some(id), true) if view.fingerprint(id).is_some_and(|taken| taken != self.stored.fingerprint) => {
                return refuse(format!("Id {id} belongs to another schema."));
            }
            (Some(id), true) => {
                edit.import_id(id);
                id
            }
            (Some(_), false) => {
                return refuse(format!("Subject '{subject}' is not in import mode, so it takes no id."));
            }
            (None, true) => return refuse(format!("Subject '{subject}' is in import mode, so a schema needs an id.")),
            (None, false) => {
                self.schema.flaw.clone().map_or(Ok(()), Err)?;
                let (level, mut rivals) = rivals(view, subject);
                rivals.retain(|it| !cleared.contains(&(level, view.fingerprint(it.id).unwrap_or_default().into())));
                if !rivals.is_empty() {
                    return Ok(Step::Compare(level, rivals));
                }
                view.ids_of(&self.stored.fingerprint).next().map_or_else(|| edit.issue_id(), Ok)?
            }
        };
        if view.fingerprint(id).is_none() {
            edit.add_schema(id, &self.stored);
        }
        edit.put_version(subject, Version { number, id, is_deleted: false });
        Ok(Step::Done(id))
    }

    /// The number of the new version.
    fn number(&self, view: View<'_>, subject: &str, is_import: bool) -> Result<SchemaVersion, Error> {
        let history = view.history(subject);
        let next = history.last().map_or(Some(1), |last| last.number.checked_add(1));
        let number = self.version.or(next).filter(|_| history.len() < SUBJECT_VERSIONS);
        let reason = match number {
            None => {
                format!("Subject '{subject}' is full: it holds up to {SUBJECT_VERSIONS} versions, deleted ones too.")
            }
            Some(number) if !is_import && Some(number) != next => format!("Version {number} is not the next one."),
            Some(number) if history.iter().any(|it| it.number == number && Some(it.id) != self.id) => {
                format!("Version {number} holds another schema.")
            }
            Some(number) => return Ok(number),
        };
        Err(Error::NotPermitted(reason))
    }

    /// Checks that each reference still names the schema that it named when the candidate was parsed. Only an import
    /// may refer to a soft deleted version.
    fn check_references(&self, view: View<'_>, is_import: bool) -> Result<(), Error> {
        self.stored.references.iter().zip(&self.targets).try_for_each(|(reference, target)| {
            let version = view.numbered(&reference.subject, reference.version).filter(|it| is_import || !it.is_deleted);
            let is_same = version.is_some_and(|version| view.fingerprint(version.id) == Some(target));
            if is_same { Ok(()) } else { Err(parsed::unresolved(reference)) }
        })
    }
}

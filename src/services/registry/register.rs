//! Looks a schema up, compares it with a subject's versions, and adds it to them.

use std::collections::HashSet;

use serde_json::json;
use tokio::time::Instant;

use super::edit::Edit;
use super::references::{Pending, Resolver, unresolved};
use super::stored::ContractHash;
use super::submission::{Candidate, contract_too_large};
use super::{Error, Mode, Registry, SchemaKey, Stored, Submission, Version, View, Which};
use crate::pure::ids::SchemaVersion;
use crate::pure::limits::{COMMIT_DEADLINE, CONTRACT_BYTES, SCHEMA_STEPS};
use crate::pure::schema::{Break, Compatibility, Contract, Effort};
use crate::services::journal::Undecided;

/// The schemas, by fingerprint, that a candidate has been found compatible with at a level.
type Cleared = HashSet<(Compatibility, String)>;

/// A version that a candidate must be compatible with.
type Rival = (SchemaVersion, SchemaKey);

enum Step {
    Held(Version),
    Added(Version),
    Compare(Compatibility, Vec<Rival>),
}

impl Registry {
    /// Returns the version that has the schema, and whether this call added it.
    pub async fn register(&self, subject: &str, submission: Submission) -> Result<(Version, bool), Error> {
        let candidate = self.parse(subject, submission).await?;
        // Every producer registers its existing schema when it starts, so this case must not queue behind edits.
        if let Some(version) = self.read(|view| candidate.held(view, subject)) {
            return Ok((version, false));
        }
        // Comparing schemas is too slow to do while holding the lock for edits. So the plan returns the versions that
        // still need comparing, they are compared outside the lock, and the plan runs again. It adds the schema only
        // once every version that matters has been compared, including any that were added meanwhile.
        let (began, mut cleared) = (Instant::now(), Cleared::new());
        while began.elapsed() < COMMIT_DEADLINE {
            match self.edit(|view, edit| candidate.plan(view, edit, subject, &cleared)).await? {
                Step::Held(version) => return Ok((version, false)),
                Step::Added(version) => return Ok((version, true)),
                Step::Compare(level, rivals) => match self.compare(&candidate, level, rivals).await {
                    // One of the versions to compare with has been deleted meanwhile, so plan again.
                    Err(Error::NoSchema) => {}
                    compared => cleared.extend(compared?),
                },
            }
        }
        Err(Undecided::NotApplied.into())
    }

    /// The subject's version that holds the schema, as it is written or else in its normal form.
    pub async fn look_up(&self, subject: &str, submission: Submission, with_deleted: bool) -> Result<Version, Error> {
        let find = |candidate: &Candidate| {
            self.read(|view| {
                view.versions(subject, with_deleted)?;
                let holders = candidate.holders(view, subject).into_iter().filter(|it| with_deleted || !it.is_deleted);
                holders.max_by_key(|version| (!version.is_deleted, version.number)).ok_or(Error::NoSchema)
            })
        };
        let candidate = self.parse(subject, submission.clone()).await?;
        match find(&candidate) {
            Err(Error::NoSchema) if candidate.schema.normal != candidate.schema.identity => {
                find(&self.parse(subject, Submission { normalize: true, ..submission }).await?)
            }
            found => found,
        }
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
            let (level, mut rivals) = rivals(view, subject, &candidate.contract_in(view, subject));
            match to {
                Some(Which::Latest) => rivals.truncate(1),
                Some(which) => {
                    let version = view.version(subject, which, false)?;
                    rivals = vec![(version.number, view.key(subject, version.id))];
                }
                None => {}
            }
            Ok::<_, Error>((level, rivals))
        })?;
        match self.compare(&candidate, level, rivals).await {
            Err(Error::Incompatible(objections)) => Ok(objections),
            compared => compared.map(|_| Vec::new()),
        }
    }

    async fn compare(&self, candidate: &Candidate, level: Compatibility, rivals: Vec<Rival>) -> Result<Cleared, Error> {
        let (parser, new) = (self.parser.clone(), candidate.schema.clone());
        let compare = move |effort: &mut Effort| {
            let clear = |(number, key): &Rival| {
                if effort.is_spent() {
                    return Err(Error::Incompatible(vec![Break::too_complex().to_string()]));
                }
                let (old, fingerprint) = parser.stored(key, effort)?;
                let objections = level.objections(&new, &old, *number, effort);
                if objections.is_empty() { Ok((level, fingerprint)) } else { Err(Error::Incompatible(objections)) }
            };
            rivals.iter().map(clear).collect()
        };
        self.schema_workers.run(SCHEMA_STEPS, compare).await?
    }
}

/// The subject's compatibility level, and the versions that a new schema must be compared with, newest first. With a
/// compatibility group, those are only the versions that have the same value for that property.
fn rivals(view: View<'_>, subject: &str, contract: &Contract) -> (Compatibility, Vec<Rival>) {
    let config = view.in_force(Some(subject)).config;
    let level = config.compatibility.unwrap_or_default();
    let live = view.history(subject).into_iter().rev().filter(|version| !version.is_deleted);
    let is_in_group = |(_, key): &Rival| {
        config.compatibility_group.as_ref().is_none_or(|it| view.contract(key).property(it) == contract.property(it))
    };
    (level, live.map(|it| (it.number, view.key(subject, it.id))).filter(is_in_group).take(level.reach()).collect())
}

impl Candidate {
    /// The contract that it gets as the subject's next version, apart from that version's number. An import's is taken
    /// as it is.
    fn contract_in(&self, view: View<'_>, subject: &str) -> Contract {
        let given = self.stored.contract.clone();
        if self.id.is_some() {
            return given.tidy();
        }
        let latest = view.version(subject, Which::Latest, false).map(|it| view.contract(&view.key(subject, it.id)));
        view.in_force(Some(subject)).config.around(given.after(latest.unwrap_or_default()))
    }

    /// The subject's versions that have this schema, with the contract that was given or the one that it would get.
    fn holders(&self, view: View<'_>, subject: &str) -> Vec<Version> {
        let context = view.id_context(subject);
        let keys =
            self.unsorted.iter().chain([&self.stored.fingerprint]).flat_map(|it| view.with_fingerprint(context, it));
        let versions = Vec::from_iter(keys.flat_map(|key| view.uses_in(key.id, subject)));
        let with = |contract: &Contract| {
            let wanted = ContractHash::of(contract);
            let has_it = |version: &Version| {
                let found = view.contract_hash(&SchemaKey::new(context, version.id));
                found.terms == wanted.terms
                    && wanted.number.is_none_or(|it| it == found.number.unwrap_or(version.number))
            };
            Vec::from_iter(versions.iter().copied().filter(has_it))
        };
        let mut found = with(&self.stored.contract);
        if !versions.is_empty() && found.iter().all(|version| version.is_deleted) {
            found.extend(with(&self.contract_in(view, subject)));
        }
        found
    }

    /// The subject's live version that already has this schema, and the id and number that were asked for, if any.
    fn held(&self, view: View<'_>, subject: &str) -> Option<Version> {
        self.holders(view, subject).into_iter().find(|held| {
            !held.is_deleted
                && self.id.is_none_or(|id| id == held.id)
                && self.version.is_none_or(|it| it == held.number)
        })
    }

    fn plan(&self, view: View<'_>, edit: &mut Edit<'_>, subject: &str, cleared: &Cleared) -> Result<Step, Error> {
        if let Some(version) = self.held(view, subject) {
            return Ok(Step::Held(version));
        }
        let is_import = view.writable(Some(subject))? == Mode::Import;
        let refuse = |reason: String| Err(Error::NotPermitted(reason));
        match (self.id, is_import) {
            (Some(_), false) => return refuse(format!("Subject {subject} is not in import mode, so it takes no id.")),
            (None, true) => return refuse(format!("Subject {subject} is in import mode, so a schema needs an id.")),
            _ => {}
        }
        let next = view.history(subject).last().map_or(Some(1), |last| last.number.checked_add(1));
        let number = self.version.or(next).ok_or_else(|| super::edit::full(subject))?;
        if !is_import && Some(number) != next {
            return refuse(format!("Version {number} is not the next one."));
        }
        let context = view.new_id_context(subject);
        self.check_references(view, context, is_import)?;
        let mut stored = Stored { contract: self.contract_in(view, subject), ..self.stored.clone() };
        let key = match self.id {
            Some(id) => SchemaKey::new(context, id),
            None => {
                self.schema.flaw.clone().map_or(Ok(()), Err)?;
                let (level, mut rivals) = rivals(view, subject, &stored.contract);
                rivals.retain(|(_, key)| !cleared.contains(&(level, view.fingerprint(key).unwrap_or_default().into())));
                if !rivals.is_empty() {
                    return Ok(Step::Compare(level, rivals));
                }
                stored.contract = self.numbered(view, subject, stored.contract, number)?;
                let hash = ContractHash::of(&stored.contract);
                let same =
                    view.with_fingerprint(context, &stored.fingerprint).find(|it| view.contract_hash(it) == hash);
                same.map_or_else(|| edit.issue_id(context), Ok)?
            }
        };
        let version = Version { number, id: key.id, is_deleted: false };
        edit.needs(self.schema.since);
        edit.add_version(subject, version, &key, &stored)?;
        Ok(Step::Added(version))
    }

    /// Puts `number` into the contract, if its metadata holds a version's number, or if it is inherited from a latest
    /// version whose metadata did.
    fn numbered(&self, view: View<'_>, subject: &str, it: Contract, number: SchemaVersion) -> Result<Contract, Error> {
        let latest =
            view.version(subject, Which::Latest, false).ok().filter(|_| self.stored.contract.metadata.is_none());
        let inherits = latest.is_some_and(|latest| view.contract_hash(&view.key(subject, latest.id)).number.is_some());
        let contract = if inherits || it.is_numbered() { it.numbered(number) } else { it };
        if json!(contract).to_string().len() > CONTRACT_BYTES { Err(contract_too_large().into()) } else { Ok(contract) }
    }

    /// Checks that each reference still names the schema that it named when the candidate was parsed. Only an import
    /// may refer to a soft deleted version.
    fn check_references(&self, view: View<'_>, context: &str, is_import: bool) -> Result<(), Error> {
        let resolver = Resolver { view, pending: &Pending::default() };
        resolver.check(context, &self.stored.references, &self.targets)?;
        let is_deleted = |reference: &&super::Reference| {
            view.numbered(&view.subject(context, &reference.subject), reference.version).is_some_and(|it| it.is_deleted)
        };
        let deleted = self.stored.references.iter().filter(|_| !is_import).find(is_deleted);
        deleted.map_or(Ok(()), |reference| Err(unresolved(reference)))
    }
}

//! Copies versions, each after those that it refers to, and many in one journal entry.

use std::collections::{BTreeMap, BTreeSet};

use super::listing::{Listed, Place};
use crate::pure::limits::{
    KIB, REGISTRY_BYTES, REGISTRY_COPY_BYTES, REGISTRY_SCHEMAS, SCHEMA_REFERENCE_DEPTH, SCHEMA_STEPS, SUBJECT_VERSIONS,
};
use crate::pure::schema::{Invalid, subject};
use crate::services::registry::edit::{self, Edit};
use crate::services::registry::references::{Pending, Resolver};
use crate::services::registry::stored::ContractHash;
use crate::services::registry::submission::Candidate;
use crate::services::registry::{Error, Registry, SchemaKey, Stored, Submission, SubmissionBody, Version, View};

/// Returns the versions that this registry has afterwards, and a sentence for each of the others.
pub async fn copy(
    registry: &Registry,
    listed: &BTreeMap<Place, Listed>,
    dry_run: bool,
) -> Result<(BTreeSet<Place>, Vec<String>), Error> {
    let mut copier = Copier {
        registry,
        copied: BTreeSet::new(),
        problems: BTreeMap::new(),
        pending: Pending::default(),
        batch: Vec::new(),
        bytes: 0,
    };
    for (place, submission) in in_order(listed) {
        let Listed { id, deleted, .. } = listed[place];
        let version = Version { number: place.1, id, is_deleted: deleted == Some(true) };
        match async { copier.admit(place, version, submission?).await }.await {
            Ok(()) => _ = copier.copied.insert(place.clone()),
            Err(reason) => _ = copier.problems.insert(place.clone(), reason),
        }
        if copier.bytes >= REGISTRY_COPY_BYTES && !dry_run {
            copier.store().await?;
        }
        // A version that is here already involves no waiting, and there may be very many.
        tokio::task::consume_budget().await;
    }
    if !dry_run {
        copier.store().await?;
    }
    let describe = |(place, reason): (&Place, &Error)| {
        let (subject, id) = (Invalid::new(place.0.escape_debug()), listed[place].id);
        format!("version {} of subject '{subject}', with id {id}, cannot be copied: {reason}", place.1)
    };
    let problems = copier.problems.iter().map(describe).chain(copier.lacks_room()).collect();
    Ok((copier.copied, problems))
}

/// Each version after those that it refers to. Ids do not give that order, because each context has its own.
fn in_order(listed: &BTreeMap<Place, Listed>) -> impl Iterator<Item = (&Place, Result<Submission, Error>)> {
    let read = |version: &Listed| {
        let body: SubmissionBody = serde_json::from_str(version.json.get()).map_err(Invalid::new)?;
        Ok::<_, Error>(body.read(false)?)
    };
    let needs = |(place, version): (&Place, &Listed)| {
        let submission =
            Some(version).filter(|it| it.json.get().contains("\"references\"")).and_then(|it| read(it).ok());
        submission.map(|submission| referred(place, &submission)).unwrap_or_default()
    };
    let mut waiting = BTreeMap::from_iter(listed.iter().map(|entry| (entry.0, needs(entry))));
    let mut order = Vec::new();
    // A longer chain is refused anyway, as is a cycle.
    for _ in 0..=SCHEMA_REFERENCE_DEPTH {
        let is_ready = |(_, needs): &(_, &Vec<Place>)| !needs.iter().any(|place| waiting.contains_key(place));
        let ready = Vec::from_iter(waiting.iter().filter(is_ready).map(|(place, _)| *place));
        ready.iter().for_each(|place| _ = waiting.remove(place));
        order.extend(ready);
    }
    order.into_iter().chain(waiting.into_keys()).map(move |place| (place, read(&listed[place])))
}

/// The versions that a version refers to.
fn referred((subject, _): &Place, submission: &Submission) -> Vec<Place> {
    let (context, _) = subject::split(subject);
    submission.references.iter().map(|it| (subject::qualified(context, &it.subject), it.version)).collect()
}

struct Copier<'a> {
    registry: &'a Registry,
    copied: BTreeSet<Place>,
    problems: BTreeMap<Place, Error>,
    /// What the batch holds, for the references to it.
    pending: Pending,
    batch: Vec<Admitted>,
    /// Roughly what the batch takes in the journal.
    bytes: usize,
}

struct Admitted {
    subject: String,
    version: Version,
    key: SchemaKey,
    /// The fingerprints of what it refers to.
    targets: Vec<String>,
}

impl Copier<'_> {
    /// Adds a version to the batch, unless this registry has it already.
    async fn admit(&mut self, place: &Place, version: Version, submission: Submission) -> Result<(), Error> {
        let subject = &place.0;
        let key = self.registry.read(|view| view.key(subject, version.id));
        self.check(place, &key, &submission)?;
        let (schema, targets) = self.schema(&key, submission).await?;
        let is_here = self.registry.read(|view| {
            admits(view, subject, version, &key, &schema)?;
            let has_guid = schema.imported_guid.is_none() || view.imported_guid(&key).is_some();
            Ok::<_, Error>(has_guid && view.numbered(subject, version.number) == Some(version))
        })?;
        if is_here {
            return Ok(());
        }
        let hash = |schema: &Stored| (schema.fingerprint.clone(), ContractHash::of(&schema.contract));
        match self.pending.schemas.get(&key) {
            Some(other) if hash(other) != hash(&schema) => return refuse("the source gives its id to two schemas"),
            Some(_) => {}
            None => {
                self.bytes += schema.fields().values().map(String::len).sum::<usize>();
                self.pending.schemas.insert(key.clone(), schema);
            }
        }
        self.bytes += KIB / 4 + 2 * subject.len();
        self.pending.versions.insert(place.clone(), key.clone());
        self.batch.push(Admitted { subject: subject.clone(), version, key, targets });
        Ok(())
    }

    fn check(&self, place: &Place, key: &SchemaKey, submission: &Submission) -> Result<(), Error> {
        let (subject, (context, name)) = (&place.0, subject::split(&place.0));
        subject::check(subject).map_err(Error::NotPermitted)?;
        if name.is_empty() || context == subject::DEFAULT_CONTEXT {
            return refuse("that is not the full name of a subject");
        }
        if submission.id.is_none() || submission.version.is_none() {
            return refuse("its id or its number is out of range");
        }
        if context != key.context && !submission.references.is_empty() {
            return refuse("it has references, and its context here is from before format 2");
        }
        // A version of that name may well be here, and hold something else.
        if let Some((subject, number)) = referred(place, submission).into_iter().find(|it| !self.copied.contains(it)) {
            let reason = format!("it refers to version {number} of subject {subject:?}, which was not copied");
            return refuse(Invalid::new(reason));
        }
        let mut earlier = self.copied.range((subject.clone(), 0)..place.clone());
        if earlier.nth(SUBJECT_VERSIONS - 1).is_some() { Err(edit::full(subject)) } else { Ok(()) }
    }

    /// The schema as it would be stored, and the fingerprints of what it refers to. It is parsed only if its id does not
    /// have the very same text yet.
    async fn schema(&self, key: &SchemaKey, mut submission: Submission) -> Result<(Stored, Vec<String>), Error> {
        submission.contract = submission.contract.tidy();
        let (known, targets) = self.registry.read(|view| {
            let resolver = Resolver { view, pending: &self.pending };
            Ok::<_, Error>((resolver.schema(key).ok(), resolver.targets(&key.context, &submission.references)?))
        })?;
        let is_same = |known: &Stored| {
            (known.format, Some(&known.text)) == (submission.format, submission.text.as_ref())
                && (&known.references, &known.contract) == (&submission.references, &submission.contract)
                && submission.guid.is_none_or(|guid| guid == known.guid())
        };
        if let Some(known) = known.filter(is_same) {
            return Ok((known, targets));
        }
        let imports = self.registry.read(|view| {
            Resolver { view, pending: &self.pending }.imports(&key.context, submission.format, &submission.references)
        })?;
        let parse = move |_: &mut _| Candidate::parse(submission, &imports, targets).map(|it| (it.stored, it.targets));
        Ok(self.registry.schema_workers.run(SCHEMA_STEPS, parse).await??)
    }

    /// Stores the batch in one edit. That is refused as a whole if the registry is full, or if a client has taken one of
    /// its ids meanwhile. The next copy then tells the versions apart.
    async fn store(&mut self) -> Result<(), Error> {
        let (pending, batch) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.batch));
        self.bytes = 0;
        if batch.is_empty() {
            return Ok(());
        }
        let plan = |view: View<'_>, edit: &mut Edit<'_>| {
            batch.iter().try_for_each(|Admitted { subject, version, key, targets }| {
                let schema = &pending.schemas[key];
                Resolver { view, pending: &pending }.check(&key.context, &schema.references, targets)?;
                admits(view, subject, *version, key, schema)?;
                edit.add_version(subject, *version, key, schema)
            })
        };
        match self.registry.edit(plan).await {
            Ok(()) => tracing::info!(versions = batch.len(), "copied schemas from another registry"),
            Err(error @ (Error::Stale(_) | Error::Undecided(_))) => return Err(error),
            Err(reason) => {
                for place in pending.versions.into_keys() {
                    self.copied.remove(&place);
                    let reason = format!("the edit that held it was refused: {reason}");
                    self.problems.insert(place, Error::NotPermitted(reason));
                }
            }
        }
        Ok(())
    }

    /// For a dry run, which keeps everything in one batch.
    fn lacks_room(&self) -> Option<String> {
        let new =
            self.registry.read(|view| self.pending.schemas.keys().filter(|it| view.fingerprint(it).is_none()).count());
        // In the ledger, a version's documents take about this much more than in the journal.
        let bytes = self.bytes + 2 * KIB * self.batch.len();
        let needs = [("schemas", new, REGISTRY_SCHEMAS), ("bytes", bytes, REGISTRY_BYTES)];
        let (name, more, limit) =
            needs.into_iter().find(|(name, more, limit)| *more > 0 && self.registry.usage(name) + more > *limit)?;
        Some(format!("the source has about {more} {name} more, and this registry holds up to {limit} in all"))
    }
}

/// Like `View::admits`, and a copy does not bring back what was deleted here.
fn admits(view: View<'_>, subject: &str, version: Version, key: &SchemaKey, schema: &Stored) -> Result<(), Error> {
    view.admits(subject, version, key, schema)?;
    if !version.is_deleted && view.numbered(subject, version.number).is_some_and(|here| here.is_deleted) {
        return refuse("it is soft deleted here and not at the source; delete it permanently to have it copied again");
    }
    Ok(())
}

fn refuse(reason: impl ToString) -> Result<(), Error> {
    Err(Error::NotPermitted(reason.to_string()))
}

//! Deleting takes two steps. The soft one hides a version, and the permanent one removes it.

use super::edit::Edit;
use super::{Error, Registry, Settings, Version, View, Which};
use crate::pure::ids::SchemaVersion;

impl Registry {
    pub async fn delete_version(&self, subject: &str, which: Which, permanently: bool) -> Result<SchemaVersion, Error> {
        self.edit(|view, edit| {
            let version = view.version(subject, which, permanently || which != Which::Latest)?;
            match (version.is_deleted, permanently) {
                (true, false) => Err(Error::VersionDeleted(subject.into(), version.number)),
                (false, true) => Err(Error::VersionNotDeleted(subject.into(), version.number)),
                _ => delete(view, edit, subject, &[version], permanently).map(|()| version.number),
            }
        })
        .await
    }

    /// Deletes all of a subject's versions, and its config too.
    pub async fn delete_subject(&self, subject: &str, permanently: bool) -> Result<Vec<SchemaVersion>, Error> {
        self.edit(|view, edit| {
            let (deleted, live): (Vec<_>, _) = view.versions(subject, true)?.into_iter().partition(|it| it.is_deleted);
            let doomed = match (live.is_empty(), permanently) {
                (true, false) => return Err(Error::SubjectDeleted(subject.into())),
                (false, true) => return Err(Error::SubjectNotDeleted(subject.into())),
                (true, true) => deleted,
                (false, false) => live,
            };
            delete(view, edit, subject, &doomed, permanently)?;
            let mode = view.settings(Some(subject)).mode.filter(|_| !permanently);
            edit.put_settings(Some(subject), Settings { mode, ..Settings::default() });
            Ok(doomed.iter().map(|version| version.number).collect())
        })
        .await
    }
}

/// Refuses to delete a version that a remaining schema refers to. Otherwise that schema could still be fetched, but no
/// longer parsed.
fn delete(
    view: View<'_>,
    edit: &mut Edit<'_>,
    subject: &str,
    doomed: &[Version],
    permanently: bool,
) -> Result<(), Error> {
    view.writable(Some(subject))?;
    let stays = |(other, version): (&str, Version)| {
        let is_doomed = other == subject && doomed.binary_search_by_key(&version.number, |it| it.number).is_ok();
        !is_doomed && (permanently || !version.is_deleted)
    };
    for &version in doomed {
        if let Some(by) = view.referrers(subject, version.number, true).find(|key| view.uses(key).any(stays)) {
            return Err(Error::Referenced { version: version.number, by: by.id });
        }
        if permanently {
            edit.remove_version(subject, version)?;
        } else {
            edit.put_version(subject, Version { is_deleted: true, ..version });
        }
    }
    Ok(())
}

//! Compatibility levels and modes, of subjects and of the whole registry.

use serde::{Deserialize, Serialize};

use super::{Error, Registry, View};
use crate::pure::schema::Compatibility;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub compatibility: Option<Compatibility>,
    /// Whether schemas are stored in their normal form.
    pub normalize: Option<bool>,
    pub mode: Option<Mode>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Mode {
    #[default]
    ReadWrite,
    ReadOnly,
    /// Read-only. When it is the global mode, it also overrides the modes of subjects.
    #[serde(rename = "READONLY_OVERRIDE")]
    ReadOnlyOverride,
    /// Each schema is registered under an id that the client gives, and is not checked for compatibility.
    Import,
}

impl Settings {
    pub fn over(self, below: Settings) -> Settings {
        Settings {
            compatibility: self.compatibility.or(below.compatibility),
            normalize: self.normalize.or(below.normalize),
            mode: below.mode.filter(|mode| *mode == Mode::ReadOnlyOverride).or(self.mode).or(below.mode),
        }
    }
}

impl View<'_> {
    /// The mode in force, unless it forbids changes.
    pub(super) fn writable(self, subject: Option<&str>) -> Result<Mode, Error> {
        match self.in_force(subject).mode.unwrap_or_default() {
            Mode::ReadOnly | Mode::ReadOnlyOverride => Err(Error::NotPermitted(format!(
                "{} is in read-only mode.",
                subject.map_or("The registry".into(), |subject| format!("Subject '{subject}'"))
            ))),
            mode => Ok(mode),
        }
    }
}

impl Registry {
    /// Sets the compatibility level and `normalize`, each only if `change` has a value for it. If `change` is `None`,
    /// both are unset. Returns the earlier settings.
    pub async fn configure(&self, subject: Option<&str>, change: Option<Settings>) -> Result<Settings, Error> {
        self.edit(|view, edit| {
            view.writable(subject)?;
            let before = view.settings(subject);
            let after = change.map_or_else(Settings::default, |change| change.over(before));
            edit.put_settings(subject, Settings { mode: before.mode, ..after });
            Ok(before)
        })
        .await
    }

    /// Returns the earlier mode. Without `force`, import mode is refused if the subject or registry already has
    /// schemas.
    pub async fn set_mode(
        &self,
        subject: Option<&str>,
        mode: Option<Mode>,
        force: bool,
    ) -> Result<Option<Mode>, Error> {
        self.edit(|view, edit| {
            let is_occupied = || match subject {
                Some(subject) => view.versions(subject, false).is_ok(),
                None => view.all_versions("").any(|(_, version)| !version.is_deleted),
            };
            if mode == Some(Mode::Import) && view.in_force(subject).mode != mode && !force && is_occupied() {
                return Err(Error::NotPermitted(
                    "There are schemas already. Set force=true to import beside them.".into(),
                ));
            }
            let before = view.settings(subject);
            edit.put_settings(subject, Settings { mode, ..before });
            Ok(before.mode)
        })
        .await
    }
}

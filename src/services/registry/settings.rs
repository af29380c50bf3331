//! Configs and modes, of subjects, of contexts and of the whole registry.

use serde::{Deserialize, Serialize};

use super::{Config, Error, Registry, View};
use crate::pure::schema::subject;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    #[serde(flatten)]
    pub config: Config,
    pub mode: Option<Mode>,
    /// The registry that the config was copied from, until it is changed here. A later copy may replace it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copied_from: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Mode {
    #[default]
    ReadWrite,
    ReadOnly,
    /// Read-only. As the global mode or a context's, it also overrides the modes of subjects.
    #[serde(rename = "READONLY_OVERRIDE")]
    ReadOnlyOverride,
    /// Each schema is registered under an id that the client gives, and is not checked for compatibility.
    Import,
}

impl Settings {
    pub fn over(self, below: Settings) -> Settings {
        Settings {
            config: self.config.over(below.config),
            copied_from: None,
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
                subject.map_or("The registry".into(), |subject| format!("Subject {subject}"))
            ))),
            mode => Ok(mode),
        }
    }
}

impl Registry {
    /// Sets what `change` has a value for. If `change` is `None`, all is unset. Returns the earlier config.
    pub async fn configure(&self, subject: Option<&str>, change: Option<&Config>) -> Result<Config, Error> {
        self.edit(|view, edit| {
            view.writable(subject)?;
            let before = view.settings(subject);
            let config = change.map(|change| change.clone().over(before.config.clone())).unwrap_or_default();
            edit.put_settings(subject, Settings { config, mode: before.mode, copied_from: None });
            Ok(before.config)
        })
        .await
    }

    /// Returns the earlier mode. Without `force`, import mode is refused if the subject, context or registry
    /// already has schemas.
    pub async fn set_mode(
        &self,
        subject: Option<&str>,
        mode: Option<Mode>,
        force: bool,
    ) -> Result<Option<Mode>, Error> {
        self.edit(|view, edit| {
            let is_occupied = || match subject {
                Some(subject) if !subject::split(subject).1.is_empty() => view.versions(subject, false).is_ok(),
                context => view.all_versions(context.unwrap_or_default()).any(|(_, version)| !version.is_deleted),
            };
            if mode == Some(Mode::Import) && view.in_force(subject).mode != mode && !force && is_occupied() {
                return Err(Error::NotPermitted(
                    "Cannot import since found existing subjects. Set force=true to import beside them.".into(),
                ));
            }
            let before = view.settings(subject);
            edit.put_settings(subject, Settings { mode, ..before });
            Ok(before.mode)
        })
        .await
    }
}

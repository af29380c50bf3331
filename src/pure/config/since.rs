//! The format that configs need.
//!
//! An agent of an earlier release refuses to alter a topic that has a config or value that it does not know, and would
//! not act on it. So those are stored only once the cluster's format says that no such agent is left.

use super::catalog::Entry;
use super::{Configs, values};
use crate::pure::format::{Since, Version};
use crate::pure::ledger::{Command, DocumentKey, SetDocument};

/// Configs that are about to be stored, for a topic or for the cluster.
#[derive(Clone, Copy)]
pub struct Stored<'a>(pub &'a Configs);

impl<'a> Stored<'a> {
    pub fn by(command: &'a Command) -> Option<Stored<'a>> {
        match command {
            Command::CreateTopic(create) => Some(Stored(&create.configs)),
            Command::UndeleteTopic(undelete) => Some(Stored(&undelete.configs)),
            Command::SetDocument(SetDocument {
                key: DocumentKey::TopicConfig(_) | DocumentKey::ClusterConfig,
                fields,
                ..
            }) => Some(Stored(fields)),
            _ => None,
        }
    }
}

impl Since for Stored<'_> {
    fn since(&self) -> Version {
        let since = |(name, text): (&String, &String)| {
            let entry = Entry::named(name).or_else(|| Entry::inheriting(name))?;
            let value = entry.newer_values.iter().find(|(value, _)| *value == values::trim(text));
            Some(value.map_or(entry.since, |(_, since)| entry.since.max(*since)))
        };
        self.0.iter().filter_map(since).max().unwrap_or(Version::V1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn setting(key: DocumentKey, name: &str, value: &str) -> Option<Version> {
        let fields = Configs::from([(name.into(), value.into())]);
        Stored::by(&SetDocument { key, expected: None, fields }.into()).map(|stored| stored.since())
    }

    #[test]
    fn auto_needs_format_2_however_it_is_spelled() {
        for (name, value, since) in [
            ("virga.latency", "auto", Version::V2),
            ("virga.latency", " auto\n", Version::V2),
            ("virga.latency", "low", Version::V1),
            ("log.retention.ms", "auto", Version::V1),
        ] {
            assert_eq!(setting(DocumentKey::ClusterConfig, name, value), Some(since), "{name}={value}");
        }
        assert_eq!(setting(DocumentKey::User("u".into()), "virga.latency", "auto"), None);
    }
}

//! The operations of IncrementalAlterConfigs.

use std::collections::BTreeSet;

use super::catalog::Entry;
use super::invalid::quoted;
use super::values::{self, MAX_VALUE_BYTES};
use super::{ConfigType, Configs, InvalidConfig};

/// One change to one config.
#[derive(Clone, Copy, Debug)]
pub struct Alteration<'a> {
    pub name: &'a str,
    pub operation: Operation,
    /// Only [`Operation::Delete`] does without.
    pub value: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Set,
    Delete,
    /// Adds to a list the items that it lacks.
    Append,
    /// Takes items out of a list.
    Subtract,
}

impl TryFrom<i8> for Operation {
    type Error = InvalidConfig;

    fn try_from(code: i8) -> Result<Operation, InvalidConfig> {
        match code {
            0 => Ok(Operation::Set),
            1 => Ok(Operation::Delete),
            2 => Ok(Operation::Append),
            3 => Ok(Operation::Subtract),
            _ => Err(InvalidConfig::Request(format!("config operation {code} does not exist"))),
        }
    }
}

/// `configs` after `alterations`, not yet validated. `find` knows the names of this kind of resource.
pub(super) fn apply(
    configs: &Configs,
    alterations: &[Alteration<'_>],
    find: fn(&str) -> Option<&'static Entry>,
) -> Result<Configs, InvalidConfig> {
    check_form(alterations)?;
    let mut configs = configs.clone();
    for &Alteration { name, operation, value } in alterations {
        let old = configs.remove(name);
        let text = value.unwrap_or_default();
        let new = match operation {
            Operation::Delete => continue,
            _ if text.len() > MAX_VALUE_BYTES => return Err(InvalidConfig::Config(values::too_long(&quoted(name)))),
            Operation::Set => text.to_owned(),
            Operation::Append => appended(list(name, old.as_deref(), find(name))?, text),
            Operation::Subtract => subtracted(list(name, old.as_deref(), find(name))?, text),
        };
        configs.insert(name.to_owned(), new);
    }
    Ok(configs)
}

/// What is wrong whatever the resource and its configs.
pub fn check_form(alterations: &[Alteration<'_>]) -> Result<(), InvalidConfig> {
    let mut seen = BTreeSet::new();
    for &Alteration { name, operation, value } in alterations {
        if !seen.insert(name) {
            return Err(InvalidConfig::Request(format!("{} is altered more than once", quoted(name))));
        }
        if value.is_none() && operation != Operation::Delete {
            return Err(InvalidConfig::Request(format!("{} needs a value", quoted(name))));
        }
    }
    Ok(())
}

/// The list to edit. As in Kafka, an unset one starts from the built-in default, whatever the cluster's is.
fn list<'a>(name: &str, old: Option<&'a str>, entry: Option<&Entry>) -> Result<&'a str, InvalidConfig> {
    match entry.filter(|entry| entry.values.kind() == ConfigType::List) {
        Some(entry) => Ok(old.or(entry.default).unwrap_or_default()),
        None => Err(InvalidConfig::Config(format!("{} is not a list, so it can only be set or deleted", quoted(name)))),
    }
}

fn appended(list: &str, additions: &str) -> String {
    let mut seen = BTreeSet::new();
    // A blank addition counts as an item, for validation to judge.
    let all = values::items(list).chain(additions.split(',').map(values::trim));
    all.filter(|item| seen.insert(*item)).collect::<Vec<_>>().join(",")
}

fn subtracted(list: &str, removals: &str) -> String {
    let removals: BTreeSet<_> = values::items(removals).collect();
    values::items(list).filter(|item| !removals.contains(item)).collect::<Vec<_>>().join(",")
}

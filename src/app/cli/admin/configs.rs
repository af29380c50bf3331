//! Showing and changing configs, for `virga topic` and `virga group`.

use super::output::{Cell, or_dash, table};
use crate::server::http::api_types::{Config, ConfigChanges};

pub fn config_table(configs: impl IntoIterator<Item = Config>) -> String {
    table(configs, |it| {
        [("name", Cell::text(it.name)), ("value", Cell::text(or_dash(it.value))), ("source", Cell::text(it.source))]
    })
}

pub fn config_changes(set: &[(String, String)], unset: &[String]) -> ConfigChanges {
    let set = set.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
    unset.iter().map(|name| (name.clone(), None)).chain(set).collect()
}

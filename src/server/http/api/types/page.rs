//! One page of a list.

use serde::de::{DeserializeOwned, Error};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, from_value};

/// `{FIELD: items, "next": next}`.
pub struct Page<T> {
    pub field: &'static str,
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T: Serialize> Serialize for Page<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry(self.field, &self.items)?;
        map.serialize_entry("next", &self.next)?;
        map.end()
    }
}

impl<T: DeserializeOwned> Page<T> {
    pub fn read(field: &'static str, mut json: Map<String, Value>) -> serde_json::Result<Page<T>> {
        let items = json.remove(field).ok_or_else(|| serde_json::Error::missing_field(field))?;
        Ok(Page { field, items: from_value(items)?, next: from_value(json.remove("next").unwrap_or_default())? })
    }
}

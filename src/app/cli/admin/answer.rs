//! An agent's answer, kept as it came.

use std::marker::PhantomData;

use anyhow::anyhow;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// JSON that has the form of `T`. `--json` prints the JSON itself, so it includes fields that only a newer agent knows.
#[derive(Deserialize)]
#[serde(from = "Value", bound = "")]
pub struct Answer<T> {
    pub json: Value,
    form: PhantomData<T>,
}

impl<T> From<Value> for Answer<T> {
    fn from(json: Value) -> Answer<T> {
        Answer { json, form: PhantomData }
    }
}

impl<T> Answer<Vec<T>> {
    /// Sorts a list by the number in one of its items' fields, if a field is given. Items without a number come last.
    pub fn largest_first(mut self, field: Option<&str>) -> Answer<Vec<T>> {
        if let (Some(field), Some(items)) = (field, self.json.as_array_mut()) {
            let number = |item: &Value| item[field].as_f64().unwrap_or(f64::NEG_INFINITY);
            items.sort_by(|a, b| number(b).total_cmp(&number(a)));
        }
        self
    }
}

impl<T: DeserializeOwned> Answer<T> {
    pub fn read(&self) -> anyhow::Result<T> {
        T::deserialize(&self.json).map_err(|error| {
            let error = crate::runtime::text::printable(&error.to_string());
            anyhow!("cannot read the agent's answer: {error}; use the agent's own release of virga, or --json")
        })
    }
}

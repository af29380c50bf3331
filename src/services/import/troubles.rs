//! Why parts of this agent's imports are failing now. One duty stands for them all, and it has stalled while any part
//! keeps failing, however well the others do.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

type Causes = Arc<Mutex<BTreeMap<(String, u64), String>>>;

#[derive(Default)]
pub struct Troubles(Causes);

/// The place where one part says how it is doing. Its trouble ends when this is dropped.
pub struct Trouble {
    causes: Causes,
    key: (String, u64),
}

impl Troubles {
    pub fn watch(&self, import: &str) -> Trouble {
        Trouble { causes: self.0.clone(), key: (import.into(), rand::random()) }
    }

    pub fn of(&self, import: &str) -> Vec<String> {
        self.0.lock().iter().filter(|((name, _), _)| name == import).map(|(_, cause)| cause.clone()).collect()
    }
}

impl Trouble {
    pub fn set(&self, cause: Option<String>) {
        let mut causes = self.causes.lock();
        let Some(cause) = cause else { return drop(causes.remove(&self.key)) };
        if causes.get(&self.key) != Some(&cause) {
            tracing::warn!(source = self.key.0, cause, "a part of an import failed; it will be tried again");
            causes.insert(self.key.clone(), cause);
        }
    }

    pub fn note<T>(&self, outcome: &anyhow::Result<T>) {
        self.set(outcome.as_ref().err().map(|error| format!("{error:#}")));
    }
}

impl Drop for Trouble {
    fn drop(&mut self) {
        self.set(None);
    }
}

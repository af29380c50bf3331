//! `/imports`.

use serde::{Deserialize, Serialize};

pub use crate::services::import::{
    Findings, Found, ImportCheck, ImportOptions, ImportStatus, ImportedTopicStatus, Promotion, PromotionOptions,
};

/// A list of [`ImportStatus`].
#[derive(Serialize, Deserialize)]
pub struct Imports<List> {
    pub imports: List,
}

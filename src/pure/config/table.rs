//! The configs of a topic's Iceberg table.

use std::time::Duration;

use super::invalid::quoted;
use super::partitioning::{self, Term};
use super::{Configs, validate_topic_name, values};

/// The table of a topic's rejected records has the name of the topic's table, and then this.
pub const REJECTED_SUFFIX: &str = "__rejected";

const NAME: &str = "virga.table.name";
const DEFAULT_PARTITIONING: &str = "day(_kafka.timestamp)";

/// No cluster-wide default applies to these, so a topic's own configs decide.
#[derive(Clone, Copy, Debug)]
pub struct TableConfig<'a>(pub &'a Configs);

/// Where the schema of a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableSchema {
    Id,
    Latest,
    None,
}

impl<'a> TableConfig<'a> {
    pub const SWITCH: &'static str = "virga.table";

    pub fn is_on(self) -> bool {
        self.text(Self::SWITCH).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    pub fn name(self, topic: &'a str) -> &'a str {
        self.text(NAME).unwrap_or(topic)
    }

    pub fn schema(self) -> TableSchema {
        match self.text("virga.table.schema") {
            Some("latest") => TableSchema::Latest,
            Some("none") => TableSchema::None,
            _ => TableSchema::Id,
        }
    }

    pub fn partitioning_text(self) -> &'a str {
        self.text("virga.table.partition").unwrap_or(DEFAULT_PARTITIONING)
    }

    pub fn partitioning(self) -> Vec<Term> {
        partitioning::parse(self.partitioning_text()).unwrap_or_default()
    }

    pub fn commit_interval(self) -> Duration {
        self.span("virga.table.commit.ms").unwrap_or(Duration::from_secs(60))
    }

    /// How far back readers can travel in time.
    pub fn history(self) -> Duration {
        self.span("virga.table.history.ms").unwrap_or(Duration::from_secs(3600))
    }

    /// How long the topic's retention waits for a table that is behind.
    pub fn max_wait(self) -> Duration {
        self.span("virga.table.max.wait.ms").unwrap_or(Duration::from_secs(24 * 3600))
    }

    /// `None` if rows stay for ever.
    pub fn retention(self) -> Option<Duration> {
        self.span("virga.table.retention.ms")
    }

    pub(super) fn check(self) -> Result<(), String> {
        if let Some(name) = self.text(NAME).filter(|name| validate_topic_name(name).is_err()) {
            return Err(format!(
                "{NAME} must be 1 to 249 ASCII letters, digits, '.', '_' and '-', not {}",
                quoted(name)
            ));
        }
        partitioning::parse(self.partitioning_text()).map(drop).map_err(|why| format!("virga.table.partition {why}"))
    }

    fn span(self, name: &str) -> Option<Duration> {
        u64::try_from(values::number(self.text(name)?)?).ok().map(Duration::from_millis)
    }

    fn text(self, name: &str) -> Option<&'a str> {
        self.0.get(name).map(|text| values::trim(text))
    }
}

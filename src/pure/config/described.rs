//! A config as DescribeConfigs shows it.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Described {
    pub name: &'static str,
    pub value: Option<String>,
    pub source: Source,
    pub kind: ConfigType,
    pub read_only: bool,
    /// The value in force, then those that it hides.
    pub synonyms: Vec<Synonym>,
    pub documentation: &'static str,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    pub value: String,
    pub source: Source,
}

/// Where a value was set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// Kafka's DYNAMIC_TOPIC_CONFIG.
    Topic = 1,
    /// Kafka's DYNAMIC_DEFAULT_BROKER_CONFIG.
    Cluster = 3,
    /// Kafka's STATIC_BROKER_CONFIG.
    Settings = 4,
    /// Kafka's DEFAULT_CONFIG.
    Default = 5,
    /// Kafka's DYNAMIC_GROUP_CONFIG.
    Group = 8,
    /// Kafka's DYNAMIC_CLIENT_METRICS_CONFIG.
    ClientMetrics = 7,
}

impl Source {
    pub fn code(self) -> i8 {
        self as i8
    }

    /// Where the first of `synonyms` was set.
    pub(super) fn of(synonyms: &[Synonym]) -> Source {
        synonyms.first().map_or(Source::Default, |synonym| synonym.source)
    }
}

/// A config's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigType {
    Boolean = 1,
    String = 2,
    Int = 3,
    Short = 4,
    Long = 5,
    Double = 6,
    List = 7,
}

impl ConfigType {
    pub fn code(self) -> i8 {
        self as i8
    }
}

//! The configs in force on one topic.

use std::time::Duration;

use super::catalog::{self, Entry};
use super::{
    Alteration, Check, Cleanup, Compaction, Configs, Described, InvalidConfig, Latency, Operation, Source, Synonym,
    TableConfig, Validation, alter, broker, invalid, values,
};
use crate::pure::ids::TopicId;
use crate::pure::ledger::{DocumentKey, Ledger};
use crate::pure::limits::TABLE_COMPACTION_MARGIN;
use crate::pure::record::{Codec, Compression, Rules, TimestampType};

/// A topic's own configs, over the cluster-wide defaults, over the built-in ones.
#[derive(Clone, Copy, Debug)]
pub struct TopicConfig<'a> {
    pub topic: &'a Configs,
    /// Under their broker names, such as `log.retention.ms`.
    pub cluster: &'a Configs,
}

impl<'a> TopicConfig<'a> {
    pub const UNDELETE_TIME: &'static str = "virga.undelete.ms";
    pub const PROTECTED: &'static str = "virga.delete.protected";

    pub fn of(ledger: &'a Ledger, topic: TopicId) -> TopicConfig<'a> {
        let [topic, cluster] =
            [DocumentKey::TopicConfig(topic), DocumentKey::ClusterConfig].map(|key| ledger.document(&key));
        TopicConfig { topic, cluster }
    }

    /// What stays of a topic's or the cluster's configs when a request replaces them all. A tool that knows only Kafka's
    /// configs would otherwise lift a protection, or make deletions final, and nobody would notice until it is too late.
    pub fn kept_when_replaced(configs: &Configs) -> Configs {
        let kept = [Self::UNDELETE_TIME, Self::PROTECTED].into_iter().filter_map(|name| configs.get_key_value(name));
        kept.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// What the topic asks of each batch. Allocates nothing.
    pub fn batch_rules(&self) -> Rules {
        let bytes = |name| usize::try_from(self.number(name)).unwrap_or(0);
        let span = |name| Duration::from_millis(u64::try_from(self.number(name)).unwrap_or(0));
        Rules {
            max_batch_bytes: bytes("max.message.bytes"),
            max_decompressed_record_bytes: bytes("max.decompressed.message.bytes"),
            requires_keys: self.cleans_by("compact"),
            timestamp_type: match self.text("message.timestamp.type") {
                "LogAppendTime" => TimestampType::LogAppendTime,
                _ => TimestampType::CreateTime,
            },
            max_past: span("message.timestamp.before.max.ms"),
            max_future: span("message.timestamp.after.max.ms"),
        }
    }

    /// `None` if batches keep the compression that their producer gave them.
    pub fn compression(&self) -> Option<Compression> {
        let level = |name| i32::try_from(self.number(name)).ok();
        let (codec, level) = match self.text("compression.type") {
            "uncompressed" => (Codec::None, None),
            "gzip" => (Codec::Gzip, level("compression.gzip.level")),
            "snappy" => (Codec::Snappy, None),
            "lz4" => (Codec::Lz4, None),
            "zstd" => (Codec::Zstd, level("compression.zstd.level")),
            _ => return None,
        };
        Some(Compression { codec, level })
    }

    /// `None` unless the topic holds keys or values to schemas.
    pub fn validation(&self) -> Option<Validation> {
        let check = |name| match self.topic.get(name).map(|text| values::trim(text)) {
            Some("id") => Check::Id,
            Some("payload") => Check::Payload,
            _ => Check::None,
        };
        let (keys, values) = (check("virga.schema.validation.key"), check("virga.schema.validation.value"));
        (keys != Check::None || values != Check::None).then_some(Validation { keys, values })
    }

    pub fn latency(&self) -> Latency {
        match self.text(Latency::CONFIG) {
            "low" => Latency::Low,
            "auto" => Latency::Auto,
            _ => Latency::Normal,
        }
    }

    /// The ledger decides deletions by this and by `undelete_time`, so what a stored value means may never change.
    pub fn is_protected(&self) -> bool {
        self.text(Self::PROTECTED).eq_ignore_ascii_case("true")
    }

    /// How long the topic can be undeleted, if it is deleted now.
    pub fn undelete_time(&self) -> Duration {
        Duration::from_millis(u64::try_from(self.number(Self::UNDELETE_TIME)).unwrap_or(0))
    }

    pub fn takes_dead_letters(&self) -> bool {
        self.text("errors.deadletterqueue.group.enable").eq_ignore_ascii_case("true")
    }

    /// Whether compaction is the only way in which records may go.
    pub fn is_only_compacted(&self) -> bool {
        self.cleans_by("compact") && !self.cleans_by("delete")
    }

    /// What becomes of the topic's old records.
    pub fn cleanup(&self) -> Cleanup {
        // A value that cannot be read must not count as zero, which would delete everything.
        let limit = |name| u64::try_from(values::number(self.text(name))?).ok();
        let span = |name| limit(name).map_or(Duration::MAX, Duration::from_millis);
        let deletes = self.cleans_by("delete");
        let table = Some(TableConfig(self.topic)).filter(|table| table.is_on());
        let for_table = table.map_or(Duration::ZERO, |table| table.commit_interval() + TABLE_COMPACTION_MARGIN);
        Cleanup {
            max_age: limit("retention.ms").filter(|_| deletes).map(Duration::from_millis),
            max_bytes: limit("retention.bytes").filter(|_| deletes),
            compaction: self.cleans_by("compact").then(|| Compaction {
                tombstone_life: span("delete.retention.ms"),
                min_lag: span("min.compaction.lag.ms").max(for_table.min(span("max.compaction.lag.ms"))),
                max_lag: span("max.compaction.lag.ms"),
                segment_time: span("segment.ms"),
                min_dirty_ratio: self.text("min.cleanable.dirty.ratio").parse().unwrap_or(0.5),
            }),
        }
    }

    /// Every topic config, by name.
    pub fn describe(&self) -> Vec<Described> {
        catalog::TOPIC.iter().filter_map(|entry| self.describe_one(entry)).collect()
    }

    /// Checks the topic's own names and values, and that they agree with each other and with those it inherits.
    pub fn validate(&self) -> Result<(), InvalidConfig> {
        self.check_each().and_then(|()| self.check_together()).map_err(InvalidConfig::Config)
    }

    /// The topic's own configs after `alterations`, if they are then valid.
    pub fn altered(&self, alterations: &[Alteration<'_>]) -> Result<Configs, InvalidConfig> {
        let topic = alter::apply(self.topic, alterations, Entry::named)?;
        TopicConfig { topic: &topic, cluster: self.cluster }.validate()?;
        Ok(topic)
    }

    /// A deleted topic's own configs once it is undeleted with `changes`. Without any, they are not checked, so that a
    /// default that has changed meanwhile cannot keep the topic from coming back.
    pub fn undeleted_with(&self, changes: &Configs) -> Result<Configs, InvalidConfig> {
        if changes.is_empty() {
            return Ok(self.topic.clone());
        }
        // Those are checked against the other tables and the topic's schema, which takes a live topic.
        if changes.keys().any(|name| name.starts_with("virga.table")) {
            return Err(InvalidConfig::Config("change the configs of its table once the topic is undeleted".into()));
        }
        let mut alterations = Vec::new();
        for (name, value) in changes {
            alterations.push(Alteration { name, operation: Operation::Set, value: Some(value.as_str()) });
        }
        self.altered(&alterations)
    }

    pub(super) fn number(&self, name: &str) -> i64 {
        values::number(self.text(name)).unwrap_or_default()
    }

    fn cleans_by(&self, policy: &str) -> bool {
        values::items(self.text("cleanup.policy")).any(|item| item == policy)
    }

    fn text(&self, name: &str) -> &str {
        Entry::named(name).and_then(|entry| self.in_force(entry)).map_or("", values::trim)
    }

    fn in_force(&self, entry: &Entry) -> Option<&str> {
        self.topic.get(entry.name).map(String::as_str).or_else(|| self.inherited(entry)).or(entry.default)
    }

    fn inherited(&self, entry: &Entry) -> Option<&str> {
        let text = self.cluster.get(entry.cluster_name()?)?;
        // The cluster may say "forever" with any negative number, a topic only with -1.
        let is_forever = entry.name == "retention.ms" && values::number(text).is_some_and(i64::is_negative);
        Some(if is_forever { "-1" } else { text })
    }

    fn describe_one(&self, entry: &Entry) -> Option<Described> {
        let value = entry.values.spell(self.in_force(entry)?);
        let is_own = self.topic.contains_key(entry.name);
        let own = is_own.then(|| Synonym { name: entry.name, value: value.clone(), source: Source::Topic });
        let synonyms: Vec<_> = own.into_iter().chain(broker::cluster_synonyms(entry, self.cluster)).collect();
        Some(Described {
            name: entry.name,
            value: Some(value),
            source: Source::of(&synonyms),
            kind: entry.values.kind(),
            read_only: false,
            synonyms,
            documentation: entry.documentation,
        })
    }

    fn check_each(&self) -> Result<(), String> {
        self.topic.iter().try_for_each(|(name, text)| {
            let entry = Entry::named(name).ok_or_else(|| unknown(name))?;
            entry.values.check(name, text)
        })
    }

    pub(super) fn check_together(&self) -> Result<(), String> {
        let (least, most) = (self.number("min.compaction.lag.ms"), self.number("max.compaction.lag.ms"));
        if least > most {
            return Err(format!("min.compaction.lag.ms ({least}) cannot exceed max.compaction.lag.ms ({most})"));
        }
        if self.text("remote.storage.enable").eq_ignore_ascii_case("true") {
            return Err("remote.storage.enable must be false: every record is in the bucket from the start".to_owned());
        }
        TableConfig(self.topic).check()
    }
}

fn unknown(name: &str) -> String {
    let spellings = catalog::TOPIC.iter().flat_map(|entry| {
        [Some(entry.name), entry.cluster_name()].into_iter().flatten().map(|spelling| (spelling, entry.name))
    });
    invalid::unknown(name, "a topic config", spellings)
}

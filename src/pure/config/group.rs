//! The configs of one consumer group or share group. They may be set before the group exists, and outlive it.

use std::time::Duration;

use super::values::Values::{self, Boolean, Int, OffsetReset, OneOf, Text};
use super::{Alteration, Configs, Described, InvalidConfig, Source, Synonym, alter, invalid, values};
use crate::pure::group::Settings;
use crate::pure::ids::millis;
use crate::pure::ledger::{DocumentKey, Ledger};
use crate::pure::share::{DeadLetterQueue, Reset, Rules};

const CONSUMER_SESSION: &str = "consumer.session.timeout.ms";
const CONSUMER_HEARTBEAT: &str = "consumer.heartbeat.interval.ms";
const DEAD_LETTER_TOPIC: &str = "errors.deadletterqueue.topic.name";

struct Entry {
    name: &'static str,
    /// With the bounds that a Kafka broker has by default.
    values: Values,
    default: &'static str,
    /// The broker config that gives the default in Kafka, or else this config's own name.
    default_name: &'static str,
    documentation: &'static str,
}

macro_rules! entry {
    (inherited $name:literal, $($rest:expr),*) => {
        Entry { default_name: concat!("group.", $name), ..entry!($name, $($rest),*) }
    };
    ($name:literal, $values:expr, $default:expr, $documentation:expr) => {
        Entry { name: $name, values: $values, default: $default, default_name: $name, documentation: $documentation }
    };
}

const ASSIGNING: &str = "The least time between two assignments of a group with more than 64 members.";

/// Sorted by name.
#[rustfmt::skip]
static GROUP: &[Entry] = &[
    entry!(inherited "consumer.assignment.interval.ms", Int(0, 15_000), "1000", ASSIGNING),
    entry!(inherited "consumer.heartbeat.interval.ms", Int(5_000, 15_000), "5000",
        "How often members on the consumer protocol send heartbeats."),
    entry!(inherited "consumer.session.timeout.ms", Int(45_000, 60_000), "45000",
        "How long a silent member on the consumer protocol stays in its group."),
    entry!("errors.deadletterqueue.copy.record.enable", Boolean, "false",
        "Whether a dead letter carries its record's key and value."),
    entry!("errors.deadletterqueue.topic.name", Text, "",
        "The topic that gets a letter for each record that is rejected or reaches the delivery limit."),
    entry!(inherited "share.assignment.interval.ms", Int(0, 15_000), "1000", ASSIGNING),
    entry!("share.auto.offset.reset", OffsetReset, "latest", "Where a share group starts in a topic that is new to it."),
    entry!(inherited "share.delivery.count.limit", Int(2, 10), "5", "How often a record is delivered at most."),
    entry!(inherited "share.heartbeat.interval.ms", Int(5_000, 15_000), "5000",
        "How often members of a share group send heartbeats."),
    entry!("share.isolation.level", OneOf(&["read_committed", "read_uncommitted"]), "read_uncommitted",
        "Whether the records of open and aborted transactions are delivered."),
    entry!(inherited "share.partition.max.record.locks", Int(100, 4_000), "2000",
        "How many records of one partition may be delivered and not yet finished."),
    entry!(inherited "share.record.lock.duration.ms", Int(15_000, 60_000), "30000",
        "How long a member has to acknowledge a record or renew its lock."),
    entry!("share.renew.acknowledge.enable", Boolean, "true", "Whether members may renew their locks."),
    entry!(inherited "share.session.timeout.ms", Int(45_000, 60_000), "45000",
        "How long a silent member of a share group stays in it."),
];

fn named(name: &str) -> Option<&'static Entry> {
    GROUP.iter().find(|entry| entry.name == name)
}

/// A group's own configs, over the agent's settings, over the built-in defaults.
#[derive(Clone, Copy, Debug)]
pub struct GroupConfig<'a> {
    pub group: &'a Configs,
    pub settings: &'a Settings,
}

impl<'a> GroupConfig<'a> {
    pub fn of(ledger: &'a Ledger, group: &str, settings: &'a Settings) -> GroupConfig<'a> {
        GroupConfig { group: ledger.document(&DocumentKey::GroupConfig(group.into())), settings }
    }

    /// The agent's settings as they apply to this group.
    pub fn consumer_settings(&self) -> Settings {
        let own = |name, usual| if self.group.contains_key(name) { self.span(name) } else { usual };
        Settings {
            consumer_session_timeout: own(CONSUMER_SESSION, self.settings.consumer_session_timeout),
            consumer_heartbeat_interval: own(CONSUMER_HEARTBEAT, self.settings.consumer_heartbeat_interval),
            assignment_interval: own("consumer.assignment.interval.ms", self.settings.assignment_interval),
            ..self.settings.clone()
        }
    }

    pub fn share_rules(&self) -> Rules {
        let is_on = |name| self.text(name).eq_ignore_ascii_case("true");
        let topic = self.text(DEAD_LETTER_TOPIC);
        Rules {
            session_timeout: self.span("share.session.timeout.ms"),
            heartbeat_interval: self.span("share.heartbeat.interval.ms"),
            assignment_interval: self.span("share.assignment.interval.ms"),
            lock_duration: self.span("share.record.lock.duration.ms"),
            delivery_limit: self.number("share.delivery.count.limit").try_into().unwrap_or(i16::MAX),
            max_locks: self.number("share.partition.max.record.locks"),
            reset: Reset::parse(self.text("share.auto.offset.reset")).unwrap_or(Reset::Latest),
            is_read_committed: self.text("share.isolation.level") == "read_committed",
            may_renew: is_on("share.renew.acknowledge.enable"),
            dead_letters: (!topic.is_empty()).then(|| DeadLetterQueue {
                topic: topic.into(),
                copies_records: is_on("errors.deadletterqueue.copy.record.enable"),
            }),
        }
    }

    /// Every group config, by name.
    pub fn describe(&self) -> Vec<Described> {
        GROUP.iter().map(|entry| self.describe_one(entry)).collect()
    }

    /// The group's own configs after `alterations`, if they are then valid.
    pub fn altered(&self, alterations: &[Alteration<'_>]) -> Result<Configs, InvalidConfig> {
        let group = alter::apply(self.group, alterations, |_| None)?;
        GroupConfig { group: &group, settings: self.settings }.check().map_err(InvalidConfig::Config)?;
        Ok(group)
    }

    fn check(&self) -> Result<(), String> {
        for (name, text) in self.group {
            let spellings = GROUP.iter().map(|entry| (entry.name, entry.name));
            named(name).ok_or_else(|| invalid::unknown(name, "a group config", spellings))?.values.check(name, text)?;
        }
        // The bounds rule this out unless one of the two comes from the agent's flags.
        let Settings { consumer_session_timeout, consumer_heartbeat_interval, .. } = self.consumer_settings();
        if consumer_session_timeout <= consumer_heartbeat_interval {
            return Err(format!("{CONSUMER_SESSION} must be greater than {CONSUMER_HEARTBEAT}"));
        }
        if self.text(DEAD_LETTER_TOPIC).starts_with("__") {
            return Err(format!("{DEAD_LETTER_TOPIC} must not start with __"));
        }
        Ok(())
    }

    fn describe_one(&self, entry: &Entry) -> Described {
        let flag = match entry.name {
            CONSUMER_SESSION => Some(self.settings.consumer_session_timeout),
            CONSUMER_HEARTBEAT => Some(self.settings.consumer_heartbeat_interval),
            _ => None,
        };
        let flag = flag.map(|span| millis(span).min(i32::MAX.into()).to_string()).filter(|it| it != entry.default);
        let own = self.group.get(entry.name).map(|text| entry.values.spell(text));
        let set = [(entry.name, own, Source::Group), (entry.default_name, flag, Source::Settings)];
        let default = Synonym { name: entry.default_name, value: entry.default.into(), source: Source::Default };
        let set = set.into_iter().filter_map(|(name, value, source)| Some(Synonym { name, value: value?, source }));
        let synonyms = Vec::from_iter(set.chain([default]));
        Described {
            name: entry.name,
            value: synonyms.first().map(|strongest| strongest.value.clone()),
            source: Source::of(&synonyms),
            kind: entry.values.kind(),
            read_only: false,
            synonyms,
            documentation: entry.documentation,
        }
    }

    fn text(&self, name: &str) -> &str {
        self.group.get(name).map(String::as_str).or_else(|| Some(named(name)?.default)).map_or("", values::trim)
    }

    fn number(&self, name: &str) -> u64 {
        values::number(self.text(name)).map_or(0, i64::unsigned_abs)
    }

    fn span(&self, name: &str) -> Duration {
        Duration::from_millis(self.number(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::config::Operation;
    use crate::pure::group::testing::settings;

    fn set(name: &str, value: &str) -> Result<Configs, InvalidConfig> {
        let alteration = Alteration { name, operation: Operation::Set, value: Some(value) };
        GroupConfig { group: &Configs::new(), settings: &settings() }.altered(&[alteration])
    }

    #[test]
    fn defaults_are_valid_and_what_is_set_takes_effect() {
        for entry in GROUP {
            assert!(set(entry.name, entry.default).is_ok(), "{}", entry.name);
        }
        let settings = settings();
        let group = set("share.auto.offset.reset", " by_duration:P1DT1.5S ").unwrap();
        let rules = GroupConfig { group: &group, settings: &settings }.share_rules();
        assert_eq!(rules.reset, Reset::ByDuration(Duration::from_millis(86_401_500)));
        assert_eq!((rules.delivery_limit, rules.max_locks, rules.dead_letters), (5, 2000, None));

        let group = set(CONSUMER_SESSION, "50000").unwrap();
        let own = GroupConfig { group: &group, settings: &settings }.consumer_settings();
        assert_eq!(own.consumer_session_timeout, Duration::from_secs(50));
        assert_eq!(own.consumer_heartbeat_interval, settings.consumer_heartbeat_interval);
    }

    #[test]
    fn what_is_wrong_is_named() {
        for (name, value, complaint) in [
            ("share.delivery.count.limit", "11", "from 2 to 10"),
            ("share.auto.offset.rest", "earliest", "did you mean share.auto.offset.reset?"),
            ("share.auto.offset.reset", "by_duration:1h", "by_duration:PT1H"),
            ("share.auto.offset.reset", "by_duration:P", "by_duration:PT1H"),
            ("share.auto.offset.reset", "by_duration:PT1S1H", "by_duration:PT1H"),
            ("share.auto.offset.reset", "by_duration:-PT1H", "by_duration:PT1H"),
            (DEAD_LETTER_TOPIC, "__letters", "must not start with __"),
            (CONSUMER_HEARTBEAT, "15000", "must be greater than"),
        ] {
            let refusal = set(name, value).unwrap_err().to_string();
            assert!(refusal.contains(complaint), "{name}={value}: {refusal}");
        }
    }
}

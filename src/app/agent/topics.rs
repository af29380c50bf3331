//! `--create-topic`: topics that exist before the first client is served.

use std::str::FromStr;

use anyhow::anyhow;

use crate::server::kafka::{Broker, ensure_topic};

/// `NAME` or `NAME:PARTITIONS`.
#[derive(Clone)]
pub struct TopicSetting {
    name: String,
    partitions: Option<u32>,
}

impl FromStr for TopicSetting {
    type Err = String;

    fn from_str(text: &str) -> Result<TopicSetting, String> {
        let (name, count) =
            text.trim().split_once(':').map_or((text.trim(), None), |(name, count)| (name, Some(count)));
        crate::pure::config::validate_topic_name(name).map_err(|invalid| invalid.to_string())?;
        let positive = |count: &str| count.parse().ok().filter(|&count| count > 0);
        let partitions =
            count.map(|count| positive(count).ok_or("write it as NAME or NAME:PARTITIONS, such as orders:6"));
        Ok(TopicSetting { name: name.into(), partitions: partitions.transpose()? })
    }
}

pub async fn create(topics: &[TopicSetting], broker: &Broker) -> anyhow::Result<()> {
    for TopicSetting { name, partitions } in topics {
        let wanted = partitions.unwrap_or(broker.topic_policy.default_partitions);
        let found = ensure_topic(broker, name, wanted).await;
        let found = found.map_err(|refusal| anyhow!("cannot create {name:?} for --create-topic: {refusal}"))?;
        if partitions.is_some() && found != wanted {
            tracing::warn!(topic = name, found, wanted, "a topic of --create-topic exists with other partitions");
        }
    }
    Ok(())
}

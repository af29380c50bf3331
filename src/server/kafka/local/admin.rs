//! Changes to topics, groups and users.

use kafka_protocol::messages::alter_share_group_offsets_request::{
    AlterShareGroupOffsetsRequestPartition, AlterShareGroupOffsetsRequestTopic,
};
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_topics_request::{CreatableTopic, CreatableTopicConfig};
use kafka_protocol::messages::delete_topics_request::DeleteTopicState;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::offset_commit_request::{OffsetCommitRequestPartition, OffsetCommitRequestTopic};
use kafka_protocol::messages::*;

use super::{Declined, Local, Reason};
use crate::pure::config::{Configs, Operation};
use crate::pure::ids::Offset;
use crate::server::kafka::admin::configs::resource::{GROUP, TOPIC};
use crate::server::kafka::admin::users::MECHANISMS;
use crate::server::kafka::topics::wire_name;
use crate::services::login::{ITERATIONS, usual_salt};

type Done = Result<(), Declined>;

impl Local {
    pub async fn create_topic(&mut self, name: &str, partitions: Option<i32>, configs: Configs) -> Done {
        let config = |(name, value): (String, String)| {
            CreatableTopicConfig::default().with_name(name.into()).with_value(Some(value.into()))
        };
        let topic = CreatableTopic::default()
            .with_name(wire_name(name))
            .with_num_partitions(partitions.unwrap_or(-1))
            .with_replication_factor(-1)
            .with_configs(configs.into_iter().map(config).collect());
        let response = self.ask(7, CreateTopicsRequest::default().with_topics(vec![topic])).await?;
        response.topics.iter().try_for_each(|it| Declined::unless_zero(it.error_code, it.error_message.as_ref()))
    }

    pub async fn delete_topic(&mut self, name: &str) -> Done {
        let topic = DeleteTopicState::default().with_name(Some(wire_name(name)));
        let response = self.ask(6, DeleteTopicsRequest::default().with_topics(vec![topic])).await?;
        response.responses.iter().try_for_each(|it| Declined::unless_zero(it.error_code, it.error_message.as_ref()))
    }

    pub async fn grow_topic(&mut self, name: &str, count: i32) -> Done {
        let topic =
            CreatePartitionsTopic::default().with_name(wire_name(name)).with_count(count).with_assignments(None);
        let response = self.ask(3, CreatePartitionsRequest::default().with_topics(vec![topic])).await?;
        response.results.iter().try_for_each(|it| Declined::unless_zero(it.error_code, it.error_message.as_ref()))
    }

    pub async fn configure_topic(&mut self, name: &str, configs: Vec<(String, Option<String>)>) -> Done {
        self.configure(TOPIC, name, configs).await
    }

    pub async fn configure_group(&mut self, name: &str, configs: Vec<(String, Option<String>)>) -> Done {
        self.configure(GROUP, name, configs).await
    }

    /// A config without a value is unset.
    async fn configure(&mut self, kind: i8, name: &str, configs: Vec<(String, Option<String>)>) -> Done {
        let config = |(name, value): (String, Option<String>)| {
            AlterableConfig::default()
                .with_name(name.into())
                .with_config_operation(if value.is_some() { Operation::Set } else { Operation::Delete } as i8)
                .with_value(value.map(Into::into))
        };
        let resource = AlterConfigsResource::default()
            .with_resource_type(kind)
            .with_resource_name(wire_name(name).0)
            .with_configs(configs.into_iter().map(config).collect());
        let response = self.ask(1, IncrementalAlterConfigsRequest::default().with_resources(vec![resource])).await?;
        response.responses.iter().try_for_each(|it| Declined::unless_zero(it.error_code, it.error_message.as_ref()))
    }

    pub async fn delete_group(&mut self, name: &str) -> Done {
        let request = DeleteGroupsRequest::default().with_groups_names(vec![GroupId(name.to_owned().into())]);
        self.ask(2, request).await?.results.iter().try_for_each(|it| Declined::unless_zero(it.error_code, None))
    }

    /// Commits as a tool does, which a group with members refuses. Offsets are given by topic and partition.
    pub async fn set_offsets(&mut self, group: &str, offsets: &[(&str, i32, Offset)]) -> Done {
        let partition = |(_, index, offset): &(&str, i32, Offset)| {
            OffsetCommitRequestPartition::default().with_partition_index(*index).with_committed_offset(*offset)
        };
        let topics = offsets.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let topic = OffsetCommitRequestTopic::default().with_name(wire_name(run[0].0));
            topic.with_partitions(run.iter().map(partition).collect())
        });
        let request = OffsetCommitRequest::default()
            .with_group_id(GroupId(group.to_owned().into()))
            .with_topics(topics.collect());
        let response = self.ask(9, request).await?;
        let mut partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
        partitions.try_for_each(|it| Declined::unless_zero(it.error_code, None))
    }

    /// The same for a share group.
    pub async fn set_start_offsets(&mut self, group: &str, offsets: &[(&str, i32, Offset)]) -> Done {
        let partition = |(_, index, offset): &(&str, i32, Offset)| {
            AlterShareGroupOffsetsRequestPartition::default().with_partition_index(*index).with_start_offset(*offset)
        };
        let topics = offsets.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let topic = AlterShareGroupOffsetsRequestTopic::default().with_topic_name(wire_name(run[0].0));
            topic.with_partitions(run.iter().map(partition).collect())
        });
        let request = AlterShareGroupOffsetsRequest::default()
            .with_group_id(GroupId(group.to_owned().into()))
            .with_topics(topics.collect());
        let response = self.ask(0, request).await?;
        Declined::unless_zero(response.error_code, response.error_message.as_ref())?;
        let mut partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
        partitions.try_for_each(|it| Declined::unless_zero(it.error_code, None))
    }

    /// For every mechanism. Kafka's request changes one at a time.
    pub async fn set_password(&mut self, user: &str, password: &str) -> Done {
        for (mechanism, hash) in MECHANISMS {
            let (salt, password, iterations) =
                (usual_salt(&rand::random::<[u8; 32]>()), password.to_owned(), *ITERATIONS.start());
            let upsertion = ScramCredentialUpsertion::default()
                .with_name(user.to_owned().into())
                .with_mechanism(mechanism)
                .with_iterations(iterations as i32)
                .with_salt(salt.clone().into());
            let salted = tokio::task::spawn_blocking(move || hash.salt(password.as_bytes(), &salt, iterations)).await;
            let salted = salted.map_err(|error| Declined::new(Reason::Unavailable, error))?;
            let upsertions = vec![upsertion.with_salted_password(salted.into())];
            self.alter_user(AlterUserScramCredentialsRequest::default().with_upsertions(upsertions)).await?;
        }
        Ok(())
    }

    pub async fn delete_user(&mut self, user: &str) -> Done {
        let mut outcome = Err(Declined::new(Reason::Missing, "the user does not exist"));
        for (mechanism, _) in MECHANISMS {
            let deletion =
                ScramCredentialDeletion::default().with_name(user.to_owned().into()).with_mechanism(mechanism);
            match self.alter_user(AlterUserScramCredentialsRequest::default().with_deletions(vec![deletion])).await {
                Err(Declined { reason: Reason::Missing, .. }) => {}
                deleted => outcome = Ok(deleted?),
            }
        }
        outcome
    }

    async fn alter_user(&mut self, request: AlterUserScramCredentialsRequest) -> Done {
        let response = self.ask(0, request).await?;
        response.results.iter().try_for_each(|it| Declined::unless_zero(it.error_code, it.error_message.as_ref()))
    }
}

//! Administration: the requests of admin clients, tools and monitors.

mod acls;
mod config_checks;
pub mod configs;
mod create_partitions;
mod create_topics;
mod delete_records;
mod delete_topics;
mod describe_cluster;
mod describe_producers;
mod describe_quorum;
mod describe_topic_partitions;
mod quotas;
mod replicas;
mod update_features;
pub mod users;

//! What the tests are written with. Everything blocks, panics when it fails, and cleans up when dropped.
//!
//! A test that needs a service or an installed client is marked `#[ignore = "needs ...; run tests/run"]`.

pub mod acl;
mod agent;
mod azurite;
mod batch;
pub mod certificates;
mod client;
mod cluster;
mod codec;
mod environment;
mod generated;
pub mod http;
mod kafka;
mod launch;
pub mod login;
pub mod message;
mod mock;
#[path = "../../../src/server/kafka/wire/newer.rs"]
pub mod newer;
mod pipelining;
mod postgres;
mod private_postgres;
mod process;
mod proxy;
#[allow(dead_code, reason = "the library's tests use the rest")]
mod registry;
mod requests;
mod s3_proxy;
mod seaweed;
mod stop;
mod tests;
mod tripwire;
mod wait;

pub use agent::Agent;
pub use azurite::Azurite;
pub use batch::{Batch, RawBatch, Record};
pub use client::{Client, Pending};
pub use cluster::Cluster;
pub use codec::Codec;
pub use environment::{free_address, provided, repository, tool, unique};
pub use generated::assert_generated;
pub use kafka::{Kafka, java, kafka_tool};
pub use launch::{Dev, Launch, released};
pub(crate) use message::request;
pub use mock::Mock;
pub use postgres::{Database, postgres_tool};
pub use private_postgres::PrivatePostgres;
pub use process::{Exit, Process, run, run_with_input};
pub use proxy::Proxy;
pub use registry::MockRegistry;
pub use requests::{EARLIEST, LATEST, MAX_TIMESTAMP, fetch_request, produce_request, text, topic_name};
pub use s3_proxy::S3Proxy;
pub use seaweed::Seaweed;
pub use stop::StopOnDrop;
pub use tripwire::{Moment, Tripwire};
pub use wait::{PATIENCE, block_on, eventually, eventually_some};

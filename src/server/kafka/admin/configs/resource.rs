//! The things that have configs, as requests name them.

use kafka_protocol::ResponseError::InvalidRequest;

use crate::pure::acl;
use crate::pure::ids::NodeId;
use crate::pure::limits::GROUP_NAME_BYTES;
use crate::server::kafka::refusal::Refusal;

pub const TOPIC: i8 = 2;
pub const BROKER: i8 = 4;
pub const BROKER_LOGGER: i8 = 8;
pub const CLIENT_METRICS: i8 = 16;
pub const GROUP: i8 = 32;
pub const ALL_TYPES: [i8; 5] = [TOPIC, BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP];

pub enum Resource<'a> {
    Topic(&'a str),
    Group(&'a str),
    /// The defaults of all brokers.
    Cluster,
    ThisBroker,
    /// A subscription, by its name.
    ClientMetrics(&'a str),
    /// A resource that has configs in Kafka and none here, with the message for an attempt to change them.
    Bare(&'static str),
}

/// The resource whose ACLs decide who may see and change these configs.
pub fn guarded(kind: i8, name: &str) -> Result<acl::Resource<'_>, Refusal> {
    match kind {
        TOPIC => Ok(acl::Resource::Topic(name)),
        GROUP => Ok(acl::Resource::Group(name)),
        BROKER | BROKER_LOGGER | CLIENT_METRICS => Ok(acl::Resource::Cluster),
        _ => Err(unknown(kind)),
    }
}

fn unknown(kind: i8) -> Refusal {
    Refusal::new(InvalidRequest, format!("resource type {kind} does not exist"))
}

impl Resource<'_> {
    pub fn parse(kind: i8, name: &str, this_node: NodeId) -> Result<Resource<'_>, Refusal> {
        match kind {
            TOPIC => Ok(Resource::Topic(name)),
            BROKER if name.is_empty() => Ok(Resource::Cluster),
            BROKER | BROKER_LOGGER if name.parse() != Ok(this_node) => {
                Err(Refusal::new(InvalidRequest, format!("this is broker {this_node}, and it answers only for itself")))
            }
            BROKER => Ok(Resource::ThisBroker),
            CLIENT_METRICS | GROUP if name.is_empty() => Err(Refusal::new(InvalidRequest, "the resource needs a name")),
            BROKER_LOGGER => Ok(Resource::Bare("loggers have no configs in Virga")),
            CLIENT_METRICS => Ok(Resource::ClientMetrics(name)),
            GROUP if name.len() > GROUP_NAME_BYTES => Err(Refusal::new(InvalidRequest, "the group id is too long")),
            GROUP => Ok(Resource::Group(name)),
            _ => Err(unknown(kind)),
        }
    }
}

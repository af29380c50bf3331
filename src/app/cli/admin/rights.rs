//! Permissions as flags, for ACLs and roles alike.

use clap::{ArgGroup, Args};

use crate::pure::acl::role::Right;
use crate::pure::acl::{Operation, Pattern, Permission, Resource};

#[derive(Args)]
#[command(group = ArgGroup::new("resources").required(true).multiple(true))]
pub struct Rights {
    /// What may be done to each of the resources
    #[arg(long, required = true, value_delimiter = ',', ignore_case = true)]
    operation: Vec<Operation>,

    /// A topic, or * for all
    #[arg(long, group = "resources", value_name = "NAME")]
    topic: Vec<String>,

    /// A consumer group, or * for all
    #[arg(long, group = "resources", value_name = "NAME")]
    group: Vec<String>,

    /// A transactional id, or * for all
    #[arg(long, group = "resources", value_name = "NAME")]
    transactional_id: Vec<String>,

    /// The cluster itself
    #[arg(long, group = "resources")]
    cluster: bool,

    /// Each name stands for all that begin with it
    #[arg(long, conflicts_with = "cluster")]
    prefixed: bool,

    /// Deny the operations instead, whatever else allows them
    #[arg(long)]
    deny: bool,

    /// The address or range from which clients connect
    #[arg(long, default_value = "*")]
    host: String,
}

impl Rights {
    pub fn each(&self) -> Vec<Right> {
        let resources = (self.topic.iter().map(|name| Resource::Topic(name)))
            .chain(self.group.iter().map(|name| Resource::Group(name)))
            .chain(self.transactional_id.iter().map(|name| Resource::TransactionalId(name)))
            .chain(self.cluster.then_some(Resource::Cluster));
        let right = |resource: Resource<'_>, operation| Right {
            operation,
            resource: resource.kind(),
            name: resource.name().into(),
            pattern: if self.prefixed { Pattern::Prefixed } else { Pattern::Literal },
            host: self.host.clone(),
            permission: if self.deny { Permission::Deny } else { Permission::Allow },
        };
        resources.flat_map(|resource| self.operation.iter().map(move |operation| right(resource, *operation))).collect()
    }
}

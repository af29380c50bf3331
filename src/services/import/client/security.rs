//! A source's ACLs, quotas and users.

use kafka_protocol::ResponseError::SecurityDisabled;
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{DescribeAclsRequest, DescribeClientQuotasRequest, DescribeUserScramCredentialsRequest};

use super::{Admin, judge};
use crate::pure::acl::Acl;
use crate::pure::acl::numbers::{ANY, numbered};
use crate::pure::acl::quota::Entity;

/// The source works, but does not tell. The text says why.
pub type Told<T> = Result<T, String>;

impl Admin {
    /// `None` if the source has no authorizer. An ACL of a kind that Virga does not have is given as its description.
    pub async fn acls(&mut self) -> anyhow::Result<Told<Option<Vec<Result<Acl, String>>>>> {
        let Ok(version) = self.any.version::<DescribeAclsRequest>(1..=3) else { return Ok(Err(unsupported())) };
        let request = DescribeAclsRequest::default()
            .with_resource_type_filter(ANY)
            .with_resource_name_filter(None)
            .with_pattern_type_filter(ANY)
            .with_principal_filter(None)
            .with_host_filter(None)
            .with_operation(ANY)
            .with_permission_type(ANY);
        let answer = self.any.call(version, &request).await?;
        if answer.error_code == SecurityDisabled.code() {
            return Ok(Ok(None));
        }
        let acls = answer.resources.iter().flat_map(|resource| {
            resource.acls.iter().map(move |entry| {
                acl(resource, entry).ok_or_else(|| {
                    let (principal, name) = (entry.principal.as_str(), resource.resource_name.as_str());
                    format!("one for {principal} on {name:?} has a resource type or operation that Virga lacks")
                })
            })
        });
        Ok(judge(answer.error_code, "Describe on the cluster").map(|()| Some(acls.collect())))
    }

    /// Each with its name and its value.
    pub async fn quotas(&mut self) -> anyhow::Result<Told<Vec<(Entity, String, f64)>>> {
        let Ok(version) = self.any.version::<DescribeClientQuotasRequest>(0..=1) else { return Ok(Err(unsupported())) };
        let answer = self.any.call(version, &DescribeClientQuotasRequest::default()).await?;
        let quotas = answer.entries.iter().flatten().flat_map(|entry| {
            let parts =
                entry.entity.iter().map(|it| (it.entity_type.to_string(), it.entity_name.as_deref().map(Into::into)));
            let entity = Entity(parts.collect());
            entry.values.iter().map(move |quota| (entity.clone(), quota.key.to_string(), quota.value))
        });
        Ok(judge(answer.error_code, "DescribeConfigs on the cluster").map(|()| quotas.collect()))
    }

    pub async fn scram_users(&mut self) -> anyhow::Result<Told<Vec<String>>> {
        let Ok(version) = self.any.version::<DescribeUserScramCredentialsRequest>(0..=0) else {
            return Ok(Err(unsupported()));
        };
        // No list and an empty one both ask for all users. But if Kafka denies a request with no list, it never answers.
        let request = DescribeUserScramCredentialsRequest::default().with_users(Some(Vec::new()));
        let answer = self.any.call(version, &request).await?;
        let users = answer.results.iter().map(|result| result.user.to_string());
        Ok(judge(answer.error_code, "Describe on the cluster").map(|()| users.collect()))
    }
}

fn unsupported() -> String {
    "the source does not have the request for them".into()
}

fn acl(resource: &DescribeAclsResource, entry: &AclDescription) -> Option<Acl> {
    Some(Acl {
        resource: numbered(resource.resource_type, |it| it as i8)?,
        name: resource.resource_name.to_string(),
        pattern: numbered(resource.pattern_type, |it| it as i8)?,
        principal: entry.principal.to_string(),
        host: entry.host.to_string(),
        operation: numbered(entry.operation, |it| it as i8)?,
        permission: numbered(entry.permission_type, |it| it as i8)?,
    })
}

//! Authorization of requests. Each entry of the table of routes names one of the checks here.
//!
//! The agent that a client talks to does the checking, so what it forwards to a group's owner is already allowed.

mod refusals;

use kafka_protocol::ResponseError::{self, *};
use kafka_protocol::protocol::Request;

use super::dispatch::Call;
use super::refusal::Refusal;
use super::topics::TopicRef;
use crate::pure::acl::{Operation, Resource};
use crate::pure::ledger::{Ledger, Topic};

/// Runs before a request's handler.
pub struct Check<R: Request>(Option<(Need<R>, Refuser<R>)>);

type Refuser<R> = fn(&R, &Refusal, i16) -> <R as Request>::Response;
type Verdict<R> = fn(&R, &Call<'_>) -> Result<(), ResponseError>;

/// What a request needs as a whole. The functions pick names from it.
enum Need<R> {
    Cluster(Operation),
    Group(Operation, fn(&R) -> &str),
    Transaction(fn(&R) -> &str),
    TransactionAndGroup(fn(&R) -> (&str, &str)),
    Other(Verdict<R>),
}

/// A request that can be denied as a whole.
pub trait Refuse: Request {
    fn refuse(&self, refusal: &Refusal, version: i16) -> Self::Response;
}

/// It takes no permission.
pub fn anyone<R: Request>() -> Check<R> {
    Check(None)
}

/// Each item has its own verdict, so the handler asks `Call::may` or `Call::sees` for each.
pub fn each_item<R: Request>() -> Check<R> {
    Check(None)
}

pub fn cluster<R: Refuse>(operation: Operation) -> Check<R> {
    Check(Some((Need::Cluster(operation), R::refuse)))
}

/// The handler checks any topics that the request names.
pub fn group<R: Refuse>(operation: Operation, id: fn(&R) -> &str) -> Check<R> {
    Check(Some((Need::Group(operation, id), R::refuse)))
}

pub fn transaction<R: Refuse>(id: fn(&R) -> &str) -> Check<R> {
    Check(Some((Need::Transaction(id), R::refuse)))
}

pub fn transaction_and_group<R: Refuse>(ids: fn(&R) -> (&str, &str)) -> Check<R> {
    Check(Some((Need::TransactionAndGroup(ids), R::refuse)))
}

pub fn whole<R: Refuse>(verdict: Verdict<R>) -> Check<R> {
    Check(Some((Need::Other(verdict), R::refuse)))
}

impl<R: Request> Check<R> {
    /// The whole answer, if the request is denied.
    pub fn denial(self, request: &R, call: &Call<'_>) -> Option<R::Response> {
        let (need, refuse) = self.0?;
        let transacts = |id| call.may(Operation::Write, Resource::TransactionalId(id));
        let verdict = match need {
            Need::Cluster(operation) => call.may(operation, Resource::Cluster),
            Need::Group(operation, id) => call.may(operation, Resource::Group(id(request))),
            Need::Transaction(id) => transacts(id(request)),
            Need::TransactionAndGroup(ids) => {
                let (transaction, group) = ids(request);
                transacts(transaction).and_then(|()| call.may(Operation::Read, Resource::Group(group)))
            }
            Need::Other(verdict) => verdict(request, call),
        };
        Some(refuse(request, &denied(verdict.err()?), call.version))
    }
}

pub fn denied(error: ResponseError) -> Refusal {
    Refusal::new(error, "no ACL allows this, or one denies it")
}

impl Call<'_> {
    /// A denial goes into the audit log.
    pub fn may(&self, operation: Operation, resource: Resource<'_>) -> Result<(), ResponseError> {
        match resource {
            _ if self.broker.access.allows(&self.connection.caller, operation, resource) => Ok(()),
            Resource::Cluster => Err(ClusterAuthorizationFailed),
            Resource::Topic(_) => Err(TopicAuthorizationFailed),
            Resource::Group(_) => Err(GroupAuthorizationFailed),
            Resource::TransactionalId(_) => Err(TransactionalIdAuthorizationFailed),
        }
    }

    /// Like `may`, but writes nothing to the audit log. It is for a permission without which the request still
    /// succeeds.
    pub fn has(&self, operation: Operation, resource: Resource<'_>) -> bool {
        self.broker.access.would_allow(&self.connection.caller, operation, resource)
    }

    /// Whether a list may show it.
    pub fn sees(&self, resource: Resource<'_>) -> bool {
        self.has(Operation::Describe, resource)
    }

    /// Passes with `on_cluster` on the cluster, or else with `operation` on the resource itself.
    pub fn may_either(
        &self,
        on_cluster: Operation,
        operation: Operation,
        resource: Resource<'_>,
    ) -> Result<(), ResponseError> {
        if self.has(on_cluster, Resource::Cluster) { Ok(()) } else { self.may(operation, resource) }
    }

    /// Finds a topic for an operation. The permission is checked first, so a caller who is denied cannot learn which
    /// names exist.
    pub fn find_topic<'a>(
        &self,
        operation: Operation,
        topic: &TopicRef,
        ledger: &'a Ledger,
    ) -> Result<&'a Topic, ResponseError> {
        let name = match topic {
            TopicRef::Name(name) => name.as_str(),
            TopicRef::Id(_) => &topic.find(ledger)?.name,
        };
        self.may(operation, Resource::Topic(name))?;
        topic.find(ledger)
    }

    /// What the caller may do to a resource, as bits. As in Kafka, for the cluster that is nothing unless the caller
    /// may describe it.
    pub fn operations_on(&self, resource: Resource<'_>) -> i32 {
        let allowed = resource.operations().iter().filter(|operation| self.has(**operation, resource));
        if resource != Resource::Cluster || self.sees(resource) {
            allowed.map(|operation| 1 << *operation as u8).sum()
        } else {
            0
        }
    }
}

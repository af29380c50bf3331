//! `/roles`. Like ACLs, roles are read with Describe on the cluster and changed with Alter.

use super::{Answer, ApiCall, DONE, Done};
use crate::pure::acl::Operation;
use crate::pure::acl::role::{self, Change, Objection};
use crate::pure::limits::API_LARGE_BODY;

pub async fn list(call: ApiCall) -> Answer {
    call.answer(&role::all(&*call.policy(Operation::Describe).await?))
}

pub async fn show(call: ApiCall) -> Answer {
    let policy = call.policy(Operation::Describe).await?;
    call.answer(role::all(&policy).get(&call.name).ok_or(Objection::NoSuchRole)?)
}

pub async fn change(mut call: ApiCall) -> Done {
    let policy = call.policy(Operation::Alter).await?;
    let change: Change = call.json(API_LARGE_BODY).await?;
    call.broker.access.edit(&call.caller, change.edits(&call.name, &policy)?).await?;
    DONE
}

pub async fn delete(call: ApiCall) -> Done {
    call.refuse_dry_run()?;
    let policy = call.policy(Operation::Alter).await?;
    let role = role::all(&policy).remove(&call.name).ok_or(Objection::NoSuchRole)?;
    call.broker.access.edit(&call.caller, Change::deleting(role).edits(&call.name, &policy)?).await?;
    DONE
}

//! `/users`: those who log in with a password.

use super::listing::Listing;
use super::types::{NewPassword, User};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::limits::API_SMALL_BODY;
use crate::services::login::{Hash, Mechanism, users};

pub async fn list(call: ApiCall) -> Answer {
    call.require(Operation::Describe, Resource::Cluster)?;
    let listing = Listing::of(&call).await?;
    let ledger = call.broker.journal.ledger();
    call.answer(&listing.page("users", users::names(&ledger).map(|name| (name, ())), |name, ()| {
        let hashes = Hash::ALL.into_iter().filter(|hash| users::credential(&ledger, name, *hash).is_some());
        User { name: name.into(), mechanisms: hashes.map(|hash| Mechanism::Scram(hash).name().into()).collect() }
    }))
}

pub async fn set(mut call: ApiCall) -> Done {
    // The handler checks too, but only after the password has been salted, which is slow.
    call.require(Operation::Alter, Resource::Cluster)?;
    // The parser's own message might quote the password.
    let secret = serde_json::from_slice::<NewPassword>(&call.body(API_SMALL_BODY).await?).ok();
    let secret = secret.filter(|secret| !secret.password.is_empty());
    let secret = secret.ok_or_else(|| ApiError::invalid(r#"the body must be {"password": TEXT}, with some text"#))?;
    call.local().set_password(&call.name, &secret.password).await?;
    DONE
}

pub async fn delete(call: ApiCall) -> Done {
    call.local().delete_user(&call.name).await?;
    DONE
}

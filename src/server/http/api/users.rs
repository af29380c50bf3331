//! `/users`: those who log in with a password.

use axum::http::StatusCode;
use futures::future::join_all;

use super::listing::Listing;
use super::types::{NewPassword, NewUser, NewUsers, StoredCredential, User};
use super::{Answer, ApiCall, ApiError, DONE, Done};
use crate::pure::acl::{Operation, Resource};
use crate::pure::limits::{API_LARGE_BODY, API_SMALL_BODY, MAX_USERS, USER_NAME_BYTES, USERS_AT_ONCE};
use crate::services::access::audit;
use crate::services::login::{Credential, Hash, Mechanism, users};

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
    let NewPassword { password } = call.json(API_SMALL_BODY).await?;
    if password.is_empty() {
        return Err(ApiError::invalid("password cannot be empty"));
    }
    call.local().set_password(&call.name, &password).await?;
    DONE
}

/// Sets many users at once. None is changed unless all are valid.
pub async fn import(mut call: ApiCall) -> Done {
    call.require(Operation::Alter, Resource::Cluster)?;
    let NewUsers::<Vec<NewUser>> { users: new } = call.json(API_LARGE_BODY).await?;
    if new.len() > USERS_AT_ONCE {
        return Err(ApiError::invalid(format!("a request has up to {USERS_AT_ONCE} users")));
    }
    let salting = tokio::task::spawn_blocking(|| {
        let salted =
            |user: NewUser| Ok((credentials(&user).map_err(|why| format!("{:?}: {why}", user.name))?, user.name));
        new.into_iter().map(salted).collect::<Result<Vec<_>, String>>()
    });
    let new = salting.await.map_err(ApiError::unavailable)?.map_err(ApiError::invalid)?;

    call.catch_up().await?;
    let journal = &call.broker.journal;
    let (commands, present) = {
        let ledger = journal.ledger();
        let commands =
            new.iter().map(|(credentials, name)| (name, users::with_credentials(&ledger, name, credentials)));
        (Vec::from_iter(commands.filter(|(_, it)| !ledger.is_unchanged_by(it))), users::names(&ledger).count())
    };
    if present + commands.iter().filter(|(_, command)| command.expected.is_none()).count() > MAX_USERS.max(present) {
        return Err(ApiError::new(StatusCode::CONFLICT, format!("a cluster has room for {MAX_USERS} users")));
    }
    let (names, commands): (Vec<_>, Vec<_>) = commands.into_iter().unzip();
    let outcomes = join_all(commands.into_iter().map(|command| journal.propose(command))).await;
    let logged =
        |(name, outcome): (&String, _)| audit::proposed(&call.caller, "set a password", name, outcome, |made| *made);
    let outcomes = Vec::from_iter(names.into_iter().zip(outcomes).map(logged));
    if outcomes.into_iter().collect::<Result<Vec<bool>, _>>()?.contains(&false) {
        return Err(ApiError::new(StatusCode::CONFLICT, "a user is named twice, or was changed meanwhile"));
    }
    DONE
}

fn credentials(user: &NewUser) -> Result<Vec<Credential>, String> {
    if !(1..=USER_NAME_BYTES).contains(&user.name.len()) {
        return Err(format!("a user's name has 1 to {USER_NAME_BYTES} bytes"));
    }
    let password = user.password.as_ref().filter(|password| !password.is_empty());
    let mut credentials = Vec::from_iter(password.into_iter().flat_map(|it| users::salted(it.as_bytes())));
    for StoredCredential { mechanism, iterations, salt, stored_key, server_key } in &user.credentials {
        let Ok(Mechanism::Scram(hash)) = mechanism.parse() else {
            return Err("a credential is for SCRAM-SHA-256 or SCRAM-SHA-512".into());
        };
        credentials.push(Credential::from_stored(
            hash,
            *iterations,
            [salt, stored_key, server_key].map(String::as_str),
        )?);
    }
    (!credentials.is_empty()).then_some(credentials).ok_or_else(|| "it needs a password or a credential".into())
}

pub async fn delete(call: ApiCall) -> Done {
    call.refuse_dry_run()?;
    call.local().delete_user(&call.name).await?;
    DONE
}

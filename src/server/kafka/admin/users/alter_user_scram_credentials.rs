//! AlterUserScramCredentials, v0. Unlike Kafka, it refuses a credential that no password could match.

use std::collections::BTreeMap;

use futures::future::join_all;
use kafka_protocol::ResponseError::{
    DuplicateResource, PolicyViolation, RequestTimedOut, ResourceNotFound, UnacceptableCredential,
    UnsupportedSaslMechanism,
};
use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::{AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse};

use super::MECHANISMS;
use crate::pure::ledger::{Ledger, SetDocument};
use crate::pure::limits::{COMMIT_DEADLINE, MAX_USERS, SALT_BYTES, USER_NAME_BYTES, USERS_AT_ONCE};
use crate::server::kafka::dispatch::{Call, Serve};
use crate::server::kafka::refusal::{Refusal, code_and_message};
use crate::services::access::audit;
use crate::services::login::{Credential, Hash, ITERATIONS, users};

/// What a request asks for one user: a mechanism's number, and its new credential or none.
type Wish<'a> = (i8, Option<&'a ScramCredentialUpsertion>);

impl Serve for AlterUserScramCredentialsRequest {
    async fn serve(self, call: &mut Call<'_>) -> AlterUserScramCredentialsResponse {
        let call = &*call;
        let mut wishes = BTreeMap::<&str, Vec<Wish<'_>>>::new();
        for deletion in &self.deletions {
            wishes.entry(&deletion.name).or_default().push((deletion.mechanism, None));
        }
        for upsertion in &self.upsertions {
            wishes.entry(&upsertion.name).or_default().push((upsertion.mechanism, Some(upsertion)));
        }
        let admitted = call.broker.journal.catch_up_to(call.arrived).await;
        let mut results = Vec::new();
        for some in Vec::from_iter(wishes).chunks(USERS_AT_ONCE) {
            let room = MAX_USERS.saturating_sub(users::names(&call.broker.journal.ledger()).count());
            let grants = some.iter().enumerate().map(|(place, (user, wishes))| async move {
                admitted?;
                grant(call, user, wishes, place < room).await
            });
            for ((user, _), outcome) in some.iter().zip(join_all(Vec::from_iter(grants)).await) {
                let (code, message) = code_and_message(outcome);
                let result = AlterUserScramCredentialsResult::default().with_user(user.to_string().into());
                results.push(result.with_error_code(code).with_error_message(message));
            }
        }
        AlterUserScramCredentialsResponse::default().with_results(results)
    }
}

async fn grant(call: &Call<'_>, user: &str, wishes: &[Wish<'_>], has_room: bool) -> Result<(), Refusal> {
    let &[(mechanism, upsertion)] = wishes else {
        return Err(Refusal::new(DuplicateResource, "a request may change only one credential of each user"));
    };
    if !(1..=USER_NAME_BYTES).contains(&user.len()) {
        return Err(Refusal::new(UnacceptableCredential, format!("a user's name has 1 to {USER_NAME_BYTES} bytes")));
    }
    let Some(&(_, hash)) = MECHANISMS.iter().find(|(number, _)| *number == mechanism) else {
        return Err(Refusal::new(UnsupportedSaslMechanism, "the mechanism is not SCRAM-SHA-256 or SCRAM-SHA-512"));
    };
    let credential = upsertion.map(|upsertion| credential(hash, upsertion)).transpose()?;
    let plan = |ledger: &Ledger| -> Result<SetDocument, Refusal> {
        match users::change(ledger, user, hash, credential.as_ref()) {
            _ if credential.is_none() && users::credential(ledger, user, hash).is_none() => {
                Err(Refusal::new(ResourceNotFound, "the user has no such credential"))
            }
            SetDocument { expected: None, .. } if !has_room => {
                Err(Refusal::new(PolicyViolation, format!("a cluster has room for {MAX_USERS} users")))
            }
            command => Ok(command),
        }
    };
    let journal = &call.broker.journal;
    while call.arrived.elapsed() < COMMIT_DEADLINE {
        let command = plan(&journal.ledger())?;
        if journal.ledger().is_unchanged_by(&command) {
            return Ok(());
        }
        let action = if credential.is_some() { "set a password" } else { "removed a password" };
        if audit::proposed(&call.connection.caller, action, user, journal.propose(command).await, |made| *made)? {
            return Ok(());
        }
    }
    Err(Refusal::new(RequestTimedOut, "the change did not get its turn in time"))
}

fn credential(hash: Hash, upsertion: &ScramCredentialUpsertion) -> Result<Credential, Refusal> {
    let ScramCredentialUpsertion { iterations, salt, salted_password, .. } = upsertion;
    let Some(iterations) = u32::try_from(*iterations).ok().filter(|count| ITERATIONS.contains(count)) else {
        let (least, most) = ITERATIONS.into_inner();
        return Err(Refusal::new(UnacceptableCredential, format!("iterations must be from {least} to {most}")));
    };
    if !(1..=SALT_BYTES).contains(&salt.len()) || salted_password.len() != hash.len() {
        let rule = format!("a salt has 1 to {SALT_BYTES} bytes, and a salted password {}", hash.len());
        return Err(Refusal::new(UnacceptableCredential, rule));
    }
    Ok(Credential::from_salted(hash, iterations, salt.to_vec(), salted_password))
}
